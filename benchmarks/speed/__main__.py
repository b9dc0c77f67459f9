"""OrthoSolver's speed on one core. It needs Linux and a C++ compiler."""

from functools import partial

from benchmarks import runner
from benchmarks.speed import grids, race, rollouts
from orthosolver.datasets.benchmarks import PUBLISHED

if __name__ == "__main__":
    parts = {f"race_{name}": partial(race.race, name) for name in race.DATASETS}
    parts |= {f"grid_{name}": partial(grids.cost_on, name) for name in grids.GRIDS}
    parts |= {f"pretrained_{name}": partial(rollouts.pretrained, name) for name in PUBLISHED}
    parts["small_burgers"] = partial(rollouts.small_model, "burgers")
    runner.run("speed", parts, runner.parser(__doc__).parse_args(), alone=True)
