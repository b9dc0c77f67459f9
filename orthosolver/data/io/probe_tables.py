"""Sensors' readings as a Dataset along `time` and `sensor`, from a table or a NetCDF file.

A long table has a row for each sensor at each time. A wide one has a column for each sensor.
"""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.io.csv_files import csv_table
from orthosolver.data.io.dates import dates_in
from orthosolver.data.io.dimensions import is_time, role_by_name
from orthosolver.data.io.formats import TABLE_SUFFIXES
from orthosolver.data.io.memory import name_of
from orthosolver.utils.errors import OrthoSolverError, one_line
from orthosolver.utils.memory import require_memory

SENSOR, TIME = "sensor", "time"
_SENSORS = {SENSOR, "probe", "station", "site", "buoy", "id", "name", "sensor_id", "station_id"}


def readings_in(
    source: Path | pd.DataFrame | xr.Dataset | xr.DataArray,
    channels: Collection[str],
    axes: Collection[str],
    place: str,
) -> xr.Dataset:
    """In the order of time. `channels` and `axes` have the model's names."""
    units: dict[str, str] = {}
    if isinstance(source, Path):
        source, units = _opened(source)
    if isinstance(source, xr.DataArray):
        source = source.to_dataset(name=name_of(source))
    if isinstance(source, xr.Dataset) and len(source.dims) == 1:
        units = {
            str(n): e.attrs["units"] for n, e in source.variables.items() if "units" in e.attrs
        }
        source = source.to_dataframe()
    if isinstance(source, xr.Dataset):
        dataset = _renamed(source, place)
    else:
        dataset = _from_table(pd.DataFrame(source), channels, axes, units, place)
    if not dataset.sizes[TIME] or not dataset.sizes[SENSOR]:
        raise OrthoSolverError(f"{place}: has no readings")
    return dataset.sortby(TIME)


def places_in(source: Any, sensors: np.ndarray | None) -> pd.DataFrame:
    """A table with a row for each of the `sensors`: by their names if it has any, or in order."""
    is_file = isinstance(source, str | os.PathLike)
    table = csv_table(_existing(Path(source).expanduser()))[0] if is_file else _flat(source)
    names = [n for n in table.columns if _is_sensor(n) or table[n].dtype.kind not in "fiu"]
    if sensors is None or not names:
        return table
    table, wanted = table.set_index(table[names[0]].map(_text)), [*map(_text, sensors)]
    if lacking := [each for each in wanted if (table.index == each).sum() != 1]:
        raise OrthoSolverError(
            f"{source if is_file else 'at'}: needs one row for the sensor {lacking[0]}"
        )
    return table.loc[wanted]


def _opened(path: Path) -> tuple[pd.DataFrame | xr.Dataset, dict[str, str]]:
    if _existing(path).suffix.lower() in TABLE_SUFFIXES:
        return csv_table(path)
    try:
        return xr.load_dataset(path, engine="netcdf4", decode_timedelta=False), {}
    except (OSError, ValueError) as error:
        raise OrthoSolverError(
            f"{path}: not a .csv table or a NetCDF file ({one_line(error)})"
        ) from None


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise OrthoSolverError(f"{path}: no such file")
    return path


def _renamed(dataset: xr.Dataset, place: str) -> xr.Dataset:
    times = [n for n in dataset.dims if dataset[n].dtype.kind in "Mm" or is_time(dataset[n])]
    others = [n for n in dataset.dims if n not in times and role_by_name(n) != "channel"]
    sensors = [*filter(_is_sensor, others)] or others
    if len(times) != 1 or len(sensors) != 1:
        raise OrthoSolverError(
            f"{place}: has the dimensions {dict(dataset.sizes)}; name two `{TIME}` and `{SENSOR}`"
        )
    if not _is_sensor(own := sensors[0]) and own in dataset.coords:  # a place, as after `isel`
        return dataset.swap_dims({own: SENSOR}).rename({times[0]: TIME})
    return dataset.rename({times[0]: TIME, own: SENSOR})


def _from_table(
    table: pd.DataFrame,
    channels: Collection[str],
    axes: Collection[str],
    units: dict[str, str],
    place: str,
) -> xr.Dataset:
    table = _flat(table)
    time = _time_column(table, channels, place)
    times = _times(table.pop(time), place) if time is not None else np.arange(len(table))
    sensor = next(filter(_is_sensor, table.columns), None)
    places = [
        n for n in table.columns if n not in channels and (n in axes or role_by_name(n) in SPACE)
    ]
    keys = places if sensor is None else [sensor]
    if keys:
        if (is_blank := table[keys].isna().any(axis=1)).any():
            raise OrthoSolverError(
                f"{place}: row {is_blank.argmax() + 1} does not say which sensor it is"
            )
        labels = table[keys].map(_text).agg(", ".join, axis=1)
        dataset = _from_long(
            table.drop(columns=[sensor] if sensor else []), times, labels, channels, place
        )
    elif set(table.columns) <= set(channels):
        dataset = _from_long(table, times, pd.Series("0", table.index), channels, place)
    elif len(channels) == 1:
        (name,), values = channels, [_numbers(table[each], place) for each in table.columns]
        coordinates = {TIME: times, SENSOR: [*map(_text, table.columns)]}
        dataset = xr.Dataset({name: ((TIME, SENSOR), np.transpose(values))}, coordinates)
        if len(found := {units[each] for each in table.columns if each in units}) > 1:
            raise OrthoSolverError(f"{place}: its columns differ in their units; convert them")
        units = units | dict.fromkeys(channels, found.pop()) if found else units
    else:
        raise OrthoSolverError(
            f"{place}: give it a row for each sensor at each time, with the columns {TIME}, "
            f"{SENSOR} and any of {', '.join(channels)}"
        )
    for name, own in units.items():
        if (name := TIME if name == time else name) in dataset.variables:
            dataset[name].attrs["units"] = own
    return dataset


def _from_long(
    table: pd.DataFrame, times: Any, labels: "pd.Series[str]", channels: Collection[str], place: str
) -> xr.Dataset:
    """Columns of text, such as remarks, are left out."""
    (rows, when), (columns, who) = pd.factorize(times), pd.factorize(labels)
    if (is_twice := pd.DataFrame({TIME: rows, SENSOR: columns}).duplicated()).any():
        row = int(is_twice.argmax())
        raise OrthoSolverError(
            f"{place}: row {row + 1} repeats the sensor {labels.iloc[row]} at its time"
        )
    require_memory(8 * len(when) * len(who) * table.shape[1], place, "name the sensors that move")
    variables = {}
    for name, column in table.items():
        if name in channels or column.dtype.kind in "fiu":
            values = np.full((len(when), len(who)), np.nan)
            values[rows, columns] = _numbers(column, place)
            variables[str(name)] = ((TIME, SENSOR), values)
    return xr.Dataset(variables, {TIME: when, SENSOR: np.asarray(who, str)})


def _time_column(table: pd.DataFrame, channels: Collection[str], place: str) -> str | None:
    named = [n for n in table.columns if role_by_name(n) == TIME and n not in channels]
    dated = [n for n in table.columns[:1] if n == "" or table[n].dtype.kind in "MmO"]
    dated = [n for n in dated if not _is_sensor(n)]
    if not (named or dated) and any(map(_is_sensor, table.columns)):
        raise OrthoSolverError(f"{place}: has no column named `{TIME}`")
    return max(named, key=lambda name: len(str(name)), default=next(iter(dated), None))


def _times(column: "pd.Series[Any]", place: str) -> Any:
    if column.isna().any():
        raise OrthoSolverError(f"{place}: row {column.isna().argmax() + 1} has no time")
    if not len(column) or not isinstance(column.iloc[0], str):
        return pd.Index(column)
    if (dates := dates_in([*column], str(column.name), place)) is None:
        raise OrthoSolverError(f"{place}: `{column.name}` has {column.iloc[0]!r}, which is no time")
    return dates


def _numbers(column: "pd.Series[Any]", place: str) -> np.ndarray:
    numbers = pd.to_numeric(column, errors="coerce")
    if (is_text := numbers.isna() & column.notna()).any():
        raise OrthoSolverError(
            f"{place}: `{column.name}` has {column[is_text].iloc[0]!r}, which is no number; leave "
            "a missing reading empty"
        )
    return numbers.to_numpy(float, na_value=np.nan)


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """With its index among the columns, unless that only counts the rows."""
    only_counts = table.index.names == [None] and table.index.dtype.kind in "iu"
    if table.index.names == [None] and not only_counts:
        table = table.rename_axis("")
    return table.reset_index(drop=only_counts)


def _is_sensor(name: object) -> bool:
    return str(name).lower() in _SENSORS


def _text(label: object) -> str:
    """A number is the same whether it was read as 3 or as 3.0."""
    return f"{label:.12g}" if isinstance(label, float | int | np.number) else str(label)
