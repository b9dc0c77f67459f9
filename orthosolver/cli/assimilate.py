"""`orthosolver assimilate`: whole frames and their intervals, from a file of readings."""

import argparse

import xarray as xr

from orthosolver.api.evaluate import calibrate
from orthosolver.api.forecaster import load_forecaster
from orthosolver.data.io.cf import PREDICTED
from orthosolver.data.netcdf import FORMAT_VERSION
from orthosolver.utils.devices import use_device
from orthosolver.utils.files import atomic, require_space

ENDS = ("", "_low", "_high")


def assimilate_to_file(flags: argparse.Namespace) -> None:
    model = load_forecaster(flags.model).to(use_device(flags.device, "--device"))
    if flags.calibrate:
        calibrate(model, flags.calibrate)
    chosen = {
        key: getattr(flags, key) for key in ("noise", "inputs", "estimate", "smooth", "interval")
    }
    result = model.assimilate(flags.file, flags.at, **chosen)
    dataset = xr.Dataset(attrs={"source": PREDICTED, "format_version": FORMAT_VERSION})
    for end, fields in zip(ENDS, result, strict=True):
        arrays = {fields.name: fields} if isinstance(fields, xr.DataArray) else fields.data_vars
        dataset.update({f"{name}{end}": each for name, each in arrays.items()})
    for name, rows in result.parameters.items():
        dataset.update(
            {name + e: ("time", row) for e, row in zip(ENDS, rows.cpu().numpy(), strict=True)}
        )
    require_space(flags.out, dataset.nbytes)
    with atomic(flags.out) as draft:
        dataset.to_netcdf(draft, engine="netcdf4", auto_complex=True)
    print(f"Wrote {flags.out}, with {dataset.sizes['time']:,} frames.")
