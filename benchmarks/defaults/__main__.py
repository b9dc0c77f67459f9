"""`fit` with no settings, beside the best model whose facts are stated, on problems from seeds."""

from functools import partial

from benchmarks import runner
from benchmarks.defaults.runs import record_of
from benchmarks.manual.tables import ratio_to_stated

# The defaults are worked on with seeds below these.
REPORTED = range(2000, 2060)

if __name__ == "__main__":
    parser = runner.parser(__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", help="try these, and write no record")
    flags = parser.parse_args()
    for seed in flags.seeds or ():
        print(f"seed {seed}: {ratio_to_stated(record_of(seed)):.2f} times the stated model's error")
    if not flags.seeds:
        runner.run("defaults", {str(seed): partial(record_of, seed) for seed in REPORTED}, flags)
