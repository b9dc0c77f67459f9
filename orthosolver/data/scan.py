"""The two passes over a dataset's segments: one to measure it, and one to store it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Bool, Float

from orthosolver.data import values
from orthosolver.data.fingerprints import Prints, prints_of, remembered
from orthosolver.data.io import Segment, Trajectory
from orthosolver.data.metadata.climatology import ClimatologyFit
from orthosolver.data.metadata.dataset import Input, Metadata
from orthosolver.data.metadata.statistics import Range, RangeWatch, measure, needs_doubles
from orthosolver.utils.errors import OrthoSolverError

VALUES_PER_BLOCK = 2**23  # of a whole run, which may be of any length

# Beyond this ratio between its extremes, most values of a parameter would crowd at the low end.
WIDEST_LINEAR_RANGE = 10


@dataclass(frozen=True)
class Block:
    segment: Segment
    frames: Trajectory
    repeated: int  # 1 if it starts with the last frame of the block before it, and else 0

    @property
    def masked(self) -> Bool[np.ndarray, "*space"]:
        return np.asarray(np.isnan(self.frames[0]).any(axis=-1))

    @property
    def ranges(self) -> list[Range]:
        channels = np.moveaxis(self.frames, -1, 0)
        return [(np.fmin.reduce(each, None), np.fmax.reduce(each, None)) for each in channels]


class Scan:
    def __init__(self, data: Metadata, done: Callable[[], object]) -> None:
        self.data, self._done = data, done
        self.always_masked: Bool[np.ndarray, "*space channel"] = np.ones(
            (*data.grid, len(data.channels)), bool
        )
        self.ever_masked = ~self.always_masked
        self.climatology = ClimatologyFit(data.seasons, self.always_masked.shape)
        self.trained: Prints | None = None
        self._first_masks: dict[tuple[int, int], tuple[int, np.ndarray]] = {}

    def measure(self, segments: Sequence[Segment]) -> None:
        """Give `data` the scales, the ranges and the inputs of these training segments."""
        data = self.data
        constant, forcing = InputScales(data.constant_inputs), InputScales(data.forcings)
        ranges, prints = [], []

        def trajectories() -> Iterator[Trajectory]:
            for block in self._blocks(segments, is_whole=bool(data.whole_frames)):
                if not block.repeated:
                    constant.add(values.read_inputs(block.segment, block.masked))
                forcing.add(values.read_forcing(block.segment, block.masked))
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
            low=low,
            high=high,
        )

    def rows(self, split: str, segments: Sequence[Segment]) -> Iterator[dict[str, np.ndarray]]:
        """What to store, by the suffix of its file. The masks and the climatology come with it."""
        data, scales = self.data, self.data.statistics
        watch = RangeWatch(f"{data.origin}, {split} split")
        trained = list(zip(data.low, data.high, strict=True))
        for block in self._blocks(segments, is_whole=split == "train" and bool(data.whole_frames)):
            self._see_mask(block)
            new = replace(block.segment, frames=block.segment.frames[block.repeated :])
            frames = (block.frames[block.repeated :] - scales.mean) / scales.std
            phases = values.read_phases(new, data.clock)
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

    def recorded(self, segments: Sequence[Segment]) -> Iterator[dict[str, np.ndarray]]:
        """The frames of `rows`, from segments that may have gaps."""
        scales = self.data.statistics
        for segment in segments:
            for start in range(0, len(segment.frames), self._frames_per_block):
                own = replace(segment, frames=segment.frames[start:][: self._frames_per_block])
                frames = values.read_frames(own, 0, with_gaps=True)
                yield {"_recorded": (frames - scales.mean) / scales.std}

    @property
    def _frames_per_block(self) -> int:
        return max(1, VALUES_PER_BLOCK // self.always_masked.size)

    def _blocks(self, segments: Sequence[Segment], *, is_whole: bool) -> Iterator[Block]:
        """Those of a whole run overlap by a frame, so that no step from one to the next is lost."""
        data = self.data
        for segment in segments:
            length = self._frames_per_block if is_whole else len(segment.frames)
            for start in range(0, len(segment.frames) - 1, length):
                own = replace(segment, frames=segment.frames[start : start + length + 1])
                frames = values.read_frames(own, max(0, data.frames_in - start))
                yield Block(own, frames, int(start > 0))
            self._done()

    def _see_mask(self, block: Block) -> None:
        segment, missing = block.segment, np.isnan(block.frames[0])
        self.always_masked &= missing
        self.ever_masked |= missing
        if self.data.gap is None and not self.data.whole_frames:
            return  # each run is one segment
        packed, frame = np.packbits(missing), segment.frames[0]
        key = (id(segment.source), segment.trajectory)
        first_frame, first = self._first_masks.setdefault(key, (frame, packed))
        if not np.array_equal(first, packed):
            both = np.stack(
                [np.unpackbits(first, count=missing.size).reshape(missing.shape) > 0, missing]
            )
            step = frame - first_frame
            values.require_fixed_mask(
                replace(segment, frames=range(first_frame, frame + step, step)), both
            )


class InputScales:
    """Measures inputs of which only the names and kinds are known yet."""

    def __init__(self, kinds: Sequence[Input]) -> None:
        self._kinds = kinds
        self._moments: list[list[np.ndarray]] = []

    def add(self, values: Float[np.ndarray, "*points input"]) -> None:
        if self._kinds:
            flat = values.reshape(-1, values.shape[-1])
            plain = (np.mean, np.var, np.min, np.max)
            masked = (np.nanmean, np.nanvar, np.nanmin, np.nanmax)
            self._moments.append(
                [of(flat, 0) for of in (masked if np.isnan(flat).any() else plain)]
            )

    def inputs(self) -> tuple[Input, ...]:
        inputs = []
        for kind, (means, variances, lows, highs) in zip(
            self._kinds, np.array(self._moments).T, strict=True
        ):
            low, high = float(lows.min()), float(highs.max())
            is_parameter = kind.is_parameter and not kind.changes
            logarithmic = is_parameter and 0 < WIDEST_LINEAR_RANGE * low < high
            if is_parameter:
                means, variances = np.log(lows) if logarithmic else lows, np.zeros(1)
            varies = np.float32(low) != np.float32(high)
            std = float(np.sqrt(variances.mean() + means.var())) if varies else 0.0
            mean = float(means.mean())
            inputs.append(
                replace(kind, low=low, high=high, logarithmic=logarithmic, mean=mean, std=std)
            )
        return tuple(inputs)
