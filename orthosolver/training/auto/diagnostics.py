"""Measure in prepared data what suggests a model's settings."""

import math
from functools import cached_property
from pathlib import Path

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.config.schema import Symmetry
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.prepared import read_metadata
from orthosolver.nn.geometry import Grid
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training.auto.invariants import find_invariants, reach_every_end
from orthosolver.training.auto.laws import CLOSE_FIT, LocalLaw, find_turns, left_by_fit
from orthosolver.training.batches import Batch
from orthosolver.training.references import fitted_references
from orthosolver.training.samples import denoised, few_of, noise_in, sample_of, scaled_only
from orthosolver.transforms.amplitude import AT_REST, Amplitude
from orthosolver.transforms.conservation import Invariant
from orthosolver.utils.shapes import Field, Frames

WIDE_RANGE = 4  # from a channel's 5th percentile to its 95th
GROWS_WITH_VALUE = 0.2  # the correlation of the logarithms of a value and of its change
ALSO_SMALL = 1 / 3  # of the relative change of the largest values, in the smallest
ROUNDING = 1e-4  # of the change per frame
OUTLIERS = 2e-4  # of the values
MOST_PLACES = 2**14
PLACE_MATTERS = 0.7  # of the validation error of a fit that is the same everywhere
EARLIER_FRAMES_HELP = 0.9  # of what a linear step leaves of the next frame
NEARLY_LINEAR = 0.02  # of the change per frame, that a linear step leaves
MOST_OF_IT = 0.5  # of the change per frame
HISTORIES, HISTORIES_IN_NOISE = (1, 2, 3), (1, 3, 6)
MOST_SNAPSHOTS, LEADING_MODES, ODD_SHARE, SHIFT_MATTERS = 512, 16, 0.382, 1.5

EXPLAINS = 0.8  # of the spread of the change's logarithm, that a driving channel may leave
FAINT = 0.2  # a fluctuation, in its channel's deviation over all of the data
LARGEST_MISS = 10  # by which the change may exceed its usual ratio to the amplitude
# The drift of a mean in the quieter half of the frames: beside that in the others, and the change.
SETTLES, STAYS = 0.5, 1e-3


class Diagnostics:
    """Each is measured on first use, and on the training and validation splits alone."""

    def __init__(self, prepared: Path) -> None:
        self.prepared = prepared
        self.data: Metadata = read_metadata(prepared)

    @cached_property
    def grid(self) -> Grid:
        return self._plain.grid

    @cached_property
    def _plain(self) -> FieldSurrogate:
        return scaled_only(self.prepared, 1, ())

    @cached_property
    def logarithmic(self) -> tuple[str, ...]:
        """The channels that are positive, span a wide range, and change in proportion to it."""
        data = self.data
        positive = [number for number, low in enumerate(data.low) if low > 0]
        if not positive:
            return ()
        train, held_out = (self._plain.to_physical(each.window) for each in self._samples)
        found = []
        for number in positive:
            before, after = (each[~each.isnan()][::7] for each in train[..., number].unbind(1))
            low, high = (before.kthvalue(1 + int(q * len(before))).values for q in (0.05, 0.95))
            change = (after - before).abs()
            pairs = torch.stack([before, change])[:, change > 0].log()
            is_safe = low > 1e-4 * high and not (held_out[..., number] <= 0).any()
            # A background that is at rest shows nothing of how small values change.
            small, large = (change[own] / before[own] for own in (before <= low, before >= high))
            is_in_proportion = (
                pairs.corrcoef()[0, 1] > GROWS_WITH_VALUE
                and small.mean() > ALSO_SMALL * large.mean()
            )
            if is_safe and high > WIDE_RANGE * low and is_in_proportion:
                found.append(data.channels[number])
        return tuple(found)

    @cached_property
    def peaks(self) -> list[float]:
        """Of each channel, in deviations. A few outliers do not count."""
        values = self._samples[0].window.flatten(0, -2).nan_to_num().abs()
        return values.topk(math.ceil(OUTLIERS * len(values)), dim=0).values[-1].tolist()

    @cached_property
    def detail(self) -> float:
        """The length, in points, over which the change from frame to frame varies."""
        _, change = self._signal
        size = _by_channel(change.square()).sqrt()
        slopes = [_by_channel(each.square()).sqrt() for each in self._differences(change)]
        return _median(size / torch.stack(slopes).amax(dim=0)) if slopes else 1.0

    @cached_property
    def travel(self) -> float:
        """The points that features move in a frame, in the fastest tenth of the frames."""
        frame, change = self._signal
        slopes = (each.abs().flatten(1).nanmean(dim=1) for each in self._differences(frame))
        slope = sum(slopes, torch.tensor(1e-12))
        slope = slope.clamp_min(slope.nanmean())  # or a flat field that grows would seem to race
        return (change.abs().flatten(1).nanmean(dim=1) / slope).nanquantile(0.9).item()

    @cached_property
    def is_alike_everywhere(self) -> bool:
        """Whether a small linear step gains little on validation data from a fit at each point,
        and no steady source shows."""
        if self.data.mask or self._has_a_source():
            return False
        (rows, changes), (held_rows, held_changes) = map(self._local_terms, self._samples)
        gram = torch.einsum("bpi,bpj->pij", rows, rows)
        moments = torch.einsum("bpi,bp->pi", rows, changes)
        ridge = (1e-6 * gram.mean(dim=0).diagonal() + 1e-12).diag()
        channels = len(self.data.channels)

        def pooled(sums: Tensor) -> Tensor:
            by_channel = torch.unflatten(sums, 0, (-1, channels))
            return by_channel.mean(dim=0, keepdim=True).expand_as(by_channel).flatten(0, 1)

        def miss(gram: Tensor, moments: Tensor) -> Tensor:
            left: Tensor = held_changes - (
                held_rows * torch.linalg.solve(gram + ridge, moments)
            ).sum(dim=2)
            return left.square().mean().sqrt()

        return not miss(gram, moments) < PLACE_MATTERS * miss(pooled(gram), pooled(moments))

    @cached_property
    def is_alike_shifted(self) -> bool:
        """Whether the leading POD modes hold shifted frames as well as they hold new ones."""
        train, held_out = (each.window[:MOST_SNAPSHOTS, -1] for each in self._samples)
        axes = [axis for axis, is_periodic in enumerate(self.data.periodic, start=1) if is_periodic]
        shifted = held_out.roll([round(ODD_SHARE * held_out.shape[a]) for a in axes], axes)
        mean = train.mean(dim=0)
        modes = torch.linalg.svd((train - mean).flatten(1), full_matrices=False).Vh[:LEADING_MODES]
        new, moved = ((each - mean).flatten(1) for each in (held_out, shifted))
        missed, missed_moved = ((each - each @ modes.T @ modes).norm() for each in (new, moved))
        return bool(missed_moved < SHIFT_MATTERS * missed + 0.01 * new.norm())

    @cached_property
    def invariants(self) -> tuple[Invariant, ...]:
        """None if there is a mask or a mesh, whose ends are not known, or a forcing, which may act
        in frames that are not sampled."""
        data = self.data
        if data.mask or data.forcings or data.mesh_axes:
            return ()
        if not reach_every_end(self._physical, data.periodic):
            return ()
        lows = zip(data.channels, data.low, strict=False)
        return find_invariants(self._physical, data.channels, [n for n, low in lows if low > 0])

    @cached_property
    def turns(self) -> tuple[tuple[Symmetry, ...], tuple[str, ...]]:
        """Mirror and swap where they hold, and their velocity. A wall or an input might break them
        in a way that a fit over all points would miss."""
        data = self.data
        if data.mask or data.inputs or not all(data.periodic):
            return (), ()
        return find_turns(self._law) if self._law else ((), ())

    def amplitude(self, logarithmic: tuple[str, ...]) -> tuple[Amplitude | None, bool]:
        """Of a model that reads these channels as logarithms, and whether to use it unasked. A wall
        or an input might stir a field that is at rest."""
        model, data = scaled_only(self.prepared, 1, logarithmic), self.data
        frame, later = sample_of(model, self.prepared).window.unbind(1)
        change = (later - frame) * (model.scaling.std / model.scaling.change)
        if (found := find_amplitude(frame, change, self.grid)) is None:
            return None, False
        is_closed = all(data.periodic) and not data.inputs
        return found, is_closed and is_worth_scaling_by(found, frame, change, self.grid)

    def fine_share(self, patch: tuple[int, ...]) -> float:
        """A frame's fine detail over its change, in the channel where that is largest."""
        frame, change = self._signal
        detail = self.grid.fine_detail(frame, patch)
        squares = (_by_channel(each.square()).mean(dim=0) for each in (detail, change))
        return torch.div(*squares).sqrt().nan_to_num().max().item()

    def histories(self, logarithmic: tuple[str, ...]) -> list[int]:
        """The numbers of frames that are worth a trial. Earlier frames help with any smooth motion,
        but a network does better without them where the state is in one frame."""
        data = self.data
        scales = zip(noise_in(self.prepared), data.statistics.step, strict=True)
        noise = max(2**0.5 * deviation / step for deviation, step in scales)
        ladder = HISTORIES_IN_NOISE if noise > MOST_OF_IT else HISTORIES
        every = sorted({min(frames, data.frames_in) for frames in ladder})
        if noise > MOST_OF_IT or self.is_linear(logarithmic):
            return every
        # A steady source is no hidden state, so each place's mean is left out.
        law = self._law
        left = left_by_fit([law.over_frames]) if law else math.nan
        if left < math.hypot(CLOSE_FIT, noise):
            return [1]
        one, more = (self._left_by_references(frames, logarithmic) for frames in (1, every[-1]))
        if left > MOST_OF_IT and (more < MOST_OF_IT * one).all():
            return every[1:]  # a short trial would only show that nothing is learnt yet
        return every if (more < EARLIER_FRAMES_HELP * one).any() else [1]

    def _has_a_source(self) -> bool:
        """A network can learn one by heart from the states of its runs, and a local law cannot. In
        a single series, a pattern that stands still would pass for one."""
        if self.data.gap is not None or not (law := self._law):
            return False
        with_one, without = (left_by_fit([rows]) for rows in (law.over_frames, law.over_places))
        return with_one + ROUNDING < PLACE_MATTERS * without

    def is_linear(self, logarithmic: tuple[str, ...]) -> bool:
        """Then earlier frames only sharpen the linear step. At a wall, they hide its error."""
        left = self._left_by_references(1, logarithmic)
        return all(self.data.periodic) and bool((left < NEARLY_LINEAR).all())

    def _left_by_references(
        self, frames: int, logarithmic: tuple[str, ...]
    ) -> Float[Tensor, " channel"]:
        """The least share of the change per frame."""
        references = fitted_references(self.prepared, frames, logarithmic)
        misses = torch.stack([each.reference.miss for each in references])
        return misses.amin(dim=0) / misses[0]

    @cached_property
    def _samples(self) -> list[Batch]:
        return [sample_of(self._plain, self.prepared, split) for split in ("train", "validation")]

    @cached_property
    def _physical(self) -> Frames:
        """The pairs of frames of both samples."""
        windows, scales = torch.cat([each.window for each in self._samples]), self.data.statistics
        mean, std = torch.tensor([scales.mean, scales.std], dtype=torch.float64)
        return torch.addcmul(mean, windows.double(), std)

    @cached_property
    def _law(self) -> LocalLaw | None:
        return LocalLaw.of(self._physical, self.data)

    @cached_property
    def _signal(self) -> tuple[Field, Field]:
        """The training sample's `_pair` without its noise, which would make any length a point."""
        pairs = zip(noise_in(self.prepared), self.data.statistics.std, strict=True)
        noise = [deviation / std for deviation, std in pairs]
        return self._pair(denoised(few_of(self._samples[0]).window, noise, self.grid))

    def _differences(self, field: Field) -> list[Field]:
        """Along each axis. A mesh has its slopes in all directions, which stand for each."""
        if (mesh := self._plain.mesh) is not None:
            return [(mesh.around(field) - field[:, :, None]).flatten(1, 2)] * mesh.dimensions
        return [field.diff(dim=axis) for axis in range(1, field.ndim - 1) if field.shape[axis] > 1]

    def _pair(self, window: Frames) -> tuple[Field, Field]:
        """A frame and its change, in each channel's usual change."""
        scales = self.data.statistics
        frame, later = (window * (torch.tensor(scales.std) / torch.tensor(scales.step))).unbind(1)
        return frame, later - frame

    def _local_terms(
        self, sample: Batch
    ) -> tuple[Float[Tensor, "batch value term"], Float[Tensor, "batch value"]]:
        """A constant, the value, and its first and second differences along each axis."""
        frame, change = self._pair(sample.window)
        grid, inside = self.grid.shape, torch.ones(self.grid.shape, dtype=torch.bool)
        for axis in (axis for axis, wraps in enumerate(self.grid.periodic) if not wraps):
            inside.index_fill_(axis, torch.tensor([0, grid[axis] - 1]), False)  # special anyway
        free = inside.nonzero()
        places = free[
            torch.randperm(len(free), generator=torch.Generator().manual_seed(0))[:MOST_PLACES]
        ]

        def at(field: Field, offset: Tensor | int = 0) -> Tensor:
            return (
                field.movedim(0, -2)[((places + offset) % torch.tensor(grid)).unbind(1)]
                .transpose(0, 1)
                .flatten(1)
                .double()
            )

        terms = [torch.ones_like(here := at(frame)), here]
        for offset in torch.eye(len(grid), dtype=torch.long):
            before, after = at(frame, -offset), at(frame, offset)
            terms += [after - before, after + before - 2 * here]
        return torch.stack(terms, dim=-1), at(change)


def _by_channel(values: Field) -> Float[Tensor, "batch channel"]:
    return values.flatten(1, -2).nanmean(dim=1)


def _median(values: Tensor) -> float:
    """1 where nothing changes."""
    return values.nanmedian().nan_to_num(1.0, posinf=1e6).item()


def find_amplitude(frame: Field, change: Field, grid: Grid) -> Amplitude | None:
    """From the channels whose fluctuations set the size of the change per frame. `frame` is
    normalized, and `change` is in each channel's usual change."""
    sizes, changes = (
        _sizes(frame - grid.mean(frame), grid),
        _sizes(change, grid).norm(dim=1, keepdim=True),
    )
    drives = (sizes / changes).log().std(dim=0) < EXPLAINS * changes.log().std()
    if not drives.any():
        return None
    usual = (float(f"{size:.4g}") for size in sizes.square().mean(dim=0).sqrt())
    return Amplitude(tuple(usual), tuple(drives.tolist()), damps_at_rest=True)


def is_worth_scaling_by(amplitude: Amplitude, frame: Field, change: Field, grid: Grid) -> bool:
    """Whether a driving channel is too faint beside its means for a network to read well, and the
    data shows that a state at rest stays so: no frame changes much at a small amplitude, and the
    means either stay, or move less in the quiet frames."""
    levels = amplitude.of(frame, grid)
    ratios = _sizes(change / levels, grid).norm(dim=1)
    faintest = min(s for s, drives in zip(amplitude.sizes, amplitude.drives, strict=True) if drives)
    drifts = grid.mean(change).flatten(1)[levels.flatten().argsort()]
    quiet, lively = (each.square().mean(dim=0).sqrt() for each in drifts.tensor_split(2))
    means_settle = ((quiet < SETTLES * lively) | (quiet < STAYS)).all()
    return faintest < FAINT and bool(means_settle & (ratios.max() < LARGEST_MISS * ratios.median()))


def _sizes(field: Field, grid: Grid) -> Float[Tensor, "batch channel"]:
    return torch.sqrt(grid.mean(field.square()).flatten(1) + AT_REST**2)
