"""Which trajectories and which grid points a run uses."""

from orthosolver.config.schema import Split
from orthosolver.support.errors import OrthoSolverError


def split_trajectories(count: int, shares: Split, at_most: int, place: object) -> dict[str, range]:
    """Train, validation and test, in file order, of the `count` that `place` has.

    With `at_most` below `count`, each part keeps its first trajectories, so a small run still
    tests only on the whole file's test split.
    """
    train, validation, _ = _sizes(count, shares)
    starts = {"train": 0, "validation": train, "test": train + validation}
    sizes = list(map(min, _sizes(count, shares), _sizes(min(count, at_most), shares)))
    if sizes[0] < 1:
        raise OrthoSolverError(
            f"{place}: {min(count, at_most)} trajectories are too few to split in three "
            f"(the file has {count}; size.trajectories allows {at_most})"
        )
    return {
        part: range(start, start + size)
        for (part, start), size in zip(starts.items(), sizes, strict=True)
    }


def _sizes(count: int, shares: Split) -> tuple[int, int, int]:
    validation, test = (max(1, round(share * count)) for share in (shares.validation, shares.test))
    return count - validation - test, validation, test


def stride_for(length: int, points: int) -> int:
    """The largest stride that leaves at least `points` and divides `length`.

    Any other stride would leave an uneven gap where a periodic axis wraps.
    """
    return max((s for s in range(1, length // points + 1) if length % s == 0), default=1)
