"""The tutorials on meshes and on sensors, with their Python and their commands in order."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import pyvista
from matplotlib import pyplot

from orthosolver.cli import main
from tests.helpers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def follow(name):
        text, names = (ROOT / f"docs/tutorials/{name}.md").read_text(), {}
        text = re.sub(r"(steps[ =])300", r"\g<1>30", text)
        for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(code, names)
            for line in code.splitlines() if language == "sh" else ():
                main(shlex.split(line)[1:])
        pyplot.close("all")
        return names

    return follow


def test_from_a_solvers_output_to_paraview(follow):
    names = follow("mesh")
    squares, waves = names["squares"], names["waves"]
    ratios = waves.frequencies[:3, None].numpy() / np.sqrt(squares) * 2 * np.pi
    assert np.abs(ratios - 1).min(axis=1).max() < 1e-3
    np.testing.assert_allclose(waves.growth_rates[:3], -0.05, rtol=0.02)
    reader = pyvista.get_reader("later.pvd")
    np.testing.assert_allclose(reader.time_values, 20 + 0.1 * np.arange(50), rtol=1e-6)
    first = reader.read()[0]
    true = names["shapes"] @ (names["struck"] * np.exp(-1) * np.cos(np.sqrt(squares) * 20))
    assert first.n_cells == names["grid"].n_cells
    np.testing.assert_allclose(first["height"][names["free"]], true, atol=0.05 * abs(true).max())
    assert min(Path(n).stat().st_size for n in ("modes.png", "frequencies.png", "drum.html")) > 1e4


def test_following_the_sea_from_a_few_sensors(follow, capsys):
    names = follow("sensors")
    found = {k: float(v) for k, v in re.findall(r"(\w+): ([\d.]+)", capsys.readouterr().out)}
    assert found["Filter"] < found["Climatology"]
    assert 0.7 < found["Inside"] < 0.99
    assert names["forecast"].high.shape == (3, *names["mean"].shape, 1)
