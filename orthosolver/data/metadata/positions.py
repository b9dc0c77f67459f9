"""Where the points of a curvilinear or rotated grid lie."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float

if TYPE_CHECKING:
    import xarray as xr

SAME_WITHIN, SHARE_COMPARED = 0.3, 0.9  # of a cell; ocean models leave nonsense over land
_SPHERE = (
    r"degrees?_?e(ast)?|(nav_|x)?lon(g|gitude)?(_\w+)?",
    r"degrees?_?n(orth)?|(nav_|x)?lat(itude)?(_\w+)?",
)
_PLANE = (r"x|projection_x_coordinate", r"y|z|projection_y_coordinate")


@dataclass(frozen=True, eq=False)
class Positions:
    """Along the first two space axes: longitudes and latitudes in degrees, or places in a plane."""

    values: Float[np.ndarray, "x y 2"]
    names: tuple[str, ...]
    units: tuple[str, ...]
    is_on_sphere: bool

    @property
    def points(self) -> Float[np.ndarray, "x y 3"]:
        return self.in_space(self.values)

    def in_space(self, values: Float[np.ndarray, "... 2"]) -> Float[np.ndarray, "... 3"]:
        """So that distances need no care at the date line or the poles."""
        first, second = np.moveaxis(values, -1, 0)
        return (
            _on_sphere(first, second)
            if self.is_on_sphere
            else np.stack([first, second, 0 * first], -1)
        )

    def steps(self, axis: int) -> Float[np.ndarray, "x y 3"]:
        """To the nearer neighbour, since the other may lie across a cut in the grid."""
        steps = np.diff(self.points, axis=axis)
        before = np.concatenate([steps.take([0], axis), steps], axis)
        after = np.concatenate([steps, steps.take([-1], axis)], axis)
        is_nearer = np.nan_to_num(_norm(before), nan=np.inf) < np.nan_to_num(
            _norm(after), nan=np.inf
        )
        return np.where(is_nearer[..., None], before, after)

    @property
    def areas(self) -> Float[np.ndarray, "x y"]:
        areas = _norm(np.cross(self.steps(0), self.steps(1)))
        return np.asarray(np.nan_to_num(areas, nan=np.nanmedian(areas)))

    def closes(self, axis: int) -> bool:
        """Whether one more step from the last point leads to the first."""
        points, step = self.points, self.steps(axis).take(-1, axis)
        seam = points.take(0, axis) - points.take(-1, axis)
        is_alike = np.abs(_norm(seam) - _norm(step)) < SAME_WITHIN * _norm(step)
        return bool(np.mean(is_alike & ((seam * step).sum(axis=-1) > 0)) > 0.5)

    def agrees_with(self, points: Float[np.ndarray, "x y 3"]) -> bool:
        if points.shape != self.points.shape:
            return False
        cell = np.minimum(_norm(self.steps(0)), _norm(self.steps(1)))
        miss = _norm(points - self.points)
        known = np.isfinite(miss + cell)
        return bool(known.any() and np.mean((miss <= SAME_WITHIN * cell)[known]) >= SHARE_COMPARED)

    def __str__(self) -> str:
        ends = zip(
            self.names, np.nanmin(self.values, (0, 1)), np.nanmax(self.values, (0, 1)), strict=True
        )
        return " and ".join(f"{name} from {low:.6g} to {high:.6g}" for name, low, high in ends)


def positions_in(labels: "xr.Dataset | xr.DataArray", space: Sequence[str]) -> Positions | None:
    """From coordinates along both of the first two `space` dimensions, or from a rotated pole."""
    plane = tuple(space[:2])
    if len(plane) < 2 or any(labels.sizes.get(name, 0) < 2 for name in plane):
        return None
    within = [each for each in labels.coords.values() if each.dims and set(each.dims) <= set(plane)]
    within = [each for each in within if each.dtype.kind in "fiu"]
    within.sort(key=lambda each: -each.ndim)
    for patterns in (_SPHERE, _PLANE):
        pair = [next((each for each in within if _is(each, form)), None) for form in patterns]
        found = [each for each in pair if each is not None]
        if len(found) == 2 and max(each.ndim for each in found) == 2:
            sizes = {name: labels.sizes[name] for name in plane}
            values = np.stack([each.variable.set_dims(sizes).values for each in found], -1)
            names = tuple(str(each.name) for each in found)
            units = tuple(str(each.attrs.get("units", "")) for each in found)
            return Positions(values.astype(np.float64), names, units, patterns is _SPHERE)
    return _unrotated(labels, plane)


def grid_mapping_in(labels: "xr.Dataset | xr.DataArray") -> dict[str, object]:
    """The attributes of CF's variable for the map projection."""
    variables = getattr(labels, "variables", None) or labels.coords
    found = (each.attrs for each in variables.values() if "grid_mapping_name" in each.attrs)
    return dict(next(found, {}))


def _is(coordinate: "xr.DataArray", pattern: str) -> bool:
    words = (coordinate.name, *(coordinate.attrs.get(key) for key in ("standard_name", "units")))
    return any(re.fullmatch(pattern, str(word), re.IGNORECASE) for word in words)


def _unrotated(labels: "xr.Dataset | xr.DataArray", plane: Sequence[str]) -> Positions | None:
    mapping = grid_mapping_in(labels)
    keys = ("grid_north_pole_longitude", "grid_north_pole_latitude", "north_pole_grid_longitude")
    if not set(keys[:2]) <= set(mapping) or not set(plane) <= set(labels.coords):
        return None
    lon, lat, turn = (float(np.ravel(mapping.get(key, 0))[0]) for key in keys)  # type: ignore[call-overload]
    across, up = np.meshgrid(
        *(labels[name].values.astype(np.float64) for name in plane), indexing="ij"
    )
    if _is(labels[plane[0]], "rlat|grid_latitude"):
        across, up = up, across
    # The true pole lies on the rotated meridian `turn`, so that meridian's equator is here.
    pole, origin = _on_sphere(lon, lat), _on_sphere(lon + 180, 90 - lat)
    x, y, z = np.moveaxis(
        _on_sphere(across - turn, up) @ [origin, np.cross(pole, origin), pole], -1, 0
    )
    values = np.degrees(np.stack([np.arctan2(y, x), np.arcsin(z.clip(-1, 1))], -1))
    return Positions(values, ("longitude", "latitude"), ("degrees_east", "degrees_north"), True)


def _on_sphere(lon: np.ndarray | float, lat: np.ndarray | float) -> Float[np.ndarray, "... 3"]:
    lon, lat = np.radians(lon), np.radians(lat)
    return np.stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], -1)


def _norm(vectors: Float[np.ndarray, "... 3"]) -> Float[np.ndarray, "..."]:
    return np.asarray(np.linalg.norm(vectors, axis=-1))
