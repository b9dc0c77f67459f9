"""The order of files and of groups."""

import re

NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"


def natural(name: str) -> tuple[list[str | int], str]:
    """A key by which run2 comes before run10."""
    parts = re.split(r"(\d+)", name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name


def by_number(name: str) -> tuple[list[str | float], str]:
    """As `natural`, but t0.25 comes before t0.5, as frames that are named for their time must."""
    parts = re.split(f"({NUMBER})", name)
    return [float(part) if place % 2 else part for place, part in enumerate(parts)], name
