"""reports/index.html in a real browser."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from matplotlib import colormaps
from playwright.sync_api import sync_playwright

from orthosolver.report.mode_figures import modes_figure
from orthosolver.report.results import read_results
from tests.helpers import waves
from tests.pipeline import run_stages

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
NAME = '"><img src=x onerror=alert(1)> $\\frac$ &amp;'
PICTURES = "canvases => canvases.map(canvas => canvas.toDataURL())"
PIXELS = "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
GRIDS = {"line": (32,), "plane": (30, 100), "cube": (4, 5, 6)}

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH")


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser.new_page(viewport={"width": 360, "height": 740}, offline=True)
        browser.close()


def test_the_page_works_offline_on_a_phone(project, page):
    local = {}
    for name, grid in GRIDS.items():
        values = waves(grid=grid, channels=2)
        np.savez(name, **{"u": values[..., 0], NAME: values[..., 1]})
        axes = ["sample", "time", *"xyz"[: len(grid)]]
        local[name] = {"path": f"{name}.npz", "axes": axes, "variables": ["u", NAME]}
    small = {"baselines": [], "ablate": {"K": [], "drop": []}, "data.space_stride": 1}
    params = project(small | {"datasets": list(GRIDS), "data.local": local})
    run_stages(params, draw=True)
    alone = Path(shutil.copy("reports/index.html", "sent.html")).absolute().as_uri()
    shutil.rmtree("reports")

    complaints, requests = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(alone)
    viewers = page.locator(".viewer").all()
    for viewer, grid in zip(viewers, GRIDS.values(), strict=True):
        viewer.locator("canvas").first.wait_for()
        moves = [("frame", "2"), ("trajectory", "2"), ("channel", "1"), ("slice", "1")]
        for name, value in moves[: 4 if len(grid) == 3 else 3]:
            before = viewer.locator("canvas").evaluate_all(PICTURES)
            control = viewer.locator(f"[name={name}]")
            (control.fill if name in ("frame", "slice") else control.select_option)(value)
            after = viewer.locator("canvas").evaluate_all(PICTURES)
            assert [a != b for a, b in zip(before, after, strict=True)] == [True] * 5, name
        assert viewer.locator("[name=channel] option").all_inner_texts() == ["u", NAME]

    # The picture is that trajectory's truth, at that frame and channel, with the first axis up.
    worst = viewers[1].locator("[name=trajectory] option:checked").inner_text()
    number, canvas = int(worst.split()[2].rstrip(",")), viewers[1].locator("canvas").first
    truth = waves(grid=GRIDS["plane"], channels=2)[16 + number, 4, ::-1, ::2, 1]
    pixels = np.reshape(canvas.evaluate(PIXELS), (30, 50, 1, 4))
    levels = np.abs(pixels - colormaps["viridis"](range(256), bytes=True)).sum(axis=-1).argmin(-1)
    assert np.corrcoef(levels.ravel(), truth.ravel())[0, 1] > 0.999
    # Only the long axis was thinned, and the plane keeps its proportions all the same.
    box = canvas.bounding_box()
    assert box["height"] / box["width"] == pytest.approx(0.3, abs=0.01)
    figure = modes_figure(read_results(params, "plane", ""))
    assert {axes.get_box_aspect() for axes in figure.axes} == {0.3}

    assert page.get_by_role("columnheader", name=NAME).count() == 6  # half are in the skill tables
    assert page.locator("img").evaluate_all("images => images.every(i => i.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [alone]
