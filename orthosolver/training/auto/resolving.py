"""Fill in what a user leaves open, from the model's class and from the data."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

from orthosolver.config import schema
from orthosolver.config.architectures import COMPACT, SHIPPED
from orthosolver.config.parsing import parse
from orthosolver.config.schema import AUTO, without_auto
from orthosolver.models.modes import ModalNetwork
from orthosolver.models.registry import (
    NetworkClass,
    checked_settings,
    settings_of,
    shipped_class,
    takes_a_mesh,
)
from orthosolver.nn.patches import patch_shape
from orthosolver.nn.pod import ClosedForm
from orthosolver.surrogate.config import ModelConfig
from orthosolver.training.auto.diagnostics import Diagnostics
from orthosolver.training.config import RunConfig, as_heavy_as
from orthosolver.training.tiles import usual_side
from orthosolver.transforms.amplitude import Amplitude
from orthosolver.transforms.conservation import Invariant
from orthosolver.transforms.symmetry import warn_of_unknown_vectors
from orthosolver.utils.errors import OrthoSolverError, SettingError, within

LEARNING_RATE, MESH_RATE, FINE_TUNING_RATE = 0.006, 0.015, 0.002
NOISE, NOISY_SHARE, COMPACT_NOISE = 0.1, 0.25, 0.01
LONGEST_PATCHES = (16, 4, 2)  # in 1D, 2D and 3D
FEWEST_PATCHES, MOST_PATCHES = (16, 8, 16), 4096  # along the longest axis, and in all
PATCHES_PER_BATCH, POINTS_PER_BATCH, LARGEST_BATCH = 1024, 2048, 16  # on a grid, and on a mesh
REACH_PER_TRAVEL = 3
COMPACT_PATCHES, COMPACT_BATCH = (32, 12, 6), 16  # along the longest axis, by dimension
HEADROOMS, USUAL_PEAK = (1, 2, 4, 8), 2.4  # in deviations
LAYERS = 4  # that the dilations are spread over
MOST_DAMPING = 0.5
MOST_TO_RESTORE = 0.25  # of the change per frame, since the network has to undo the damping
ONLY_FOR_FIELDS = {
    "conserve": False,
    "damping": 0,
    "scale_by_activity": False,
    "tile": 0,
    "focus": 0,
}  # they act on frames
ON_A_MESH = {"patch": 1, "symmetries": (), "tile": 0, "fourier_modes": 0, "local_depth": 0}
_SHARED = (*schema.ENCODING, *schema.TRAINING)
OPEN_TO_EVIDENCE = ("frames_read", "coordinates", "symmetries", "dilations", "fourier_modes")


@dataclass(frozen=True)
class RunSettings:
    """A run in which values may still be `auto`."""

    architecture: str
    encoding: dict[str, Any]
    network: dict[str, Any]
    training: dict[str, Any]
    objective: schema.Objective
    network_class: NetworkClass | None = None  # a user's
    dropped: tuple[str, ...] = ()
    seed: int = 0
    device: schema.Device = "auto"
    start: ModelConfig | None = None  # of a model to go on from, on this data
    weights_as_at: int | None = None  # another K, whose count of weights sets the width

    @property
    def is_compact(self) -> bool:
        return self.architecture == COMPACT and not self.network_class

    def changed(self, change: Mapping[str, Any]) -> "RunSettings":
        encoding = {key: value for key, value in change.items() if key in schema.ENCODING}
        training = {key: value for key, value in change.items() if key in schema.TRAINING}
        settings = {key: value for key, value in change.items() if key not in encoding | training}
        return replace(
            self,
            encoding=self.encoding | encoding,
            network=self.network | settings,
            training=self.training | training,
        )


def resolve(stated: RunSettings, diagnostics: Diagnostics) -> RunConfig:
    """With a first guess for all that is `auto`."""
    network_class = stated.network_class or shipped_class(stated.architecture)
    if diagnostics.data.mesh_axes:
        stated = _for_a_mesh(stated, network_class)
    if stated.is_compact:
        stated = _for_the_compact_form(stated, diagnostics)
    config = stated.start or _config(stated, network_class, diagnostics)
    amplitude = _amplitude(stated, config, diagnostics)
    with within("train"):
        training = _training(stated, config, network_class, diagnostics, amplitude)
        invariants = _invariants(training, diagnostics)
    config = replace(config, invariants=invariants, damping=training.damping, amplitude=amplitude)
    if stated.weights_as_at and "width" in config.settings:
        config = as_heavy_as(config, K=stated.weights_as_at)
    left_open = stated.training | ({} if stated.start else stated.encoding | stated.network)
    if stated.network_class or stated.training["tile"] not in (AUTO, 0):
        for key in ("dilations", "fourier_modes"):  # the user's own, or too wide for the tiles
            left_open.pop(key, None)
    guessed = tuple(key for key in OPEN_TO_EVIDENCE if left_open.get(key) == AUTO)
    run = RunConfig(
        config, training, stated.seed, stated.network_class, stated.device, guessed=guessed
    )
    if not has_modes(network_class):
        return run
    return replace(run, objective=stated.objective, dropped=tuple(sorted(set(stated.dropped))))


def has_modes(network_class: NetworkClass) -> bool:
    """Whether it is trained with the losses on the modes."""
    return isinstance(network_class, type) and issubclass(network_class, ModalNetwork)


def dilations_for(reach: float) -> tuple[int, ...]:
    """For a `reach` in patches. Widest first, so that the later layers can mend what the earlier
    ones step over."""
    spacings = [1] * LAYERS
    while sum(spacings) < reach and spacings[0] < 64:
        spacings = [max(2, 2 * spacings[0]), *spacings[:-2], 1]
    return tuple(spacings)


def _for_a_mesh(stated: RunSettings, network_class: NetworkClass) -> RunSettings:
    """What needs a grid is left out, whatever a profile says of it."""
    if not (stated.network_class or takes_a_mesh(network_class)):
        able = [name for name in SHIPPED if takes_a_mesh(shipped_class(name))]
        raise OrthoSolverError(
            f"{stated.architecture} needs a grid; on a mesh, choose from: {', '.join(able)}"
        )
    taken = {} if stated.network_class else settings_of(network_class)
    return stated.changed({k: v for k, v in ON_A_MESH.items() if k in taken or k in _SHARED})


def _for_the_compact_form(stated: RunSettings, diagnostics: Diagnostics) -> RunSettings:
    """Where a shifted frame is as likely as the frame itself, the local network learns from each
    place at once, and one that sees the whole frame would have to learn each place anew."""
    grid = diagnostics.data.grid
    shifts = (
        any(diagnostics.data.periodic)
        and diagnostics.is_alike_everywhere
        and diagnostics.is_alike_shifted
    )
    side = min(max(1, max(grid) // COMPACT_PATCHES[len(grid) - 1]), 64)
    encoding = {"patch": side, "log_channels": (), "coordinates": "nonperiodic", "headroom": 1}
    encoding |= {"frames_read": 1} if stated.network.get("leap", 1) != 1 else {}
    training = {"batch_size": COMPACT_BATCH, "symmetries": ("shift",) * shifts, "floor": "none"}
    settings = {"depth": 0, "local_depth": 4} if shifts else {"local_depth": 2 * (len(grid) == 1)}
    return replace(
        stated,
        encoding=stated.encoding | encoding | without_auto(stated.encoding),
        network=settings | without_auto(stated.network),
        training=stated.training | training | without_auto(stated.training) | ONLY_FOR_FIELDS,
    )


def _config(
    stated: RunSettings, network_class: NetworkClass, diagnostics: Diagnostics
) -> ModelConfig:
    data = diagnostics.data
    by_dimension = getattr(network_class, "by_dimension", {})
    preferred = {key: values[len(data.grid) - 1] for key, values in by_dimension.items()}
    section, chosen = (
        f"networks.{stated.architecture}",
        _encoding(stated.encoding, preferred, diagnostics),
    )
    with within(section):
        encoding = parse(schema.Encoding, chosen)
        if encoding.frames_read > data.frames_in:
            raise SettingError("frames_read", f"is more than data.frames_in ({data.frames_in})")
    settings = {key: value for key, value in preferred.items() if key not in schema.ENCODING}
    if stated.network.get("dilations") == AUTO:
        settings["dilations"] = dilations_for(
            REACH_PER_TRAVEL * diagnostics.travel / encoding.patch
        )
    is_own = stated.network_class is not None
    # To a user's class, the word may mean something of its own.
    settings |= stated.network if is_own else without_auto(stated.network)
    with within(section):
        settings = checked_settings(network_class, settings, is_own=is_own)
    own_class = network_class.__name__ if is_own else None
    soft = () if encoding.positive else encoding.log_channels
    lows = (data.ranges[n][0] for n in data.channel_indices(soft, f"{section}.log_channels"))
    config = ModelConfig(stated.architecture, encoding, settings, data, own_class, knees=(*lows,))
    return config.with_patches_kept()


def _encoding(
    given: dict[str, Any], preferred: dict[str, Any], diagnostics: Diagnostics
) -> dict[str, Any]:
    chosen = dict(given)
    rules: dict[str, Callable[[], object]] = {
        "predicts": lambda: "increment",
        "log_channels": lambda: diagnostics.logarithmic,
        "positive": lambda: given.get("log_channels") != AUTO or not chosen["log_channels"],
        "frames_read": lambda: 1,
        "coordinates": lambda: "all" if _needs_place(diagnostics) else "nonperiodic",
        "headroom": lambda: _headroom(diagnostics, chosen["log_channels"]),
        "patch": lambda: _patch(diagnostics),
    }
    for key, rule in rules.items():
        if chosen.get(key) == AUTO:
            chosen[key] = preferred[key] if key in preferred else rule()
    return chosen


def _needs_place(diagnostics: Diagnostics) -> bool:
    return any(diagnostics.data.periodic) and not diagnostics.is_alike_everywhere


def _headroom(diagnostics: Diagnostics, logarithmic: Collection[str]) -> int:
    channels = zip(diagnostics.data.channels, diagnostics.peaks, strict=True)
    peak = max((own for name, own in channels if name not in logarithmic), default=0)
    return max(each for each in HEADROOMS if each == 1 or each * USUAL_PEAK <= peak)


def _patch(diagnostics: Diagnostics) -> int:
    if diagnostics.data.mesh_axes:
        return 1
    grid = diagnostics.data.grid
    longest = min(LONGEST_PATCHES[len(grid) - 1], max(grid) / FEWEST_PATCHES[len(grid) - 1])
    affordable = min(
        LONGEST_PATCHES[len(grid) - 1], (math.prod(grid) / MOST_PATCHES) ** (1 / len(grid))
    )
    side = max(1, affordable, min(longest, diagnostics.detail))
    return int(2 ** round(math.log2(side)))


def _training(
    stated: RunSettings,
    config: ModelConfig,
    network_class: NetworkClass,
    diagnostics: Diagnostics,
    amplitude: Amplitude | None,
) -> schema.Train:
    chosen = dict(stated.training)
    has_closed_form = isinstance(network_class, type) and issubclass(network_class, ClosedForm)
    is_on_mesh = diagnostics.data.mesh_axes and not stated.is_compact
    if chosen["lr"] == AUTO:
        usual = MESH_RATE if is_on_mesh else LEARNING_RATE
        chosen["lr"] = FINE_TUNING_RATE if stated.start else usual
    if chosen["noisy_share"] == AUTO:  # a user who states only the noise means every sample
        is_even = stated.is_compact or chosen["input_noise"] != AUTO
        chosen["noisy_share"] = 1 if is_even else NOISY_SHARE
    if chosen["input_noise"] == AUTO:
        chosen["input_noise"] = COMPACT_NOISE if stated.is_compact else NOISE
    if chosen["batch_size"] == AUTO:
        # From the data alone, so that models that are compared see as many frames.
        patches = math.prod(
            math.ceil(points / _patch(diagnostics)) for points in diagnostics.data.grid
        )
        wanted = POINTS_PER_BATCH if is_on_mesh else PATCHES_PER_BATCH
        size, shares = min(LARGEST_BATCH, wanted / patches), chosen["processes"]
        chosen["batch_size"] = shares * max(1, round(size / shares))
    if chosen["symmetries"] == AUTO:
        has_map = config.reference is not None and config.reference.on_anomalies
        is_free = not (has_closed_form or has_map or chosen["floor"] in ("climatology", "damped"))
        shifts = is_free and any(diagnostics.data.periodic) and diagnostics.is_alike_everywhere
        turns, velocity = diagnostics.turns if shifts and not chosen["velocity"] else ((), ())
        chosen["symmetries"] = ("shift",) * shifts + turns
        chosen |= {"velocity": velocity} if velocity else {}
    if has_closed_form and chosen["floor"] == AUTO:
        chosen["floor"] = "none"
    if chosen["damping"] == AUTO:
        chosen["damping"] = config.damping if stated.start else _damping(config, diagnostics)
    if chosen["scale_by_activity"] == AUTO:
        chosen["scale_by_activity"] = amplitude is not None
    if chosen["tile"] == AUTO:
        chosen["tile"] = usual_side(replace(config, amplitude=amplitude))
    if chosen["focus"] == AUTO:
        chosen["focus"] = 1 if chosen["tile"] else 0
    training = parse(schema.Train, chosen)
    if stated.training.get("symmetries") != AUTO:
        warn_of_unknown_vectors(training, diagnostics.data)
    for key in ("damping", "scale_by_activity"):
        if getattr(training, key) and not _carries_frames(config):
            raise SettingError(key, "needs `predicts: increment`, and data without a mask")
    if training.scale_by_activity != (has_one := amplitude is not None):
        cause = "the change per frame follows no channel's fluctuations"
        if stated.start:
            cause = f"is {has_one} in start_from, and cannot change"
        raise SettingError("scale_by_activity", cause)
    return training


def _invariants(training: schema.Train, diagnostics: Diagnostics) -> tuple[Invariant, ...]:
    data = diagnostics.data
    if isinstance(training.conserve, bool):
        return diagnostics.invariants if training.conserve else ()
    if data.mask:
        raise SettingError("conserve", "can name channels only in data without a mask")
    return tuple(
        Invariant(data.channels[n]) for n in data.channel_indices(training.conserve, "conserve")
    )


def _carries_frames(config: ModelConfig) -> bool:
    return config.encoding.predicts == "increment" and not config.data.mask


def _has_our_stencil(config: ModelConfig) -> bool:
    has_kernel = not config.own_class and bool(config.settings.get("local_taps"))
    return has_kernel and _carries_frames(config)


def _amplitude(
    stated: RunSettings, config: ModelConfig, diagnostics: Diagnostics
) -> Amplitude | None:
    if stated.start:
        return config.amplitude
    wanted = stated.training.get("scale_by_activity")
    if not wanted or not (_has_our_stencil if wanted == AUTO else _carries_frames)(config):
        return None
    found, is_worth_it = diagnostics.amplitude(config.encoding.log_channels)
    return found if is_worth_it or wanted != AUTO else None


def _damping(config: ModelConfig, diagnostics: Diagnostics) -> float:
    """None for a network without our stencil, which might not be able to restore the detail."""
    if not _has_our_stencil(config):
        return 0
    patch = patch_shape(diagnostics.data.grid, config.encoding.patch, padded=config.padded)
    share = max(diagnostics.fine_share(patch), MOST_TO_RESTORE / MOST_DAMPING)
    return float(f"{MOST_TO_RESTORE / share:.1g}")
