import pytest
import torch
from hypothesis import settings

from tests.helpers import write_params

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Work in an empty folder. Call the result with dotted overrides to get tiny params there."""
    monkeypatch.chdir(tmp_path)
    return lambda overrides=None: write_params(tmp_path, overrides)
