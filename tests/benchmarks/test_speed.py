import pytest

from benchmarks.speed.race import time_to


@pytest.mark.parametrize(("error", "ratio"), [(0.1, 0.5), (0.05, 2), (0.2, 0.125)])
def test_the_time_to_a_rivals_error_follows_a_power_law(error, ratio):
    def seeds(seconds, validation):
        return [{"seconds": seconds, "validation": validation * each} for each in (0.5, 2)]

    laps = {name: seeds(t, 0.1 * (t / 10) ** -0.5) for name, t in (("shorter", 6), ("longer", 14))}
    assert time_to(laps | {"rival": seeds(20, error)}, "rival") == pytest.approx(ratio)
