"""`orthosolver export`: a model as a file that runs without this package."""

import io
import logging
import warnings
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.export import Dim, ExportedProgram

from orthosolver.surrogate.base import Surrogate
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.files import atomic
from orthosolver.utils.shapes import Frames

MOST_STEPS = 100  # each is a copy of the network in the graph
# Of the largest difference from the model itself, in a channel's standard deviations.
TOLERANCE = 1e-3

Run = Callable[[Sequence[Tensor]], Frames]


class _Rollout(nn.Module):
    """`rollout` without the checks of its arguments' values, which a graph cannot hold."""

    def __init__(self, model: Surrogate, steps: int) -> None:
        super().__init__()
        self.model, self._steps = model, steps
        if model.maps.mask is not None:
            self._mask = torch.tensor(model.maps.mask)

    def forward(self, *arguments: Tensor) -> Frames:
        data = self.model.config.data
        space = data.layout.space
        history, *inputs = (
            _moved(each, data.roles, space, last=number == 0) if is_field else each
            for number, (each, is_field) in enumerate(
                zip(arguments, _are_fields(self.model), strict=True)
            )
        )
        if self.model.maps.mask is not None:
            history = history.masked_fill(self._mask, torch.nan)
        frames = self.model.frames_after(self.model.normalize(history), inputs)
        later = torch.stack([*islice(frames, self._steps)], dim=1)
        return _moved(later, space, data.roles, last=True)


def _moved(values: Tensor, to: Sequence[str], order: Sequence[str], *, last: bool) -> Tensor:
    """With its space axes in another order. They end it, but for any `last` axis of channels."""
    places = range(-len(order) - last, -last)
    return values.movedim([places[order.index(axis)] for axis in to], [*places])


def _are_fields(model: Surrogate) -> list[bool]:
    return [True, *(not each.is_parameter for each in model.config.data.inputs)]


def export(model: Surrogate, out: Path, steps: int) -> str:
    """Write `out` once it has given the model's own result, and return how to call it."""
    if (convert := {".pt2": _to_pt2, ".onnx": _to_onnx}.get(out.suffix.lower())) is None:
        raise OrthoSolverError(f"{out}: must end in .pt2, for torch.export, or in .onnx")
    if convert is _to_onnx and not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise OrthoSolverError(f"{out}: ONNX needs: pip install onnxscript onnxruntime")
    if steps > MOST_STEPS:
        raise OrthoSolverError(
            f"--steps: {steps} is past the limit of {MOST_STEPS}; call the exported model in a loop"
        )
    rollout = _Rollout(model.requires_grad_(False), steps).eval()
    names = _argument_names(model)
    traced, checked = _examples(model, steps, batch=2), _examples(model, steps, batch=3)
    expected = rollout(*checked)
    batch = Dim("batch")
    program = torch.export.export(
        rollout, traced, dynamic_shapes=(tuple({0: batch} for _ in traced),)
    )
    content, run = convert(program, names)
    given, wanted = (model.normalize(frames) for frames in (run(checked), expected))
    is_masked = given.isnan() & wanted.isnan() & bool(model.config.data.mask)
    difference = (given - wanted).masked_fill(is_masked, 0).abs().max().item()
    types = "with frames in float64" if model.config.data.doubles else "all float32"
    if not difference <= TOLERANCE:
        raise OrthoSolverError(
            f"{out}: not written, since it differs from the model by {difference:.2g} standard "
            "deviations on a test input; try fewer --steps"
        )
    with atomic(out) as draft:
        draft.write_bytes(content)
    shapes = [f"{n} {_shape(each)}" for n, each in zip(names, traced, strict=True)]
    return (
        f"{out}: takes {', '.join(shapes)} and gives frames {_shape(expected)}, {types}.\n"
        f"On a test input it is within {difference:.1g} standard deviations of the model."
    )


def _to_pt2(program: ExportedProgram, names: Sequence[str]) -> tuple[bytes, Run]:
    buffer = io.BytesIO()
    torch.export.save(program, buffer)
    module = torch.export.load(io.BytesIO(buffer.getvalue())).module()
    return buffer.getvalue(), lambda arguments: module(*arguments)


def _to_onnx(program: ExportedProgram, names: Sequence[str]) -> tuple[bytes, Run]:
    import onnxruntime

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it misses torchvision
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            converted = torch.onnx.export(
                program, input_names=names, output_names=["frames"], verbose=False
            )
    except torch.onnx.OnnxExporterError:
        raise OrthoSolverError(
            "torch cannot translate this model to ONNX, as for FNO's complex numbers; export it "
            "as .pt2"
        ) from None
    assert converted is not None
    content = converted.model_proto.SerializeToString()
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])

    def run(arguments: Sequence[Tensor]) -> Frames:
        feed = {name: tensor.numpy() for name, tensor in zip(names, arguments, strict=True)}
        return torch.from_numpy(session.run(None, feed)[0])

    return content, run


def _argument_names(model: Surrogate) -> list[str]:
    """With a prefix, so that no name of the user's meets one of the graph's own."""
    return ["history", *(f"inputs.{each.name}" for each in model.config.data.inputs)]


def _examples(model: Surrogate, steps: int, batch: int) -> tuple[Tensor, ...]:
    """Smooth waves of the training data's size, and inputs from inside their range."""
    data, generator = model.config.data, torch.Generator().manual_seed(batch)
    grid = data.batch_layout.shape[2:-1]
    axes = torch.meshgrid([torch.arange(n) / n for n in grid], indexing="ij")
    angle = 2 * torch.pi * torch.stack(axes).sum(dim=0)[..., None]
    phase = 6 * torch.rand(batch, 1, *[1] * len(data.grid), len(data.channels), generator=generator)
    frames = torch.sin(angle + phase).repeat_interleave(model.config.encoding.frames_read, dim=1)
    inputs = [
        torch.empty(batch, *[steps] * each.changes, *(() if each.is_parameter else grid)).uniform_(
            each.low, each.high, generator=generator
        )
        for each in data.inputs
    ]
    return (model.to_physical(frames), *inputs)


def _shape(tensor: Tensor) -> str:
    return f"({', '.join(['batch', *map(str, tensor.shape[1:])])})"
