import pytest
import torch

from tests.devices.pretend import pretend_gpu


@pytest.fixture
def gpu():
    """A real one if there is one. Either way, the device is named cuda."""
    if torch.cuda.is_available():
        yield
        return
    with pretend_gpu():
        yield
