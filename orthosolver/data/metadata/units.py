"""Units as files spell them, and the conversions between them."""

import math
import re
from collections import Counter
from typing import NamedTuple

DAY = 86_400.0
YEAR = 365.2425 * DAY

# Each as a multiple of others. These take a prefix, and their case counts.
_SYMBOLS = {
    "m": (1, ""),
    "s": (1, ""),
    "g": (1, ""),
    "K": (1, ""),
    "mol": (1, ""),
    "Hz": (1, "s-1"),
    "N": (1, "kg m s-2"),
    "Pa": (1, "N m-2"),
    "bar": (1e5, "Pa"),
    "J": (1, "N m"),
    "W": (1, "J s-1"),
    "L": (1, "dm3"),
    "l": (1, "dm3"),
}
_PREFIXES = {"": 1, "n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "d": 0.1}
_PREFIXES |= {"h": 1e2, "k": 1e3, "M": 1e6, "G": 1e9}
_LONG_PREFIXES = {"": 1, "nano": 1e-9, "micro": 1e-6, "milli": 1e-3, "centi": 1e-2, "deci": 0.1}
_LONG_PREFIXES |= {"hecto": 1e2, "kilo": 1e3, "mega": 1e6}
_CELSIUS = "c °c degc deg_c degreec celsius degree_c degrees_c degree_celsius degrees_celsius"
_FAHRENHEIT = "°f degf deg_f fahrenheit degree_f degrees_f degree_fahrenheit degrees_fahrenheit"
# In any case, and also as plurals.
_WORDS = {
    word: meaning
    for words, meaning in {
        "s sec second": (1, "s"),
        "msec": (1, "ms"),
        "min minute": (60, "s"),
        "h hr hour": (3600, "s"),
        "d day": (DAY, "s"),
        "month": (YEAR / 12, "s"),
        "yr year": (YEAR, "s"),
        "m meter metre": (1, "m"),
        "micron": (1, "um"),
        "ft foot feet": (0.3048, "m"),
        "inch inche": (0.0254, "m"),
        "kt knot": (1852, "m h-1"),
        "mph": (1609.344, "m h-1"),
        "gram": (1, "g"),
        "liter litre": (1, "L"),
        "pa pascal": (1, "Pa"),
        "bar": (1, "bar"),
        "mb": (1, "mbar"),
        "atm": (101_325, "Pa"),
        "watt": (1, "W"),
        "% percent": (0.01, "1"),
        "ppm": (1e-6, "1"),
        "ppb": (1e-9, "1"),
        f"k kelvin degk deg_k degreek degrees_k degrees_kelvin {_CELSIUS}": (1, "K"),
        _FAHRENHEIT: (5 / 9, "K"),
        "deg degree degree_east degrees_east degree_e degrees_e degreee degreese": (1, "°"),
        "degree_north degrees_north degree_n degrees_n degreen degreesn": (1, "°"),
        "rad radian": (180 / math.pi, "°"),
    }.items()
    for word in words.split()
}
_ZEROS = dict.fromkeys(_CELSIUS.split(), 273.15) | dict.fromkeys(_FAHRENHEIT.split(), 459.67 / 1.8)
_UNKNOWN = ("", "-", "none", "unknown")
_PURE = ("1", "dimensionless", "nondimensional", "fraction")
_TERM = re.compile(r"\s*([/*.·]?)\s*(?:((?:[^\W\d]|[%°])+)(?:\^|\*\*)?([+-]?\d+)?|1(?![\d.e]))")


class Conversion(NamedTuple):
    """A value in the new units is `scale * value + offset`."""

    scale: float = 1.0
    offset: float = 0.0


SAME = Conversion()


def conversion(units: str, to: str) -> Conversion | None:
    """It changes nothing where either is unknown, and is None if nothing is known to do it."""
    units, to = (re.sub(r"(?i)^(deg(?:rees?)?) +", r"\1_", each.strip()) for each in (units, to))
    if units.lower() in _UNKNOWN or to.lower() in _UNKNOWN or units == to:
        return SAME
    (size, kind), (other_size, other_kind) = _parsed(units), _parsed(to)
    if kind != other_kind:
        return SAME if _squeezed(units) == _squeezed(to) else None
    # Only a temperature by itself has a zero. In degC/day, it is a difference.
    offset = (_ZEROS.get(units.lower(), 0) - _ZEROS.get(to.lower(), 0)) / other_size
    return Conversion(1.0 if math.isclose(size, other_size) else size / other_size, offset)


def factor(units: str, to: str) -> float | None:
    """For steps in time and in space, where a pure number may count in any units."""
    if (found := conversion(units, to)) is None:
        return 1.0 if {units.strip().lower(), to.strip().lower()} & {*_PURE} else None
    return None if found.offset else found.scale


def quantity(value: float, units: str) -> str:
    """For messages, as in "1 month" and "0.01"."""
    is_one_of = value == 1 and units.endswith("s") and len(units) > 3
    return f"{value:.6g} {units[:-1] if is_one_of else units}".strip()


def _parsed(units: str) -> tuple[float, dict[str, int]]:
    """The size, and the power of each base. What is not understood is a base of its own."""
    size, powers = 1.0, Counter[str]()
    units = "1" if units.lower() in _PURE else units.replace("²", "2").replace("³", "3")
    if _TERM.sub("", units):
        return size, {units: 1}
    for sign, name, exponent in _TERM.findall(units):
        power = max(-9, min(9, int(exponent or 1))) * (-1 if sign == "/" else 1)
        own, kind = _named(name) if name else (1, {})
        size *= own**power
        powers.update({base: power * each for base, each in kind.items()})
    return size, {base: power for base, power in powers.items() if power}


def _named(name: str) -> tuple[float, dict[str, int]]:
    lower = name.lower()
    for table, prefixes, spelling in (
        (_SYMBOLS, _PREFIXES, name),
        (_WORDS, _LONG_PREFIXES, lower),
        (_SYMBOLS, _PREFIXES, lower),
        (_WORDS, _LONG_PREFIXES, lower.removesuffix("s")),
        (_SYMBOLS, _PREFIXES, lower.removesuffix("s").replace("pa", "Pa")),
    ):
        for prefix, multiple in prefixes.items():
            if spelling.startswith(prefix) and (rest := spelling[len(prefix) :]) in table:
                count, others = table[rest]
                size, kind = _parsed(others) if others else (1, {rest: 1})
                return multiple * count * size, kind
    return 1, {lower: 1}


def _squeezed(units: str) -> str:
    """So that ms-1 passes for m/s."""
    compound = re.sub(r"/\s*([a-z]+)[*^]*(\d?)", lambda m: f"{m[1]}-{m[2] or 1}", units.lower())
    return re.sub(r"[\s*^.]", "", compound)
