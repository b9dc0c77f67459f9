"""Write arrays with each format's own library, as users do."""

import h5py
import hdf5storage
import numpy as np
import xarray
from scipy.io import savemat


def _hdf5(path, arrays, **options):
    with h5py.File(path, "w") as file:
        for name, values in arrays.items():
            file.create_dataset(name, data=values, **options if np.ndim(values) else {})


def _netcdf(path, arrays, engine):
    """With dimensions whose names say nothing."""
    variables = {}
    for name, values in arrays.items():
        # NetCDF has no float16, and its libraries choose the byte order.
        values = np.asarray(values, np.promote_types(np.asarray(values).dtype, "f4").type)
        variables[name] = ([f"d{axis}_{n}" for axis, n in enumerate(values.shape)], values)
    xarray.Dataset(variables).to_netcdf(path, engine=engine)


def _matlab(save):
    def write(path, arrays):
        kinds = {name: np.promote_types(np.asarray(a).dtype, "f4") for name, a in arrays.items()}
        save(str(path), {name: np.asarray(a, kinds[name].type) for name, a in arrays.items()})

    return write


# The suffix, and a function of the path and the arrays by name.
FORMATS = {
    "hdf5": (".h5", _hdf5),
    "compressed hdf5": (".hdf5", lambda path, arrays: _hdf5(path, arrays, compression="gzip")),
    "netcdf4": (".nc", lambda path, arrays: _netcdf(path, arrays, "netcdf4")),
    "h5netcdf": (".nc", lambda path, arrays: _netcdf(path, arrays, "h5netcdf")),
    "npy": (".npy", lambda path, arrays: np.save(path, arrays["u"])),
    "npz": (".npz", lambda path, arrays: np.savez(path, **arrays)),
    "compressed npz": (".npz", lambda path, arrays: np.savez_compressed(path, **arrays)),
    "matlab": (".mat", _matlab(savemat)),
    "matlab 7.3": (".mat", _matlab(hdf5storage.savemat)),
}


def write(kind, stem, **arrays):
    suffix, writer = FORMATS[kind]
    path = stem.with_name(stem.name + suffix)
    path.unlink(missing_ok=True)
    writer(path, arrays)
    return path
