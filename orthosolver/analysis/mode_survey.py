"""What a model's modes hold and do, gathered while it is scored."""

from typing import Any

import torch
from torch import Tensor

from orthosolver.analysis import compression, information, roles
from orthosolver.analysis.modes import Decomposition
from orthosolver.analysis.scores import mean_error
from orthosolver.data.prepared import StoredSplit
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import cases_of
from orthosolver.model.decomposition import Modes

MOST_ANALYSED = 200  # test trajectories, since each mode costs a further rollout of them


class ModeSurvey:
    def __init__(self, model: Forecaster, test: StoredSplit) -> None:
        self._model, self._test, self._count = model, test, min(len(test), MOST_ANALYSED)
        self._left, self._generator = self._count, torch.Generator().manual_seed(0)
        self._parts: dict[str, list[Tensor]] = {}
        self._modes = Modes([], [], [])

    def observe(self, found: Decomposition) -> None:
        count = min(self._left, len(found.frame))
        if not count:
            return
        self._left -= count
        self._modes = Modes(
            **{k: [each[:count] for each in v] for k, v in vars(found.modes).items()}
        )
        found = Decomposition(
            self._modes, found.live, found.frame[:count], found.contributions[:count]
        )
        parts = {
            "places": information.sample_places(found, self._count, self._generator),
            "energy": roles.energy_shares(found.modes),
            "spectra": roles.spectra(found.contributions, self._model.blueprint.data),
            "rebuilt": compression.rebuilding_errors(self._model, found),
        }
        for name, values in parts.items():
            self._parts.setdefault(name, []).append(values)

    def result(self, errors: list[float | None]) -> dict[str, Any]:
        """`errors` are those of the test trajectories with all modes on."""
        model, parts = self._model, self._parts
        return {
            "information": information.information_by_mode(torch.cat(parts["places"], dim=1)),
            "energy": torch.cat(parts["energy"]).mean(dim=0).tolist(),
            "spectra": torch.cat(parts["spectra"]).mean(dim=0).nan_to_num().tolist(),
            "all_on": mean_error(errors[: self._count]),
            "switched_off": [
                roles.error_without(model, mode, cases_of(model, self._test, self._count))
                for mode in range(model.mode_count)
            ],
            "compression": compression.by_modes(model, self._modes, parts["rebuilt"]),
        }
