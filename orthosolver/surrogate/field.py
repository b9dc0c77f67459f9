"""The field form: a network between fields, inside a chain of transforms."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from orthosolver.models.modes import ModalNetwork, Modes
from orthosolver.models.registry import NetworkClass, build_network, shipped_class
from orthosolver.nn.geometry import Grid, Tile
from orthosolver.nn.mesh import feature_count
from orthosolver.nn.modules import sharing
from orthosolver.nn.patches import to_patches
from orthosolver.nn.pod import ClosedForm
from orthosolver.nn.tiles import in_tiles
from orthosolver.surrogate.base import Decomposed, State, Surrogate
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.inputs import Inputs, checked_inputs, stack_inputs
from orthosolver.transforms.conservation import Conservation
from orthosolver.transforms.features import Conditioning, Headroom, Mask, Patches
from orthosolver.transforms.increment import Damping, Increment
from orthosolver.transforms.reference import ReferenceForecast
from orthosolver.transforms.step import Step, Transform
from orthosolver.transforms.symmetry import Averaging, group_actions, vectors_of
from orthosolver.utils.devices import Fused
from orthosolver.utils.shapes import Field, Frames


class FieldSurrogate(Surrogate):
    """Its state is the frames that the network reads."""

    def __init__(self, config: ModelConfig, network_class: NetworkClass | None = None) -> None:
        super().__init__(config)
        self.network_class, self.is_compiled = network_class, False
        data, frames, points = config.data, config.encoding.frames_read, math.prod(self.patch)
        channels = len(data.channels)
        at_a_point = frames * channels + conditioning_of(config).channels + bool(data.mask)
        coarse = tuple(-(-n // side) for n, side in zip(data.grid, self.patch, strict=True))
        self.network = build_network(
            network_class or shipped_class(config.architecture),
            at_a_point * points + (channels + 1) * bool(config.amplitude),
            channels * points,
            data.periodic,
            vars(config.encoding) | config.settings | {"grid": coarse, "mesh": self.mesh},
        )
        if self.mesh is not None:
            self.mesh.add_learned()
            self.mesh.requires_grad_(not isinstance(self.network, ClosedForm))
        self.reference = (
            ReferenceForecast(config.reference, data, frames) if config.reference else None
        )
        self.configure()

    def configure(self, **changes: Any) -> None:
        super().configure(**changes)
        config, scaling = self.config, self.scaling
        is_increment = config.encoding.predicts == "increment"
        if self.reference:
            damping = Damping(self.patch, after=config.extra_damping)
        else:
            share = config.damping and config.damping + config.extra_damping
            damping = Damping(self.patch, before=share, amplitude=config.amplitude)
        chain: list[Transform | None] = [
            config.amplitude,
            damping,
            self.reference,
            Increment(scaling, is_increment) if is_increment or self.reference else None,
            Headroom(config.encoding.headroom) if config.encoding.headroom > 1 else None,
            conditioning_of(config),
            Mask() if config.data.mask else None,
            Patches(self.patch),
        ]
        self.transforms = [each for each in chain if each is not None]
        # Where nothing damps a ripple from patch to patch, only all the shifts keep it away.
        is_undamped = is_increment and not (config.damping or config.reference)
        actions = group_actions(config.symmetries, self.patch, self.grid, every_shift=is_undamped)
        self.averaging = Averaging(actions, scaling, vectors_of(config.data, config.velocity))
        self.conservation = Conservation(config.invariants, scaling, config.data.channels)

    def encode(
        self, recent: Frames, conditions: Field | None = None, tile: Tile | None = None
    ) -> Step:
        """The way in. The network reads the one field in the result's `features`."""
        recent = recent[:, -self.config.encoding.frames_read :]
        grid, frames = tile or self.grid.under(recent), recent.unbind(1)
        step = Step(grid, recent, conditions, frames, frames[-1], self.unit / self.scaling.std)
        for transform in self.transforms:
            step = transform.encode(step)
        return step

    def decode(self, output: Field, step: Step) -> Field:
        """The way out: the frame that the network's `output` stands for, before conservation."""
        for transform in reversed(self.transforms):
            output = transform.decode(output, step)
        return output

    def predict(
        self,
        recent: Frames,
        conditions: Field | None,
        outputs: Callable[[Field], Sequence[Field]] | None = None,
    ) -> list[Field]:
        """The next frame, for the network's output or for each of other `outputs` of the features.
        It is a mean over the group actions, and keeps the invariants."""

        def plain(recent: Frames, conditions: Field | None) -> list[Field]:
            step = self.encode(recent, conditions)
            found = outputs(*step.features) if outputs else [self._output(*step.features)]
            return [self.decode(each, step) for each in found]

        grid = self.grid.under(recent)
        frames = self.averaging.around(plain, recent, conditions)
        return [self.conservation.restored(each, recent[:, -1], grid) for each in frames]

    def _output(self, features: Field) -> Field:
        return in_tiles(self.network, features, self.reach, self.grid.periodic)

    def frame(self, state: State) -> Field:
        return self.to_physical(state.values[:, -1])

    def _conditions(self, state: State) -> Field | None:
        return stack_inputs(state.inputs, self.config.data, state.origin, state.time)

    def _advance(self, state: State) -> Frames:
        predict = _compiled if self.is_compiled else _next_frame
        frame = predict(self, state.values, state.conditions)
        return torch.cat([state.values[:, 1:], frame[:, None]], dim=1)

    @property
    def unit(self) -> Float[Tensor, " channel"]:
        """The usual size of what the network has to predict."""
        return self.reference.miss if self.reference else self.scaling.change

    @property
    def reach(self) -> int | None:
        """How many patches away the network reads. None if it may read the whole field."""
        return None if self.config.own_class else getattr(self.network, "reach", None)

    @property
    def reference_name(self) -> str | None:
        return str(self.reference.shape) if self.reference and not self.reference.gain else None

    @property
    def patches_per_step(self) -> int:
        return super().patches_per_step * len(self.averaging.actions)

    def output_for(self, frame: Field, step: Step) -> Field:
        """What `decode` would turn into this frame. A patch that is wholly masked is NaN."""
        if any(isinstance(each, Increment) for each in self.transforms):
            frame = (frame - step.base) / step.scale
        frame = frame / self.config.encoding.headroom
        if (live := self.live_patches(step.recent)) is None:
            return to_patches(frame, self.patch, step.grid)
        filled = frame.masked_fill(frame.isnan(), 0)
        return to_patches(filled, self.patch, step.grid).where(live, torch.nan)

    def live_patches(self, frames: Frames) -> Bool[Tensor, "batch *patches 1"] | None:
        """Those with any point that is not masked. None for a model without a mask."""
        if not self.config.data.mask:
            return None
        live = (~frames[:, -1].isnan()).to(self.scaling.std)
        return (to_patches(live, self.patch, self.grid) > 0.5).any(-1, keepdim=True)

    def patch_weights(self, frames: Frames, grid: Grid) -> Float[Tensor, "batch *patches 1"] | None:
        """The root of how much each counts: 0 where it is masked, and else by its cells' sizes."""
        live = self.live_patches(frames)
        if self.roots is None:
            return None if live is None else live.to(self.scaling.std)
        sizes = to_patches(grid.cut(self.roots[None] ** 2)[:, 0], self.patch, grid)
        roots = sizes.mean(dim=-1, keepdim=True).clamp_min(0).sqrt()
        return roots.expand(len(frames), *roots.shape[1:]) if live is None else roots * live

    @property
    def mode_count(self) -> int:
        return self.network.mode_count if isinstance(self.network, ModalNetwork) else 0

    @property
    def modal_network(self) -> ModalNetwork:
        assert isinstance(self.network, ModalNetwork)
        return self.network

    def first(self, count: int) -> Self:
        return sharing(self, network=self.modal_network.first(count))

    def decompose(self, history: Frames, inputs: Inputs | None = None) -> Decomposed:
        return self.with_modes(history, inputs)[0]

    def with_modes(self, history: Frames, inputs: Inputs | None) -> tuple[Decomposed, Modes]:
        """`decompose`, and the modes as the network has them."""
        recent, network = self.recent(history), self.modal_network
        state = self.start(recent, checked_inputs(inputs or {}, self.config.data, recent))
        recent, conditions = state.values, self._conditions(state)
        modes = network.decompose(*self.encode(recent, conditions).features)

        def by_count(features: Field) -> list[Field]:
            is_plain = len(self.averaging.actions) == 1
            return network.predict_by_count(modes if is_plain else network.decompose(features))

        frames = self.to_physical(torch.stack(self.predict(recent, conditions, by_count), dim=1))
        coefficients = torch.stack(modes.coefficients, dim=1).squeeze(-1)
        bases = torch.stack(modes.bases, dim=1)
        return Decomposed(bases, coefficients, frames.diff(dim=1), frames[:, 0]), modes


def conditioning_of(config: ModelConfig) -> Conditioning:
    """A coordinate along a periodic axis would break shift equivariance."""
    if dimensions := len(config.data.mesh_axes):
        return Conditioning(tuple(range(feature_count(dimensions))), config.data.inputs)
    takes_all, periodic = config.encoding.coordinates == "all", config.data.periodic
    axes = (axis for axis, is_periodic in enumerate(periodic) if takes_all or not is_periodic)
    return Conditioning(tuple(axes), config.data.inputs)


def _next_frame(model: FieldSurrogate, recent: Frames, conditions: Field | None) -> Field:
    return model.predict(recent, conditions)[0]


_FUSED, _GRAPHED = Fused(_next_frame), Fused(_next_frame, graphs=True)


def _compiled(model: FieldSurrogate, recent: Frames, conditions: Field | None) -> Field:
    # One layout, or the first frame and the later ones would each be compiled.
    recent = recent.clone(memory_format=torch.contiguous_format)
    if recent.is_cuda and not torch.is_grad_enabled():
        return _GRAPHED(model, recent, conditions).clone()
    return _FUSED(model, recent, conditions)
