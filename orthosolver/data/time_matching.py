"""Hold a file's time step against a model's."""

from collections.abc import Iterable

from orthosolver.data.readers import Piece, Trajectories
from orthosolver.description.clock import Clock, even_clock, is_one, usual_clock
from orthosolver.description.dataset import Description
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import note


def frame_stride(data: Description, file: Trajectories, place: object) -> int:
    """The file's frames in one step of the model. Where that is no whole number, it is the stride
    of the training data, and `common_clock` then refuses the frames."""
    own, wanted = usual_clock(times := file.times_of(0)), data.meaning.clock
    ratio = own.steps_in(wanted) if own and wanted and own.step > 0 else None
    if not ratio or not round(ratio) or not is_one(ratio / round(ratio), times):
        return data.time_stride
    if round(ratio) != data.time_stride:
        note(
            f"{place}: has a time step of {own}, so one frame in {round(ratio)} gives "
            f"the model's {wanted}"
        )
    return round(ratio)


def common_clock(pieces: Iterable[Piece], wanted: Clock | None = None) -> Clock | None:
    """The step between the frames of every piece. It is the model's, if `wanted` gives that."""
    whose, seen = "the model", set()
    for piece in pieces:
        times, place = piece.source.times_of(piece.trajectory), piece.source.name_of
        if (key := (times, piece.frames)) in seen or times.measured is None:
            continue
        seen.add(key)
        own = even_clock(times, piece.frames, name := place(piece.trajectory))
        if wanted is None:
            wanted, whose = own, name
        elif own and not is_one(own.steps_in(wanted), times[piece.frames]):
            stride = piece.frames.step
            each = f" in steps of {stride} frames" * (stride > 1)
            raise OrthoSolverError(
                f"{name} has a time step of {own}{each}, but {whose} has {wanted}; if the file's "
                "times are in other units, state its `time_step`"
            )
    return wanted
