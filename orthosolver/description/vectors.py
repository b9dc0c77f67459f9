"""Which channels are the components of a vector, where their names say so."""

import re
from collections.abc import Sequence
from typing import TypeAlias

# For each vector, its channel along each space axis, or "" where the data lacks that component.
# A matrix has one for each pair of axes, row by row.
Vectors: TypeAlias = tuple[tuple[str, ...], ...]

_COMPASS = {"eastward": "x", "northward": "y", "upward": "z"}


def named_vectors(
    channels: Sequence[str], standard_names: Sequence[str], axes: Sequence[str]
) -> Vectors | None:
    """From names such as Vx, velocity_x and stress_x_y, and from CF's standard names, such
    as eastward_wind. None if there is none: u and v may as well be two concentrations.
    """
    found: dict[str, dict[str, str]] = {}
    matrices: dict[str, dict[str, str]] = {}
    for channel, standard in zip(channels, standard_names, strict=True):
        if match := re.fullmatch(r"(.+)_([xyz])_([xyz])", channel):
            matrices.setdefault(match[1], {})[match[2] + match[3]] = channel
            continue
        words = standard.split("_")
        directions = [word for word in words if word in (*_COMPASS, *_COMPASS.values())]
        if len(directions) == 1:
            axis = _COMPASS.get(directions[0], directions[0])
            family = "_".join(word for word in words if word != directions[0])
        elif match := re.fullmatch(r"(.|.+[_-]|vel)([xyz])", channel, re.IGNORECASE):
            family, axis = match[1], match[2].lower()
        else:
            continue
        # The same component may come again, at the next level.
        repeat = sum(name.startswith(f"{family} ") and axis in own for name, own in found.items())
        found.setdefault(f"{family} {repeat}", {})[axis] = channel
    vectors = [tuple(own.get(axis, "") for axis in axes) for own in found.values()]
    # Along one axis, a matrix is a scalar.
    for own in matrices.values() if len(axes) > 1 else ():
        vectors.append(tuple(own.get(row + column, "") for row in axes for column in axes))
    return tuple(vector for vector in vectors if any(vector)) or None


def among(vectors: Vectors, channels: Sequence[str]) -> Vectors:
    """With the components that are not among `channels` left blank."""
    kept = (tuple(name if name in channels else "" for name in vector) for vector in vectors)
    return tuple(vector for vector in kept if any(vector))
