"""Let a baseline's section of params.yaml leave out how it reads and predicts frames."""

from typing import Any

from orthosolver.config.schema import FRAMING


def with_framing(content: Any) -> Any:
    """A section without `frames_read` takes OrthoSolver's framing, but for the keys that it sets.

    So does a user's own model that has no section. What is malformed is left to the parser.
    """
    for profile in _part(content, "profiles").values():
        networks = _part(profile, "networks")
        ours = _part(networks, "orthosolver")
        framing = {key: value for key, value in ours.items() if key in FRAMING}
        for name in [*networks, *_part(content, "own_models")] if ours else ():
            section = networks.get(name, {})
            if isinstance(section, dict) and "frames_read" not in section:
                networks[name] = framing | section
    return content


def _part(mapping: Any, key: str) -> dict[Any, Any]:
    part = mapping.get(key) if isinstance(mapping, dict) else None
    return part if isinstance(part, dict) else {}
