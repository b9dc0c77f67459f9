"""Settings that can differ between datasets."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from orthosolver.support.errors import SettingError

T = TypeVar("T")

DIMENSIONS = ("1d", "2d", "3d")


def covers_dimensions(values: dict[str, Any]) -> str | None:
    missing = [name for name in DIMENSIONS if name not in values]
    return f"must be one value, or have a value for {', '.join(missing)} too" if missing else None


def for_dataset(setting: T | dict[str, T], dataset: str, dimensions: int) -> T:
    """The value under the dataset's name, else under its number of space dimensions."""
    if not isinstance(setting, dict):
        return setting
    return setting[dataset if dataset in setting else DIMENSIONS[dimensions - 1]]


@dataclass(frozen=True)
class ByDataset(Generic[T]):
    """A section of params.yaml in which every key takes one value, or a mapping by dataset."""

    kind: type[T]
    key: str
    values: dict[str, Any]

    def resolve(self, dataset: str, dimensions: int) -> T:
        chosen = {key: for_dataset(each, dataset, dimensions) for key, each in self.values.items()}
        try:
            return self.kind(**chosen)
        except SettingError as error:
            raise SettingError(f"{self.key}.{error.key}", error.cause) from None

    def choices(self, key: str) -> list[Any]:
        """Every value that the file gives to `key`."""
        setting = self.values.get(key, {})
        return list(setting.values()) if isinstance(setting, dict) else [setting]
