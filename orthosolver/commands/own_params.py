"""The params.yaml of a project for a user's own data: the shipped one, without the benchmarks."""

import io
from typing import Any

from ruamel.yaml import YAML

from orthosolver.commands.entry import entry_text
from orthosolver.config.by_dataset import AUTO, DIMENSIONS
from orthosolver.config.schema import Data, LocalFile, Section, Train
from orthosolver.sources.benchmarks import BENCHMARKS

_HEADER = """\
# Try a change with: dvc exp run -S model.K=6
# `auto` comes from the data. data/plans/ has the first guess, and training.json any change to it.

"""


def params_text(shipped: str, name: str, entry: LocalFile, data: Data) -> str:
    reader, writer, text = YAML(typ="safe"), YAML(), io.StringIO()
    params = _without_benchmarks(reader.load(shipped))
    params["datasets"] = [name]
    for key in ("source", "download", "seed"):
        del params["data"][key]
    params["data"] |= reader.load(entry_text(entry, name))
    params["data"] |= {
        key: getattr(data, key) for key in ("frames_in", "frames_out", "space_stride")
    }
    _leave_to_the_data(params["profiles"]["quick"])
    writer.default_flow_style, writer.width = None, 100
    writer.dump(params, text)
    return _HEADER + text.getvalue()


def _without_benchmarks(section: Any) -> Any:
    """A mapping that is left with one value for all dimensions becomes that value."""
    if not isinstance(section, dict) or not section:
        return section
    kept = {k: _without_benchmarks(v) for k, v in section.items() if k not in BENCHMARKS}
    is_one_value = set(kept) == set(DIMENSIONS) and all(v == kept["1d"] for v in kept.values())
    return kept["1d"] if is_one_value else kept


def _leave_to_the_data(profile: dict[str, Any]) -> None:
    """So that it trains as `fit` does. FNO keeps the patches that suit it."""
    networks = profile["networks"]
    for name in ("orthosolver", "ffno"):
        networks[name] |= dict.fromkeys((*Section.automatic, "dilations"), AUTO)
    networks["fno"] |= {key: AUTO for key in Section.automatic if key != "patch"}
    profile["train"] |= dict.fromkeys(Train.automatic, AUTO)
