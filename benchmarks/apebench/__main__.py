"""Score each pretrained model of APEBench's problems on its test runs, by its own metric."""

from functools import partial

from benchmarks import runner
from benchmarks.apebench.scenarios import PROBLEMS, scored

if __name__ == "__main__":
    parts = {name: partial(scored, name) for name in PROBLEMS}
    runner.run("apebench", parts, runner.parser(__doc__).parse_args())
