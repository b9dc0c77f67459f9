"""`orthosolver export`: a model as a file that runs without this package."""

import io
import logging
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor
from torch.export import Dim, ExportedProgram

from orthosolver.cli.export_parts import Decoder, Encoder, Part, Rollout, Step
from orthosolver.surrogate.base import Surrogate
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.files import atomic
from orthosolver.utils.shapes import Frames

MOST_STEPS = 100  # each is a copy of the network in the graph
# Of the largest difference from the model itself, in a channel's standard deviations.
TOLERANCE = 1e-3

Run = Callable[[Sequence[Tensor]], Tensor]
Convert = Callable[[ExportedProgram, Sequence[str], str], tuple[bytes, Run]]


def files_for(model: Surrogate, out: Path) -> dict[Path, type[Part]]:
    """The compact form's parts lie beside the whole."""
    parts = (
        {"encoder": Encoder, "step": Step, "decoder": Decoder} if model.config.is_compact else {}
    )
    return {out: Rollout} | {out.with_stem(f"{out.stem}_{n}"): e for n, e in parts.items()}


def export(model: Surrogate, out: Path, steps: int) -> str:
    """Write the files once each has given the model's own result, and return how to call them."""
    if (convert := {".pt2": _to_pt2, ".onnx": _to_onnx}.get(out.suffix.lower())) is None:
        raise OrthoSolverError(f"{out}: must end in .pt2, for torch.export, or in .onnx")
    if convert is _to_onnx and not all(map(find_spec, ("onnxscript", "onnxruntime"))):
        raise OrthoSolverError(f"{out}: ONNX needs: pip install onnxscript onnxruntime")
    if steps > MOST_STEPS:
        raise OrthoSolverError(
            f"--steps: {steps} is past the limit of {MOST_STEPS}; call the exported model in a loop"
        )
    found = {
        path: _converted(kind(model.requires_grad_(False), steps).eval(), convert, path)
        for path, kind in files_for(model, out).items()
    }
    with ExitStack() as stack:
        for path, (content, _) in found.items():
            stack.enter_context(atomic(path)).write_bytes(content)
    return "\n".join(text for _, text in found.values())


def _converted(part: Part, convert: Convert, out: Path) -> tuple[bytes, str]:
    names, traced, checked = part.names(), part.examples(batch=2), part.examples(batch=3)
    expected, batch, data = part(*checked), Dim("batch"), part.model.config.data
    program = torch.export.export(part, traced, dynamic_shapes=(tuple({0: batch} for _ in traced),))
    content, run = convert(program, names, part.output)
    given, wanted = map(part.scaled, (run(checked), expected))
    is_masked = given.isnan() & wanted.isnan() & bool(data.mask)
    difference = (given - wanted).masked_fill(is_masked, 0).abs().max().item()
    types = "with frames in float64" if data.doubles else "all float32"
    if not difference <= TOLERANCE:
        raise OrthoSolverError(
            f"{out}: not written, since it differs from the model by {difference:.2g} standard "
            "deviations on a test input; try fewer --steps"
        )
    shapes = [f"{n} {_shape(each)}" for n, each in zip(names, traced, strict=True)]
    return content, (
        f"{out}: takes {', '.join(shapes)} and gives {part.output} {_shape(expected)}, {types}.\n"
        f"On a test input it is within {difference:.1g} standard deviations of the model."
    )


def _to_pt2(program: ExportedProgram, names: Sequence[str], output: str) -> tuple[bytes, Run]:
    buffer = io.BytesIO()
    torch.export.save(program, buffer)
    module = torch.export.load(io.BytesIO(buffer.getvalue())).module()
    return buffer.getvalue(), lambda arguments: module(*arguments)


def _to_onnx(program: ExportedProgram, names: Sequence[str], output: str) -> tuple[bytes, Run]:
    import onnxruntime

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it misses torchvision
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            converted = torch.onnx.export(
                program, input_names=names, output_names=[output], verbose=False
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


def _shape(tensor: Tensor) -> str:
    return f"({', '.join(['batch', *map(str, tensor.shape[1:])])})"
