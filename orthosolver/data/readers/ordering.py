"""The order of files and of groups."""

import re
from collections.abc import Sequence

NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"


def in_order(names: Sequence[str], *, decimals: bool = False) -> list[int]:
    """Where the first name is, the second and so on. run2 comes before run10, and with `decimals`
    t0.25 comes before t0.5, as frames that are named for their time must.

    A hyphen is a minus sign after a separator, or where another name has a number without it.
    """
    pieces = [re.split(rf"(-?)({NUMBER if decimals else '[0-9]+'})", name) for name in names]
    unsigned = {(at, own[at - 1]) for own in pieces for at in range(1, len(own), 3) if not own[at]}

    def key(number: int) -> tuple[list[str | float], str]:
        own, parts = pieces[number], list[str | float]()
        for at in range(1, len(own), 3):
            before, hyphen, digits = own[at - 1 : at + 2]
            follows_separator = before.endswith(("_", "=", " ", "/")) or (at == 1 and not before)
            is_minus = hyphen and (follows_separator or (at, before) in unsigned)
            value = float(digits) if decimals else int(digits)
            parts += [before, -value] if is_minus else [before + hyphen, value]
        return [*parts, own[-1]], names[number]

    return sorted(range(len(names)), key=key)


def pattern_of(name: str) -> str:
    """What is left of a name without its numbers."""
    return re.sub(rf"[-+]?{NUMBER}", "#", name)
