"""How `fit` trains where it is not told otherwise. That is as the `quick` profile does, which has
no `damping_slack`, since that would blur a comparison of models by as much."""

from typing import Any

from orthosolver.config.schema import Club, Dwa, Objective, Weights

RECIPE: dict[str, Any] = {
    "steps": 1000,
    "epochs": None,
    "batch_size": "auto",
    "optimizer": "soap",
    "soap_kernels": True,
    "lr": 0.006,
    "muon_lr": None,
    "weight_decay": 0,
    "schedule": "linear",
    "warmup": 0.03,
    "clip": 1,
    "error": "balanced",
    "input_noise": 0.1,
    "noisy_share": 0.25,
    "symmetries": "auto",
    "validations": 2,
    "floor": "auto",
    "conserve": True,
    "damping": "auto",
    "damping_slack": 0.05,
    "scale_by_activity": "auto",
}
# For the compact form. A user who gives only the noise also means every sample.
EVEN_NOISE = {"input_noise": 0.01, "noisy_share": 1}

OBJECTIVE = Objective(
    weights=Weights(prediction=1, reconstruction=0.1, orthogonality=0.1, mi=0.01),
    scale_by_prediction=True,
    dwa=Dwa(temperature=1, period=40),
    club=Club(width=32, lr=0.001, steps=1, share_of_points=0.0625),
    every=4,
)
