import pytest
import torch

from orthosolver.training import soap, stability
from tests.devices.pretend import pretend_gpu


@pytest.fixture
def gpu(monkeypatch):
    """A real one if there is one. Either way, the device is named cuda."""
    if torch.cuda.is_available():
        yield
        return
    # Each operation goes through Python there, and a loop's later rounds run no other code.
    monkeypatch.setattr(stability, "MOST_FRAMES", 2)
    monkeypatch.setattr(soap, "REFRESH_PERIOD", 1)
    with pretend_gpu():
        yield
