"""How far two float32 results of size near 1 may differ if other kernels, or another processor,
computed one of them."""

from functools import partial

import torch

ROUNDING = {"rtol": 1e-4, "atol": 1e-4}
assert_same = partial(torch.testing.assert_close, **ROUNDING)
