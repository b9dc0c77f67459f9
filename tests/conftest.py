from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from orthosolver.datasets import benchmarks, remote
from orthosolver.training import stability
from tests.helpers import write_params
from tests.server import serve

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module", autouse=True)
def short_stability_checks(request):
    """They would take longer than most tests' few steps of training. Tests of them opt out."""
    with pytest.MonkeyPatch.context() as patch:
        if not getattr(request.module, "FULL_STABILITY_CHECKS", False):
            patch.setattr(stability, "MOST_FRAMES", 12)
        yield


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Work in an empty folder. Call the result with dotted overrides to get tiny params there."""
    monkeypatch.chdir(tmp_path)
    return lambda overrides=None: write_params(tmp_path, overrides)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses between tries, noted and not waited for."""
    noted = []
    monkeypatch.setattr(remote, "time", SimpleNamespace(sleep=noted.append))
    return noted


@pytest.fixture
def server(project, pauses, monkeypatch):
    """Stands in for Dataverse, and serves `published.h5`."""
    with serve(Path("published.h5").absolute()) as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(benchmarks, "DATAVERSE", server.url)
        yield server


@pytest.fixture
def eager():
    """Compiling takes half a minute for each shape, so only the tests of fusion do it."""
    with torch.compiler.set_stance("force_eager"):
        yield
