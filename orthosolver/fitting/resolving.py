"""Fill in what a user leaves open, from the model's class and from the data."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from orthosolver.config import schema
from orthosolver.config.architectures import COMPACT
from orthosolver.config.by_dataset import AUTO, without_auto
from orthosolver.config.parse import parse
from orthosolver.fitting.traits import Traits
from orthosolver.forecast.activity import Activity
from orthosolver.forecast.blueprint import Blueprint
from orthosolver.forecast.conservation import Invariant
from orthosolver.forecast.networks import NetworkClass, checked_settings, shipped_class
from orthosolver.forecast.weights import as_heavy_as
from orthosolver.layers.patches import patch_shape
from orthosolver.support.errors import SettingError, within
from orthosolver.training.request import Request
from orthosolver.training.symmetry import warn_of_unknown_vectors

LONGEST_PATCHES = (16, 4, 2)  # in 1D, 2D and 3D
FEWEST_PATCHES, MOST_PATCHES = (16, 8, 16), 4096  # along the longest axis, and in all
PATCHES_PER_BATCH, LARGEST_BATCH = 1024, 16
REACH_PER_TRAVEL = 3
COMPACT_PATCHES, COMPACT_BATCH = (32, 12, 6), 16  # along the longest axis, by dimension
LAYERS = 4  # that the dilations are spread over
MOST_DAMPING = 0.5
MOST_TO_RESTORE = 0.25  # of the change per frame, since the network has to undo the damping
NOT_FOR_CODES = {"conserve": False, "damping": 0, "scale_by_activity": False}  # they act on frames
OPEN_TO_EVIDENCE = ("frames_read", "coordinates", "symmetries")
_RECIPE_KEYS = {each.name for each in fields(schema.Train)}


@dataclass(frozen=True)
class Wishes:
    """A request in which values may be `auto`."""

    architecture: str
    kind: NetworkClass | None  # a user's class
    framing: dict[str, Any]
    settings: dict[str, Any]
    recipe: dict[str, Any]
    objective: schema.Objective
    dropped: tuple[str, ...] = ()
    seed: int = 0
    device: schema.Device = "auto"
    start: Blueprint | None = None  # of a model to go on from, on this data
    weights_as_at: int | None = None  # another K, whose count of weights sets the width

    def changed(self, change: Mapping[str, Any]) -> "Wishes":
        framing = {key: value for key, value in change.items() if key in schema.FRAMING}
        recipe = {key: value for key, value in change.items() if key in _RECIPE_KEYS}
        settings = {key: value for key, value in change.items() if key not in framing | recipe}
        return replace(
            self,
            framing=self.framing | framing,
            settings=self.settings | settings,
            recipe=self.recipe | recipe,
        )


def resolve(wishes: Wishes, traits: Traits) -> Request:
    """With a first guess for all that is `auto`."""
    kind = wishes.kind or shipped_class(wishes.architecture)
    if wishes.architecture == COMPACT and not wishes.kind:
        wishes = _for_the_compact_form(wishes, traits)
    blueprint = wishes.start or _blueprint(wishes, kind, traits)
    activity = _activity(wishes, blueprint, traits)
    with within("train"):
        recipe = _recipe(wishes, blueprint, kind, traits, activity)
        invariants = _invariants(recipe, traits)
    blueprint = replace(blueprint, invariants=invariants, damping=recipe.damping, activity=activity)
    if wishes.weights_as_at and "width" in blueprint.settings:
        blueprint = as_heavy_as(blueprint, K=wishes.weights_as_at)
    left_open = wishes.recipe | ({} if wishes.start else wishes.framing)
    guessed = tuple(key for key in OPEN_TO_EVIDENCE if left_open.get(key) == AUTO)
    request = Request(blueprint, recipe, wishes.seed, wishes.device, guessed=guessed)
    if not hasattr(kind, "objective"):
        return request
    return replace(request, objective=wishes.objective, dropped=tuple(sorted(set(wishes.dropped))))


def dilations_for(travel: float, patch: int) -> tuple[int, ...]:
    """Widest first, so that the later layers can mend what the earlier ones step over."""
    spacings = [1] * LAYERS
    while patch * sum(spacings) < REACH_PER_TRAVEL * travel and spacings[0] < 64:
        spacings = [max(2, 2 * spacings[0]), *spacings[:-2], 1]
    return tuple(spacings)


def _for_the_compact_form(wishes: Wishes, traits: Traits) -> Wishes:
    """Where a shifted frame is as likely as the frame itself, the local network learns from each
    place at once, and one that sees the whole frame would have to learn each place anew."""
    grid = traits.data.grid
    shifts = any(traits.data.periodic) and traits.is_alike_everywhere and traits.is_alike_shifted
    side = min(max(1, max(grid) // COMPACT_PATCHES[len(grid) - 1]), 64)
    framing = {"patch": side, "log_channels": (), "coordinates": "nonperiodic"}
    framing |= {"frames_read": 1} if wishes.settings.get("leap", 1) != 1 else {}
    recipe = {"batch_size": COMPACT_BATCH, "symmetries": ("shift",) * shifts, "floor": "none"}
    settings = {"depth": 0, "local_depth": 4} if shifts else {"local_depth": 2 * (len(grid) == 1)}
    return replace(
        wishes,
        framing=wishes.framing | framing | without_auto(wishes.framing),
        settings=settings | without_auto(wishes.settings),
        recipe=wishes.recipe | recipe | without_auto(wishes.recipe) | NOT_FOR_CODES,
    )


def _blueprint(wishes: Wishes, kind: NetworkClass, traits: Traits) -> Blueprint:
    data = traits.data
    by_dimension = getattr(kind, "by_dimension", {})
    preferred = {key: values[len(data.grid) - 1] for key, values in by_dimension.items()}
    section, chosen = f"networks.{wishes.architecture}", _framing(wishes.framing, preferred, traits)
    with within(section):
        framing = parse(schema.Framing, chosen)
        if framing.frames_read > data.frames_in:
            raise SettingError("frames_read", f"is more than data.frames_in ({data.frames_in})")
    settings = {key: value for key, value in preferred.items() if key not in schema.FRAMING}
    if wishes.settings.get("dilations") == AUTO:
        settings["dilations"] = dilations_for(traits.travel, framing.patch)
    is_own = wishes.kind is not None
    # To a user's class, the word may mean something of its own.
    settings |= wishes.settings if is_own else without_auto(wishes.settings)
    with within(section):
        settings = checked_settings(kind, settings, is_own=is_own)
    own_class = kind.__name__ if is_own else None
    soft = () if framing.positive else framing.log_channels
    lows = (data.ranges[n][0] for n in data.channel_indices(soft, f"{section}.log_channels"))
    blueprint = Blueprint(wishes.architecture, framing, settings, data, own_class, knees=(*lows,))
    return blueprint.with_patches_kept()


def _framing(given: dict[str, Any], preferred: dict[str, Any], traits: Traits) -> dict[str, Any]:
    chosen = dict(given)
    rules: dict[str, Callable[[], object]] = {
        "predicts": lambda: "increment",
        "log_channels": lambda: traits.logarithmic,
        "positive": lambda: given.get("log_channels") != AUTO or not chosen["log_channels"],
        "frames_read": lambda: 1,
        "coordinates": lambda: "all" if _needs_place(traits) else "nonperiodic",
        "patch": lambda: _patch(traits),
    }
    for key, rule in rules.items():
        if chosen.get(key) == AUTO:
            chosen[key] = preferred[key] if key in preferred else rule()
    return chosen


def _needs_place(traits: Traits) -> bool:
    return any(traits.data.periodic) and not traits.is_alike_everywhere


def _patch(traits: Traits) -> int:
    grid = traits.data.grid
    longest = min(LONGEST_PATCHES[len(grid) - 1], max(grid) / FEWEST_PATCHES[len(grid) - 1])
    affordable = min(
        LONGEST_PATCHES[len(grid) - 1], (math.prod(grid) / MOST_PATCHES) ** (1 / len(grid))
    )
    side = max(1, affordable, min(longest, traits.detail))
    return int(2 ** round(math.log2(side)))


def _recipe(
    wishes: Wishes,
    blueprint: Blueprint,
    kind: NetworkClass,
    traits: Traits,
    activity: Activity | None,
) -> schema.Train:
    chosen = dict(wishes.recipe)
    is_floor = hasattr(kind, "fit_closed_form")
    if chosen["batch_size"] == AUTO:
        # From the data alone, so that models that are compared see as many frames.
        patches = math.prod(math.ceil(points / _patch(traits)) for points in traits.data.grid)
        size, shares = min(LARGEST_BATCH, PATCHES_PER_BATCH / patches), chosen.get("processes", 1)
        chosen["batch_size"] = shares * max(1, round(size / shares))
    if chosen.get("symmetries") == AUTO:
        has_map = blueprint.floor is not None and blueprint.floor.on_anomalies
        is_free = not (is_floor or has_map or chosen.get("floor") in ("climatology", "damped"))
        shifts = is_free and any(traits.data.periodic) and traits.is_alike_everywhere
        turns, velocity = traits.turns if shifts and not chosen.get("velocity") else ((), ())
        chosen["symmetries"] = ("shift",) * shifts + turns
        chosen |= {"velocity": velocity} if velocity else {}
    if is_floor and chosen.get("floor") == AUTO:
        chosen["floor"] = "none"
    if chosen.get("damping") == AUTO:
        chosen["damping"] = blueprint.damping if wishes.start else _damping(blueprint, traits)
    if chosen.get("scale_by_activity") == AUTO:
        chosen["scale_by_activity"] = activity is not None
    recipe = parse(schema.Train, chosen)
    if wishes.recipe.get("symmetries") != AUTO:
        warn_of_unknown_vectors(recipe, traits.data)
    for key in ("damping", "scale_by_activity"):
        if getattr(recipe, key) and not _carries_frames(blueprint):
            raise SettingError(key, "needs `predicts: increment`, and data without a mask")
    if recipe.scale_by_activity != (has_one := activity is not None):
        cause = "the change per frame follows no channel's fluctuations"
        if wishes.start:
            cause = f"is {has_one} in start_from, and cannot change"
        raise SettingError("scale_by_activity", cause)
    return recipe


def _invariants(recipe: schema.Train, traits: Traits) -> tuple[Invariant, ...]:
    data = traits.data
    if isinstance(recipe.conserve, bool):
        return traits.invariants if recipe.conserve else ()
    if data.mask:
        raise SettingError("conserve", "can name channels only in data without a mask")
    return tuple(
        Invariant(data.channels[n]) for n in data.channel_indices(recipe.conserve, "conserve")
    )


def _carries_frames(blueprint: Blueprint) -> bool:
    return blueprint.framing.predicts == "increment" and not blueprint.data.mask


def _has_our_stencil(blueprint: Blueprint) -> bool:
    has_taps = not blueprint.own_class and bool(blueprint.settings.get("local_taps"))
    return has_taps and _carries_frames(blueprint)


def _activity(wishes: Wishes, blueprint: Blueprint, traits: Traits) -> Activity | None:
    if wishes.start:
        return blueprint.activity
    wish = wishes.recipe.get("scale_by_activity")
    if not wish or not (_has_our_stencil if wish == AUTO else _carries_frames)(blueprint):
        return None
    found, is_worth_it = traits.activity(blueprint.framing.log_channels)
    return found if is_worth_it or wish != AUTO else None


def _damping(blueprint: Blueprint, traits: Traits) -> float:
    """None for a network without our stencil, which might not be able to restore the detail."""
    if not _has_our_stencil(blueprint):
        return 0
    patch = patch_shape(traits.data.grid, blueprint.framing.patch, padded=blueprint.padded)
    return float(
        f"{MOST_TO_RESTORE / max(traits.fine_share(patch), MOST_TO_RESTORE / MOST_DAMPING):.1g}"
    )
