"""Short digests of settings and of code, by which runs are told apart."""

import functools
import hashlib
import json
from dataclasses import fields, is_dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from orthosolver.utils.files import md5

PACKAGE = Path(__file__).parent.parent
# Another version of any of these may round differently.
NUMERICAL_LIBRARIES = ("numpy", "scipy", "torch")


def digest(value: object, length: int = 16) -> str:
    text = json.dumps(explicit(value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def explicit(value: Any) -> Any:
    """As JSON takes it. Fields at their default are left out, so that a new one changes nothing."""
    if is_dataclass(value):
        given = (each for each in fields(value) if getattr(value, each.name) != each.default)
        return {each.name: explicit(getattr(value, each.name)) for each in given}
    if isinstance(value, dict):
        return {key: explicit(item) for key, item in value.items()}
    return [explicit(item) for item in value] if isinstance(value, tuple | list) else value


@functools.cache
def code_digest(*packages: str) -> str:
    """The digest of every file in these subpackages. As for DVC, a comment counts too."""
    folders = [PACKAGE / name for name in packages]
    return digest(
        {
            path.relative_to(folder.parent).as_posix(): md5(path)
            for folder in folders
            for path in folder.rglob("*")
            if path.is_file() and "__pycache__" not in path.parts
        }
    )


def library_versions(*others: str) -> dict[str, str]:
    return {name: version(name) for name in (*NUMERICAL_LIBRARIES, *others)}
