"""The report's page in a real browser."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from playwright.sync_api import sync_playwright

import orthosolver
from orthosolver.cli import main
from orthosolver.report.style import BLANK
from tests.helpers import waves
from tests.stages import run_stages

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAME = '"><img src=x onerror=alert(1)> $\\frac$ &amp;'
VALUES = "plots => plots.map(plot => JSON.stringify(plot.data.map(each => each.z ?? each.y)))"
DRAWN = "() => [...document.querySelectorAll('.plot')].every(p => !p.checkVisibility() || p.layout)"
SCROLLING = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.className)"
RANGE = "plot => plot._fullLayout.xaxis.range"
GRIDS = {"line": (32,), "plane": (90, 120), "cube": (4, 5, 6)}

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


@pytest.fixture
def opened():
    """Opens a file as a phone would, and fails on any complaint or any other request."""
    complaints, requests, pages = [], [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
        for event in ("console", "pageerror", "dialog"):
            page.on(
                event, lambda complaint: complaints.append(getattr(complaint, "stack", complaint))
            )
        page.on("request", lambda request: requests.append(request.url))

        def open_page(path):
            """Or with no path, reloads."""
            pages.append(Path(path).absolute().as_uri() if path else pages[-1])
            page.goto(pages[-1]) if path else page.reload()
            page.locator(".viewer .plot:visible svg").first.wait_for()
            page.wait_for_function(DRAWN)
            return page

        yield open_page
        browser.close()
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == pages


def red(colour):
    return int(colour.removeprefix("rgb(").split(",")[0])


def trace(plot):
    return plot.evaluate("plot => plot.data[0]")


def test_the_pipelines_page_works_offline_on_a_phone_and_a_desktop(project, opened):
    local = {}
    for name, grid in GRIDS.items():
        values = waves(grid=grid, channels=2)
        np.savez(name, **{"u": values[..., 0], NAME: values[..., 1]})
        axes = ["sample", "time", *"xyz"[: len(grid)]]
        local[name] = {"path": f"{name}.npz", "axes": axes, "variables": ["u", NAME]}
    small = {"baselines": [], "ablate": {"K": [], "drop": []}, "data.space_stride": 1}
    run_stages(project(small | {"datasets": list(GRIDS), "data.local": local}))
    shutil.copy("reports/index.html", "sent.html")
    shutil.rmtree("reports")
    page = opened("sent.html")

    for name, grid in GRIDS.items():
        page.select_option("[name=dataset]", label=name)
        part = page.locator("section:visible")
        assert part.locator("h2").all_inner_texts() == [name]
        page.wait_for_function(DRAWN)
        plots = part.locator(".viewer .plot")
        moves = [("frame", "2"), ("trajectory", "2"), ("channel", "1"), ("slice", "0")]
        for control, value in moves[: 4 if len(grid) == 3 else 3]:
            before, field = plots.evaluate_all(VALUES), part.locator(f"[name={control}]")
            (field.fill if control in ("frame", "slice") else field.select_option)(value)
            assert not set(before[:3]) & set(plots.evaluate_all(VALUES)), control
        assert part.locator("[name=channel] option").all_inner_texts() == ["u", NAME]
        assert page.locator("html, .table, .plot").evaluate_all(SCROLLING) == []

        # It shows that trajectory's truth, at that frame and channel, with the first axis across.
        worst = part.locator("[name=trajectory] option:checked").inner_text()
        truth = waves(grid=grid, channels=2)[16 + int(worst.split()[2].rstrip(",")), 4, ..., 1]
        drawn = trace(plots.first)
        if len(grid) == 1:
            np.testing.assert_allclose(drawn["y"], truth, atol=1e-3)
            assert NAME in plots.first.locator(".ytitle").text_content()
        else:
            kept = truth[::2, ::2] if len(grid) == 2 else truth[..., 1]
            np.testing.assert_allclose(np.transpose(drawn["z"]), kept, atol=0.03)
            is_said = part.get_by_text("thinned to 45 x 60 of the 90 x 120 points").is_visible()
            assert is_said == (len(grid) == 2)
            box = plots.first.locator(".nsewdrag").bounding_box()
            assert box["height"] / box["width"] == pytest.approx(min(1.5, grid[1] / grid[0]), 0.1)

    part.get_by_role("button", name="Play").click()
    part.get_by_text("Frame 2").wait_for()
    part.get_by_role("button", name="Pause").click()
    stopped = part.locator("[name=frame]").input_value()
    page.wait_for_timeout(600)
    assert part.locator("[name=frame]").input_value() == stopped

    # A zoom outlasts a frame, a drag of the slider stops the playing, and the controls stay in
    # sight.
    corner = plots.first.locator(".nsewdrag")
    corner.evaluate("each => each.scrollIntoView({block: 'end'})")
    box = corner.bounding_box()
    page.mouse.move(box["x"] + 30, box["y"] + box["height"] - 90)
    page.mouse.down()
    page.mouse.move(box["x"] + 120, box["y"] + box["height"] - 20, steps=3)
    page.mouse.up()
    zoomed = plots.first.evaluate(RANGE)
    assert zoomed[1] - zoomed[0] < 3
    part.get_by_role("button", name="Play").click()
    part.locator("[name=frame]").fill("0")
    page.wait_for_timeout(600)
    assert (part.locator("[name=frame]").input_value(), plots.first.evaluate(RANGE)) == (
        "0",
        zoomed,
    )
    plots.last.scroll_into_view_if_needed()
    assert 0 < part.locator("[name=frame]").bounding_box()["y"] < 300

    page.get_by_role("link", name="Trust").click()
    assert 0 < part.get_by_text("Can I trust it?").bounding_box()["y"] < 150
    for button, is_dark in (("Dark", True), ("Light", False)):
        page.get_by_role("button", name=button).click()
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        ink = plots.first.evaluate("plot => plot.layout.font.color")
        assert (red(paper) < red(ink)) == is_dark

    page.get_by_role("button", name="Dark").click()
    opened(None)
    assert part.locator("h2").all_inner_texts() == [name]
    assert page.get_by_role("button", name="Light").is_visible()
    page.wait_for_function("() => Math.abs(trust.getBoundingClientRect().y - 75) < 75")

    page.set_viewport_size({"width": 1280, "height": 800})
    part.locator("details").evaluate_all("all => all.forEach(each => each.open = true)")
    page.wait_for_function(DRAWN)
    assert page.locator("html, .table").evaluate_all(SCROLLING) == []
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    ends = part.locator(".plot svg").evaluate_all(
        "all => all.map(e => e.getBoundingClientRect().right)"
    )
    assert max(ends) < 700  # of the 718 pixels between the margins of A4


def sea():
    """Monthly waves on a map whose latitudes descend, with an island."""
    values = 290 + waves(1, 80, (12, 6))[0, ..., 0]
    values[:, 3, 2] = np.nan
    axes = {"time": pd.date_range("2001-01-01", periods=80, freq="MS")}
    axes |= {"lon": 100.0 + 2 * np.arange(12), "lat": 10.0 - 2 * np.arange(6)}
    array = xarray.DataArray(values, axes, list(axes), name="sst", attrs={"units": "K"})
    array.to_netcdf("sea.nc")
    return array


@pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
@pytest.mark.parametrize("network", ["orthosolver", "compact", "fno"])
def test_a_report_on_a_users_file_has_their_coordinates_and_the_scores(project, opened, network):
    array = sea()
    floor = {} if network == "compact" else {"floor": "none"}
    model = orthosolver.fit("sea.nc", model=network, steps=6, frames_in=2, frames_out=2, **floor)
    model.save("sea.safetensors")
    main(["report", "sea.safetensors", "sea.nc", "--steps", "4", "--out", "page.html"])
    page = opened("page.html")

    text = page.locator("main").text_content()
    scores = orthosolver.evaluate(model, "sea.nc", steps=4)
    assert f"{scores['unseen_rel_l2'] or scores['rel_l2']:#.3g}" in text
    assert "RMSE of sst (K)" in text
    assert "Climatology" in page.locator("table").first.inner_text()
    assert "windows" in text
    assert "paper" not in text.lower()
    assert ("What do the modes show?" in text) == (network != "fno")
    date = page.locator("label:has([name=frame])").inner_text().partition(": ")[2]
    drawn = trace(page.locator(".viewer .plot").first)
    assert page.locator(".viewer .plot").first.evaluate("p => p.layout.plot_bgcolor") == BLANK
    assert (drawn["x"], drawn["y"]) == (array.lon.values.tolist(), array.lat.values.tolist())
    np.testing.assert_allclose(np.array(drawn["z"], float).T, array.sel(time=date), atol=0.05)


@pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
def test_the_pipeline_keeps_the_dates_of_its_test_frames(project, opened):
    array = sea()
    own = {"data.local": {"waves": {"path": "sea.nc", "windows": "all"}}, "baselines": []}
    run_stages(project(own | {"ablate": {"K": [], "drop": []}}))
    page = opened("reports/index.html")
    date = page.locator("label:has([name=frame])").inner_text().partition(": ")[2]
    drawn = trace(page.locator(".viewer .plot").first)
    np.testing.assert_allclose(np.array(drawn["z"], float).T, array.sel(time=date), atol=0.05)
