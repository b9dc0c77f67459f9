"""Bring what earlier releases stored up to today's formats, by the version that each file states.

A version that only added entries needs no step here, since an entry that a file lacks has a default
that switches its feature off.
"""

import re
from collections.abc import Callable, Collection
from typing import Any, TypeAlias, TypeVar

Record: TypeAlias = dict[str, Any]
T = TypeVar("T")

# The patterns of tensors' names up to model 12 and checkpoint 2, and what they are now.
_TENSORS = {
    r"^(mean|std)$": r"scaling.\1",
    r"^step$": "scaling.change",
    r"^floor\.": "reference.",
    r"\bcodec\.": "autoencoder.",
    r"\bsharpener\.": "refiner.",
}
_MODEL_KEYS = {"framing": "encoding", "floor": "reference", "activity": "amplitude"}
_ENCODING = ("frames_read", "predicts", "coordinates", "patch", "log_channels")
# Up to model 6, all networks shared their settings, and had these values where a file gives none.
_SHARED: Record = {"local_taps": 0, "dilations": [1], "stencil": "depthwise", "bounded": "basis"}
_SHARED |= {"solver_width": None, "solver_depth": None}
# What a training did before each of these settings was added.
_BEFORE: Record = {"optimizer": "adamw", "warmup": 0, "error": "relative", "symmetries": []}
_BEFORE |= {"velocity": [], "precision": "float32", "compile": False, "processes": 1}
_BEFORE |= {"floor": "none", "noisy_share": 1, "conserve": False, "damping": 0, "damping_slack": 0}
_BEFORE |= {"targets": "scored", "scale_by_activity": False, "soap_kernels": False, "every": 1}
_BEFORE |= {"tile": 0, "focus": 0}


def prepared_metadata(record: Record, version: int) -> Record:
    return _flattened(record) if version <= 6 else record


def model_config(
    record: Record, version: int, settings_of: Callable[[Record], Collection[str]]
) -> Record:
    """`settings_of` names the settings that the network of a record takes."""
    if version <= 6:
        network, taken = _SHARED | record["network"] | {"K": record.get("K")}, settings_of(record)
        given = {k: v for k, v in network.items() if v is not None or k in _SHARED}
        record = {key: value for key, value in record.items() if key not in ("network", "K")}
        record["framing"] = {key: value for key, value in given.items() if key in _ENCODING}
        record["settings"] = {key: value for key, value in given.items() if key in taken}
    if version <= 12:
        record = _renamed(record, _MODEL_KEYS) | {"data": _flattened(record["data"])}
        if reference := record.get("reference"):
            record["reference"] = _renamed(reference, {"taps": "kernel_size"})
    if version <= 13:  # which read as if the network had made its own data
        origin = record["data"]["origin"].replace(
            "by OrthoSolver", "by a classical numerical solver"
        )
        record = record | {"data": record["data"] | {"origin": origin}}
    return record


def architecture(record: Record, version: int) -> Record:
    """It comes before `model_config`. Up to model 13, the paper's form had the model's own name."""
    is_paper = version <= 13 and record["architecture"] == "orthosolver"
    return (
        record | {"architecture": "paper"} if is_paper and not record.get("own_class") else record
    )


def model_tensors(tensors: dict[str, T], version: int) -> dict[str, T]:
    return _with_new_names(tensors) if version <= 12 else tensors


def checkpoint_state(state: Record, version: int) -> Record:
    if version <= 2:
        parts = state["parts"] | {"model": _with_new_names(state["parts"]["model"])}
        state = state | {"parts": parts, "best_weights": _with_new_names(state["best_weights"])}
    if version <= 3:  # SOAP counted its own steps
        for own in state["parts"].get("soap", {}).get("state", {}).values():
            del own["step"]
    return state


def checkpoint_name(
    model: Record, training: Record, objective: Record | None
) -> list[Record | None]:
    """A run in the words of the first release. A checkpoint's folder is named for their digest, so
    a run finds its checkpoint after any upgrade. A new setting of training goes in `_BEFORE`."""
    model = _renamed(model, {new: old for old, new in _MODEL_KEYS.items()})
    if "own_class" not in model:
        model["architecture"] = first_name(model["architecture"])
    if "floor" in model:
        model["floor"] = _renamed(model["floor"], {"kernel_size": "taps"})
    if "vectors" in model["data"]:
        model["data"] = dict(model["data"])
        model["data"]["meaning"] = {"vectors": model["data"].pop("vectors")}
    unstated = _SHARED | ({} if "own_class" in model else {"ordered": False})
    settings = _without(model.pop("settings"), unstated)
    model |= {"K": settings.pop("K", None), "network": model.pop("framing") | settings}
    return [model, _without(training, _BEFORE), objective and _without(objective, _BEFORE)]


def first_name(architecture: str) -> str:
    """As a checkpoint's name has it."""
    return {"paper": "orthosolver", "orthosolver": "lean"}.get(architecture, architecture)


def _flattened(metadata: Record) -> Record:
    """Axes, units and the like had a section of their own."""
    others = {key: value for key, value in metadata.items() if key != "meaning"}
    return others | dict(metadata.get("meaning", {}))


def _with_new_names(tensors: dict[str, T]) -> dict[str, T]:
    for pattern, name in _TENSORS.items():
        tensors = {re.sub(pattern, name, old): each for old, each in tensors.items()}
    return tensors


def _renamed(record: Record, names: dict[str, str]) -> Record:
    return {names.get(key, key): value for key, value in record.items()}


def _without(record: Record, values: Record) -> Record:
    return {key: each for key, each in record.items() if key not in values or each != values[key]}
