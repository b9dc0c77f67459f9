"""SHRED (Williams, Zahn and Kutz, 2024): an LSTM reads the last readings, and a shallow network
gives the frame's POD coefficients, as in SHRED-ROM (Tomasetto and others, 2025)."""

import copy
import time
from collections.abc import Callable

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from benchmarks.sensors.ks import Runs

LAGS, RANK, BATCH, RATE, VALIDATIONS = 50, 20, 64, 3e-3, 5


class Shred(nn.Module):
    def __init__(self, sensors: int) -> None:
        super().__init__()
        self.memory = nn.LSTM(sensors, 64, num_layers=2, batch_first=True)
        self.decoder = nn.Sequential(
            nn.Linear(64, 350), nn.ReLU(), nn.Linear(350, 400), nn.ReLU(), nn.Linear(400, RANK)
        )

    def forward(self, readings: Float[Tensor, "batch lag sensor"]) -> Float[Tensor, "batch rank"]:
        coefficients: Tensor = self.decoder(self.memory(readings)[0][:, -1])
        return coefficients


def error(frames: Runs, truth: Runs) -> float:
    return float((np.linalg.norm(frames - truth, axis=2) / np.linalg.norm(truth, axis=2)).mean())


def trained(
    train: Runs, validation: Runs, at: np.ndarray, seconds: float
) -> Callable[[Runs], Runs]:
    torch.manual_seed(0)
    rows = torch.from_numpy(train).flatten(0, 1)
    modes = torch.linalg.eigh(rows.T @ rows).eigenvectors[:, -RANK:]
    network, unit = Shred(len(at)), (rows @ modes).std()

    def histories(runs: Runs) -> Float[Tensor, "frame lag sensor"]:
        padded = nn.functional.pad(torch.from_numpy(runs[..., at]), (0, 0, LAGS - 1, 0))
        return padded.unfold(1, LAGS, 1).flatten(0, 1).mT

    @torch.no_grad()
    def rebuilt(runs: Runs) -> Runs:
        frames: Runs = (network(histories(runs)) * unit @ modes.T).numpy()
        return frames.reshape(runs.shape)

    optimizer, readings = torch.optim.Adam(network.parameters()), histories(train)
    kept, spent = [], 0.0
    for part in range(1, VALIDATIONS + 1):
        while spent < seconds * part / VALIDATIONS:
            began, batch = time.process_time(), torch.randint(len(rows), (BATCH,))
            optimizer.param_groups[0]["lr"] = RATE * (1 - spent / seconds)
            optimizer.zero_grad()
            (network(readings[batch]) - rows[batch] @ modes / unit).norm(dim=1).mean().backward()
            optimizer.step()
            spent += time.process_time() - began
        kept.append((error(rebuilt(validation), validation), copy.deepcopy(network.state_dict())))
    network.load_state_dict(min(kept, key=lambda each: each[0])[1])
    return rebuilt
