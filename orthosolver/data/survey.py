"""The two passes over a dataset's pieces: one to measure it, and one to store it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool

from orthosolver.data import values
from orthosolver.data.inputs import InputScales
from orthosolver.data.readers import Piece, Trajectory
from orthosolver.data.steps import Prints, prints_of
from orthosolver.data.trained_on import remembered
from orthosolver.description.climatology import ClimatologyFit
from orthosolver.description.dataset import Description
from orthosolver.description.ranges import Range, RangeWatch
from orthosolver.description.statistics import measure, needs_doubles
from orthosolver.support.errors import OrthoSolverError

VALUES_PER_BLOCK = 2**23  # of a whole run, which may be of any length


@dataclass(frozen=True)
class Block:
    piece: Piece
    frames: Trajectory
    repeated: int  # 1 if it starts with the last frame of the block before it, and else 0

    @property
    def masked(self) -> Bool[np.ndarray, "*space"]:
        return np.asarray(np.isnan(self.frames[0]).any(axis=-1))

    @property
    def ranges(self) -> list[Range]:
        channels = np.moveaxis(self.frames, -1, 0)
        return [(np.fmin.reduce(each, None), np.fmax.reduce(each, None)) for each in channels]


class Survey:
    def __init__(self, data: Description, done: Callable[[], object]) -> None:
        self.data, self._done = data, done
        self.always_masked: Bool[np.ndarray, "*space channel"] = np.ones(
            (*data.grid, len(data.channels)), bool
        )
        self.ever_masked = ~self.always_masked
        self.climatology = ClimatologyFit(data.meaning.seasons, self.always_masked.shape)
        self.trained: Prints | None = None
        self._first_masks: dict[tuple[int, int], tuple[int, np.ndarray]] = {}

    def measure(self, pieces: Sequence[Piece]) -> None:
        """Give `data` the scales, the ranges and the inputs of these training pieces."""
        data = self.data
        constant, forcing = InputScales(data.constant_inputs), InputScales(data.forcings)
        ranges, prints = [], []

        def trajectories() -> Iterator[Trajectory]:
            for block in self._blocks(pieces, is_whole=bool(data.whole_frames)):
                if not block.repeated:
                    constant.add(values.read_inputs(block.piece, block.masked))
                forcing.add(values.read_forcing(block.piece, block.masked))
                ranges.append(block.ranges)
                prints.append(prints_of(block.frames))
                yield block.frames

        statistics = measure(trajectories(), 1 if data.whole_frames else data.frames_in)
        low, high = (tuple(end(ranges, axis=(0, 2)).tolist()) for end in (np.min, np.max))
        self.trained = remembered(prints, data)
        self.data = replace(
            data,
            statistics=statistics,
            doubles=needs_doubles(statistics),
            inputs=(*constant.inputs(), *forcing.inputs(), *data.cycles),
            meaning=replace(data.meaning, low=low, high=high),
        )

    def rows(self, split: str, pieces: Sequence[Piece]) -> Iterator[dict[str, np.ndarray]]:
        """What to store, by the suffix of its file. The masks and the climatology come with it."""
        data, scales = self.data, self.data.statistics
        watch = RangeWatch(f"{data.origin}, {split} split")
        trained = list(zip(data.meaning.low, data.meaning.high, strict=True))
        for block in self._blocks(pieces, is_whole=split == "train" and bool(data.whole_frames)):
            self._see_mask(block)
            new = replace(block.piece, frames=block.piece.frames[block.repeated :])
            frames = (block.frames[block.repeated :] - scales.mean) / scales.std
            phases = values.read_phases(new, data.meaning.clock)
            if phases is None and data.is_dated:
                raise OrthoSolverError(
                    f"{new.source.name_of(new.trajectory)} has no dates, but the training data has"
                )
            phases = np.zeros((len(frames), 2)) if phases is None else phases
            if split == "train":
                self.climatology.add(frames, phases)
            else:
                for compared in zip(data.channels, block.ranges, trained, strict=True):
                    watch.see(*compared)
            rows = {
                "": frames,
                "_forcing": values.read_forcing(new, block.masked),
                "_dates": phases,
            }
            yield rows | (
                {} if block.repeated else {"_inputs": values.read_inputs(new, block.masked)}
            )

    def _blocks(self, pieces: Sequence[Piece], *, is_whole: bool) -> Iterator[Block]:
        """Those of a whole run overlap by a frame, so that no step from one to the next is lost."""
        data = self.data
        fitting = max(1, VALUES_PER_BLOCK // (math.prod(data.grid) * len(data.channels)))
        for piece in pieces:
            length = fitting if is_whole else len(piece.frames)
            for start in range(0, len(piece.frames) - 1, length):
                own = replace(piece, frames=piece.frames[start : start + length + 1])
                frames = values.read_frames(own, max(0, data.frames_in - start))
                yield Block(own, frames, int(start > 0))
            self._done()

    def _see_mask(self, block: Block) -> None:
        piece, missing = block.piece, np.isnan(block.frames[0])
        self.always_masked &= missing
        self.ever_masked |= missing
        if self.data.gap is None and not self.data.whole_frames:
            return  # each run is one piece
        packed, frame = np.packbits(missing), piece.frames[0]
        key = (id(piece.source), piece.trajectory)
        first_frame, first = self._first_masks.setdefault(key, (frame, packed))
        if not np.array_equal(first, packed):
            both = np.stack(
                [np.unpackbits(first, count=missing.size).reshape(missing.shape) > 0, missing]
            )
            step = frame - first_frame
            values.require_fixed_mask(
                replace(piece, frames=range(first_frame, frame + step, step)), both
            )
