"""Units as files spell them, and the few conversions that compare steps in time and in space."""

import re

DAY = 86_400.0
YEAR = 365.2425 * DAY

_SECONDS = {
    "ns nanosecond": 1e-9,
    "us µs microsecond": 1e-6,
    "ms msec millisecond": 1e-3,
    "s sec second": 1.0,
    "min minute": 60.0,
    "h hr hour": 3600.0,
    "d day": DAY,
    "month": YEAR / 12,
    "yr year": YEAR,
}
_METRES = {
    "um µm micron": 1e-6,
    "mm millimeter millimetre": 1e-3,
    "cm centimeter centimetre": 1e-2,
    "m meter metre": 1.0,
    "km kilometer kilometre": 1e3,
}
_OTHERS = {
    "k kelvin degk degreek degrees_k": "kelvin",
    "°c degc deg_c celsius degree_c degrees_c degree_celsius degrees_celsius": "celsius",
    "pa pascal": "pascal",
    "deg degree degree_east degrees_east degree_e degrees_e degreee degreese": "degree",
    "degree_north degrees_north degree_n degrees_n degreen degreesn": "degree",
}
_SIZES = {
    name: (kind, size)
    for kind, table in (("second", _SECONDS), ("metre", _METRES))
    for names, size in table.items()
    for name in names.split()
} | {name: (kind, 1.0) for names, kind in _OTHERS.items() for name in names.split()}
_NONE = ("", "1", "-", "none", "unknown", "dimensionless", "nondimensional")


def factor(units: str, to: str) -> float | None:
    """What turns `units` into `to`: 1 where either is unknown, and None if nothing is known to."""
    if units.strip().lower() in _NONE or to.strip().lower() in _NONE:
        return 1.0
    (kind, size), (other_kind, other_size) = _size(units), _size(to)
    return size / other_size if kind == other_kind else None


def quantity(value: float, units: str) -> str:
    """For messages, as in "1 month" and "0.01"."""
    is_one_of = value == 1 and units.endswith("s") and len(units) > 3
    return f"{value:.6g} {units[:-1] if is_one_of else units}".strip()


def _size(units: str) -> tuple[str, float]:
    name = units.strip().lower()
    # So that m/s, m s-1 and m s**-1 are one spelling.
    compound = re.sub(r"/\s*([a-z]+)[*^]*(\d?)", lambda m: f"{m[1]}-{m[2] or 1}", name)
    otherwise = (re.sub(r"[\s*^.]", "", compound), 1.0)
    return _SIZES.get(name) or _SIZES.get(name.removesuffix("s")) or otherwise
