"""All that it takes to rebuild a model, but for its weights."""

from dataclasses import dataclass, replace

from orthosolver.config.architectures import COMPACT
from orthosolver.config.parsing import Storable
from orthosolver.config.schema import Encoding, Portion, Step, Symmetry
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.nn.patches import patch_shape
from orthosolver.transforms.amplitude import Amplitude
from orthosolver.transforms.conservation import Invariant
from orthosolver.transforms.reference import ReferenceConfig, with_cycles
from orthosolver.utils.errors import SettingError


@dataclass(frozen=True)
class ModelConfig:
    architecture: str
    encoding: Encoding
    settings: dict[str, Storable]  # the keywords of the network's class
    data: Metadata
    own_class: str | None = None  # the name of a user's class, for messages: it is never imported
    padded: bool = False  # to whole patches; the earliest formats took smaller patches instead
    reference: ReferenceConfig | None = None
    invariants: tuple[Invariant, ...] = ()
    damping: Portion = 0  # of the last frame's fine detail, before the increment is added to it
    extra_damping: Portion = 0  # beyond what the network was trained to undo
    amplitude: Amplitude | None = None
    symmetries: tuple[Symmetry, ...] = ()  # that it was trained with, and averages its steps over
    velocity: tuple[str, ...] = ()  # channels that they turn, beside the data's own vectors
    knees: tuple[Step, ...] = ()  # of the logarithms, unless their channels have to stay above 0
    # The change into a first frame, as a share of the change that follows a state at rest. None
    # if a forecast needs all the frames that the network reads.
    first_change: float | None = None
    # In the compact form: the share of their range in training by which the coordinates may leave
    # it.
    confined: Portion | None = None
    # The variance that a step adds, as a share of the data's, when a history with gaps or noise is
    # filtered. None if the model takes no part in that.
    own_error: Portion | None = None

    def __post_init__(self) -> None:
        named = {name for each in self.invariants for term in each.terms for name in term.channels}
        if not named <= set(self.data.channels):
            raise SettingError("invariants", "one names a channel that the data lacks")
        if self.amplitude and len(self.amplitude.sizes) != len(self.data.channels):
            raise SettingError("amplitude", "needs a size for each channel")
        if len(self.knees) not in (0, len(self.encoding.log_channels)):
            raise SettingError("knees", "needs one for each channel in log_channels")

    @property
    def is_compact(self) -> bool:
        return self.architecture == COMPACT and not self.own_class

    @property
    def fewest_frames(self) -> int:
        """That a forecast can start from."""
        return self.encoding.frames_read if self.first_change is None else 1

    @property
    def tied_by(self) -> str | None:
        """What ties the model to its training grid, if anything does."""
        if self.data.mesh_axes:
            return "a mesh"
        if self.reference and self.reference.on_anomalies:
            return "a climatology"
        return "POD modes" if "rank" in self.settings else None

    def with_patches_kept(self) -> "ModelConfig":
        """The config of a new model, which pads an axis where it would need much smaller
        patches."""
        grid, longest = self.data.grid, self.encoding.patch
        return replace(
            self, padded=patch_shape(grid, longest, padded=True) != patch_shape(grid, longest)
        )

    def on_reference(self, reference: ReferenceConfig) -> "ModelConfig":
        """A reference that follows the seasons needs the date as an input."""
        data = with_cycles(self.data) if reference.on_anomalies else self.data
        return replace(self, reference=reference, data=data, damping=0)
