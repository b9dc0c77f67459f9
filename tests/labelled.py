"""Small labelled fields, and a quick training on them."""

from pathlib import Path

import iris_sample_data
import numpy as np
import pandas as pd
import xarray as xr

import orthosolver

NORTH = {"units": "degrees_north", "standard_name": "latitude"}
EAST = {"units": "degrees_east", "standard_name": "longitude"}


def fitted(data, **settings):
    sizes = (
        {"K": 4}
        if settings.get("model") == "compact"
        else {"K": 2, "width": 8, "floor": "none", "frames_read": 1}
    )
    return orthosolver.fit(data, **{"steps": 3, "verbose": False} | sizes | settings)


def sea(runs=None, frames=60, lats=6, lons=8, pace=1.0):
    """Two travelling waves along (time, lat, lon), with no symmetry, and members if there are
    `runs`."""
    starts = np.random.default_rng(0).uniform(0, 99, (runs or 1, 1, 1, 1))
    t = starts + pace * np.arange(frames)[:, None, None]
    y, x = np.linspace(0, 1, lats)[:, None], np.arange(lons) / lons
    values = (1 + y) * np.sin(5 * x - 0.4 * t) + y**2 * np.cos(3 * x + 2 * y + 0.23 * t)
    coordinates = {
        "member": 10 + np.arange(runs or 1),
        "time": pd.date_range("2001-01-01", periods=frames),
        "lat": ("lat", 0.1 + 7.3 * np.arange(lats), NORTH),
        "lon": ("lon", 100.1 + 5.1 * np.arange(lons), EAST),
    }
    field = xr.DataArray(values, coordinates, list(coordinates), "sst", {"units": "K"})
    return field if runs else field.isel(member=0, drop=True)


def curvilinear(field, shear=0.3):
    """Along (j, i), with a latitude and a longitude for each point."""
    lat, lon = np.meshgrid(field.lat, field.lon, indexing="ij")
    places = {"lat": (("j", "i"), lat, NORTH), "lon": (("j", "i"), lon + shear * lat, EAST)}
    return field.drop_vars(["lat", "lon"]).rename(lat="j", lon="i").assign_coords(places)


def on_nemos_grid(months, thinned=1):
    """Simulated: NEMO's own January temperatures, with a season and a wave that travels west."""
    first = sorted(Path(iris_sample_data.path, "NEMO").iterdir())[0]
    real = xr.load_dataset(first, decode_times=False).thin(x=thinned, y=thinned)
    month = xr.DataArray(np.arange(months), dims="time_counter")
    lat, lon = np.radians(real.nav_lat), np.radians(real.nav_lon)
    change = 3 * np.sin(lat) * np.sin(2 * np.pi * month / 12) + np.cos(lat) * np.sin(
        3 * lon + 0.7 * month
    )
    start = real.isel(time_counter=0, drop=True)
    data = start.drop_vars(["time_centered", "time_centered_bounds"], errors="ignore")
    data["tos"] = (start.tos + change).transpose("time_counter", ...).astype("f4")
    data.tos.attrs = real.tos.attrs
    times = real.time_centered.values[0] + 30 * 86_400.0 * month.values
    attributes = {key: real.time_centered.attrs[key] for key in ("units", "calendar")}
    return data.assign_coords(time_counter=("time_counter", times, attributes))
