"""How to read a file: what the user states, and what a trained model expects of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from orthosolver.config.schema import Reading


@dataclass(frozen=True)
class Expected:
    """Each is used only where the user states nothing and the file has it."""

    variables: tuple[str, ...] = ()
    channels: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)  # of dimensions, by their names
    mask: str | None = None


@dataclass(frozen=True, kw_only=True)
class Query(Reading):
    expected: Expected

    @classmethod
    def of(cls, reading: Reading | None, expected: Expected | None = None) -> "Query":
        stated = {each.name: getattr(reading or Reading(), each.name) for each in fields(Reading)}
        return cls(**stated, expected=expected or Expected())

    @property
    def not_fields(self) -> tuple[str, ...]:
        """The arrays that are named for another use."""
        masks = (each.removeprefix("not ") for each in (self.mask, self.expected.mask) if each)
        inputs = (*(self.parameters or ()), *(self.static or ()), *self.forcing)
        return (*inputs, *masks, *filter(None, [self.weights]))
