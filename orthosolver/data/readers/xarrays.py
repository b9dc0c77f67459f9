"""The arrays of an xarray Dataset in memory."""

import numpy as np
import xarray as xr

from orthosolver.data.readers import cf
from orthosolver.data.readers.arrays import Array, Arrays, Where


def xarray_arrays(dataset: xr.Dataset, place: str) -> Arrays:
    """Dates and durations become numbers with units, as in a file."""

    def array(name: str) -> Array:
        variable = dataset[name].variable
        if variable.dtype.kind in "MmO" and name in dataset.coords:
            variable = xr.conventions.encode_cf_variable(variable, name=name)
        dimensions = tuple(map(str, variable.dims))

        def load(where: Where) -> np.ndarray:
            return np.asarray(variable[where].values)

        def scale(axis: int) -> Array | None:
            return array(dimensions[axis]) if dimensions[axis] in dataset.coords else None

        # Packing and fills are among the attributes only where xarray was told not to apply them.
        attributes = {key: variable.attrs[key] for key in cf.ATTRIBUTES & set(variable.attrs)}
        if "source" in dataset.attrs:
            attributes.setdefault("source", dataset.attrs["source"])
        if any(key in variable.encoding for key in cf.PACKING):
            attributes = {key: each for key, each in attributes.items() if key not in cf.LIMITS}
        if name not in dataset.coords:
            attributes["coordinates"] = " ".join(map(str, dataset.coords))
        grain = (1,) * variable.ndim
        listed = Array(
            place, name, variable.shape, variable.dtype, load, grain, dimensions, attributes, scale
        )
        return cf.decoded(listed, is_netcdf=False)

    return Arrays.of(place, [array(str(name)) for name in dataset.variables])
