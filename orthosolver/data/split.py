"""Which trajectories and which grid points a run uses."""

from collections.abc import Mapping

from orthosolver.support.errors import OrthoSolverError


def split_trajectories(
    count: int, shares: Mapping[str, float], at_most: int, place: object
) -> dict[str, range]:
    """Train, validation and, unless its share is 0, test: in order, of the `count` in `place`.

    With `at_most` below `count`, each part keeps its first trajectories, so a small run still
    tests only on the whole file's test split.
    """
    whole, allowed = (part_sizes(n, **shares) for n in (count, min(count, at_most)))
    if min(whole["train"], allowed["train"]) < 1:
        raise OrthoSolverError(
            f"{place}: {min(count, at_most)} trajectories are too few to split "
            f"(the file has {count}; size.trajectories allows {at_most})"
        )
    parts, start = {}, 0
    for part, size in whole.items():
        if size:
            parts[part] = range(start, start + min(size, allowed[part]))
        start += size
    return parts


def part_sizes(count: int, validation: float, test: float) -> dict[str, int]:
    shares = {"validation": validation, "test": test}
    held_out = {part: max(int(share > 0), round(share * count)) for part, share in shares.items()}
    return {"train": count - sum(held_out.values()), **held_out}


def stride_for(length: int, points: int) -> int:
    """The largest stride that leaves at least `points` and divides `length`.

    Any other stride would leave an uneven gap where a periodic axis wraps.
    """
    return max((s for s in range(1, length // points + 1) if length % s == 0), default=1)
