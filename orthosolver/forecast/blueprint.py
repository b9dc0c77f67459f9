"""All that it takes to rebuild a model, but for its weights."""

from dataclasses import dataclass, replace
from typing import Any

from orthosolver.config.schema import Framing, Portion, Step, Symmetry
from orthosolver.description.dataset import Description
from orthosolver.forecast.activity import Activity
from orthosolver.forecast.conservation import Invariant
from orthosolver.forecast.floor import FloorShape, with_cycles
from orthosolver.layers.patches import patch_shape
from orthosolver.support.errors import SettingError


@dataclass(frozen=True)
class Blueprint:
    architecture: str
    framing: Framing
    settings: dict[str, Any]  # the keywords of the network's class
    data: Description
    own_class: str | None = None  # the name of a user's class, for messages: it is never imported
    padded: bool = False  # to whole patches; the earliest formats took smaller patches instead
    floor: FloorShape | None = None
    invariants: tuple[Invariant, ...] = ()
    damping: Portion = 0  # of the last frame's fine detail, before the increment is added to it
    extra_damping: Portion = 0  # beyond what the network was trained to undo
    activity: Activity | None = None
    symmetries: tuple[Symmetry, ...] = ()  # that it was trained with, and takes its views from
    velocity: tuple[str, ...] = ()  # channels that they turn, beside the data's own vectors
    knees: tuple[Step, ...] = ()  # of the logarithms, unless their channels have to stay above 0
    # The change into a first frame, as a share of the change that follows a state at rest. None
    # if a forecast needs all the frames that the network reads.
    first_change: float | None = None
    # In the compact form: the share of their range in training by which the numbers may leave it.
    confined: Portion | None = None

    def __post_init__(self) -> None:
        named = {name for each in self.invariants for term in each.terms for name in term.channels}
        if not named <= set(self.data.channels):
            raise SettingError("invariants", "one names a channel that the data lacks")
        if self.activity and len(self.activity.sizes) != len(self.data.channels):
            raise SettingError("activity", "needs a size for each channel")
        if len(self.knees) not in (0, len(self.framing.log_channels)):
            raise SettingError("knees", "needs one for each channel in log_channels")

    def with_patches_kept(self) -> "Blueprint":
        """For a new model."""
        grid, longest = self.data.grid, self.framing.patch
        return replace(
            self, padded=patch_shape(grid, longest, padded=True) != patch_shape(grid, longest)
        )

    def on_floor(self, floor: FloorShape) -> "Blueprint":
        """A floor that follows the seasons needs the date as an input."""
        data = with_cycles(self.data) if floor.on_anomalies else self.data
        return replace(self, floor=floor, data=data, damping=0)
