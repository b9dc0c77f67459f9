"""pandas objects and CSV files are read by their index."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal, assert_index_equal

from orthosolver import OrthoSolverError
from tests.helpers import read_all
from tests.labelled import fitted, sea
from tests.meaningful import opened

pytestmark = [
    pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning"),
    pytest.mark.usefixtures("project"),
]
FIELD = sea()
WIDE = FIELD.isel(lat=3, drop=True).to_pandas().rename_axis(index=None, columns=None)


@cache
def wide_model():
    return fitted(WIDE, model="compact")


@cache
def field_model():
    return fitted(FIELD, model="compact")


@pytest.mark.parametrize(
    "index",
    [
        WIDE.index,
        WIDE.index.strftime("%d.%m.%Y"),
        WIDE.index.to_period("D"),
        pd.date_range("2001-02-02", periods=60, tz="Europe/Paris"),  # the clocks change in March
        pd.to_timedelta(np.arange(60), "D"),
    ],
    ids=["dates", "text", "periods", "zone", "durations"],
)
def test_a_wide_table_goes_on_with_its_own_kind_of_index(index):
    table = WIDE.set_axis(index)
    later = wide_model().rollout(table[:50], 10)
    assert later.index.tolist() == index[50:].tolist()
    assert_index_equal(later.columns, table.columns)
    assert_allclose(later, wide_model().rollout(WIDE.values[:50], 10), atol=1e-5)


def test_rows_and_columns_are_taken_by_their_labels():
    wanted = wide_model().rollout(WIDE, 2)
    shuffled = WIDE.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    assert_frame_equal(wide_model().rollout(shuffled, 2), wanted[shuffled.columns])
    assert_frame_equal(wide_model().rollout(WIDE.T, 2), wanted.T)
    named = WIDE.set_axis(list("abcdefgh"), axis=1)
    model = fitted(named, model="compact")
    assert_frame_equal(
        model.rollout(named[list("cabhgfed")], 2)[named.columns], model.rollout(named, 2)
    )
    with pytest.raises(OrthoSolverError, match="lacks the model's point `a`"):
        model.rollout(named.rename(columns={"a": "k"}), 2)


def test_the_compact_methods_answer_a_table_with_tables():
    model, latent = wide_model(), wide_model().encode(WIDE)
    assert latent.columns.tolist() == [1, 2, 3, 4]
    assert (model.decode(latent) - WIDE).abs().mean(axis=None, skipna=False) < 0.05
    assert model.evolve(latent[:50], 10).index.tolist() == WIDE.index[50:].tolist()
    at = model.sensors(5)
    assert (model.reconstruct(WIDE.iloc[:, at[:, 0]], at) - WIDE).abs().mean(
        axis=None, skipna=False
    ) < 0.1


def test_a_long_table_is_its_grid_in_any_order_of_rows():
    wanted, table = field_model().rollout(FIELD, 2).to_dataframe(), FIELD.to_dataframe()
    assert_frame_equal(field_model().rollout(table.sample(frac=1, random_state=1), 2), wanted)
    assert_frame_equal(field_model().rollout(table.reset_index(), 2), wanted.reset_index())
    assert_array_equal(field_model().rollout(table.sst, 2), wanted.sst)


def test_a_long_table_has_its_mask_and_its_parameters():
    runs = sea(runs=4, frames=8).where(lambda each: each.lat + each.lon > 110)
    data = xr.Dataset({"sst": runs, "nu": ("member", [1.0, 2, 4, 3])})
    table = data.to_dataframe().dropna()
    model = fitted(table, parameters=["nu"])
    wanted = model.rollout(data, 2).sst.to_series().dropna()
    assert_allclose(
        model.rollout(table, 2).sst.sort_index(),
        wanted.reorder_levels(table.index.names).sort_index(),
    )


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (WIDE.drop(WIDE.index[20:33]), "time is uneven"),
        (WIDE.set_axis(WIDE.index.strftime("%Y-%m-%d")).drop("2001-01-21"), "time is uneven"),
        (pd.concat([WIDE, WIDE[:1]]), "several entries for time = 2001-01-01"),
        (
            WIDE[:12].set_axis(WIDE.index[:12].strftime("%d/%m/%Y")),
            "'02/01/2001', which may have the day or",
        ),
        (
            WIDE.astype(object).mask(WIDE.iloc[2, 1] == WIDE, "oops"),
            "'oops' in row 3, which is no number",
        ),
        (
            pd.DataFrame(np.random.default_rng(0).random((99, 3)), columns=["x", "y", "u"]).assign(
                time=0, x=lambda t: t.x.round(2)
            ),
            "do not lie on a grid",
        ),
    ],
)
def test_a_table_that_is_no_series_of_frames_is_refused(table, message):
    with pytest.raises(OrthoSolverError, match=message):
        fitted(table)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sep": ";", "decimal": ","},
        {"sep": "\t", "encoding": "utf-8-sig", "lineterminator": "\r\n"},
    ],
)
def test_csv_files_as_people_save_them(options):
    WIDE.to_csv("wide.csv", **options)
    WIDE.to_csv("bare.csv", header=False, index=False, **options)
    long = FIELD.to_dataframe().reset_index().rename(columns={"sst": "sst [K]"})
    long.to_csv("long.csv", **options)
    assert_allclose(read_all("wide.csv")[0, ..., 0], WIDE)
    assert_allclose(opened("wide.csv").coordinates[0].values, FIELD.lon)
    assert_allclose(read_all("bare.csv", axes=["time", "x"])[0, ..., 0], WIDE)
    assert_allclose(read_all("long.csv")[0, ..., 0], FIELD.transpose("time", "lon", "lat"))
    assert (opened("long.csv").channels, opened("long.csv").units) == (("sst",), ("K",))


def test_a_title_is_passed_over_and_a_spreadsheets_error_is_named():
    Path("a.csv").write_text("Run 7,,\n\nt,0.5,1.5\n0,1,2\n1,#N/A,4\n")
    assert_array_equal(read_all("a.csv")[0, ..., 0], [[1, 2], [np.nan, 4]])
    Path("a.csv").write_text("t,0.5,1.5\n0,1,2\n1,#DIV/0!,4\n")
    with pytest.raises(OrthoSolverError, match=r"a.csv: the column `0.5` has '#DIV/0!' in row 2"):
        opened("a.csv")


def test_a_table_beside_other_files_is_not_data():
    Path("runs").mkdir()
    FIELD.to_netcdf("runs/a.nc"), Path("runs/notes.csv").write_text("run,nu\na,1\n")
    assert opened("runs").count == 1
