"""How to read a file: what the user states, and what a trained model expects of it."""

from dataclasses import dataclass, fields

from orthosolver.config.schema import Reading
from orthosolver.description.dataset import Description


@dataclass(frozen=True, kw_only=True)
class Query(Reading):
    """What the `model` knows is used only where the user states nothing and the file has it."""

    model: Description | None = None
    given: tuple[str, ...] = ()  # the inputs that come beside the source
    is_in_memory: bool = False  # then the usual order of axes may be assumed
    is_one_run: bool = False  # as an item of a list is

    @classmethod
    def of(cls, reading: Reading | None, model: Description | None = None) -> "Query":
        stated = {each.name: getattr(reading or Reading(), each.name) for each in fields(Reading)}
        return cls(**stated, model=model)

    @property
    def wanted(self) -> tuple[str, ...]:
        """The names of the fields, by the user's word or the model's."""
        if self.variables or not self.model:
            return self.variables
        return self.model.meaning.variables or self.model.channels

    @property
    def usual_mask(self) -> str | None:
        return self.model.meaning.mask_name if self.model else None

    @property
    def not_fields(self) -> tuple[str, ...]:
        """The arrays that are named for another use."""
        masks = (each.removeprefix("not ") for each in (self.mask, self.usual_mask) if each)
        inputs = (*(self.parameters or ()), *(self.static or ()), *self.forcing)
        return (*inputs, *self.given, *masks, *filter(None, [self.weights]))
