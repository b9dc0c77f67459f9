"""Follow systems from sensors, and learn from records with gaps and noise, beside the peers."""

from benchmarks import runner
from benchmarks.sensors import following, records

if __name__ == "__main__":
    parts = {"dapper": following.on_dapper, "wake": following.on_wake, "shred": following.on_shred}
    parts |= {"gaps": records.with_gaps, "noise": records.with_noise}
    runner.run("sensors", parts, runner.parser(__doc__).parse_args())
