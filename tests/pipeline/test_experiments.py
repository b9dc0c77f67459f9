"""`dvc exp run -S` rewrites params.yaml, and must leave it whole."""

from pathlib import Path

import pytest
import yaml
from dvc.utils.collections import merge_dicts, remove_missing_keys
from dvc.utils.hydra import apply_overrides
from dvc.utils.serialize import modify_yaml

from orthosolver.cli.init import params_text
from orthosolver.config.params import load_params
from orthosolver.config.schema import Data, LocalFile
from stages import check
from tests.helpers import ROOT

SHIPPED = (ROOT / "params.yaml").read_text()


def read(path):
    return yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def at_depth(section, depth, value):
    """With `value` for every key that many levels down, whatever it had."""
    if not isinstance(section, dict):
        return section
    return {k: at_depth(v, depth - 1, value) if depth else value() for k, v in section.items()}


@pytest.mark.parametrize("depth", range(3))
@pytest.mark.parametrize("is_own", [False, True])
def test_any_key_can_be_filled_and_then_emptied(tmp_path, is_own, depth):
    entry, path = LocalFile("a.h5", axes=("time", "x")), tmp_path / "params.yaml"
    text = params_text(Data(local={"mine": entry})) if is_own else SHIPPED
    for values in ([lambda: ["a"], list], [lambda: {"a": 1}, dict]):
        path.write_text(text)
        for value in values:
            wanted = at_depth(read(path), depth, value)
            with modify_yaml(path) as content:  # as `apply_overrides` does, which is slower
                remove_missing_keys(merge_dicts(content, wanted), wanted)
            assert read(path) == wanted


def test_a_users_comment_on_a_list_does_no_harm(project):
    path = Path("params.yaml")
    text = SHIPPED.replace("drop: []", "drop: [] # mine\n").replace("6]\n", "6] # mine\n", 1)
    path.write_text(text.replace("ffno]", "ffno] # mine"))
    apply_overrides(path, ["loss.drop=[mi]"])
    check.main(load_params(path))
    wanted = read(path)
    wanted["baselines"] = wanted["loss"]["drop"] = wanted["ablate"]["K"] = []
    apply_overrides(path, ["baselines=[]", "loss.drop=[]", "ablate.K=[]"])
    assert read(path) == wanted
    assert "# mine" in path.read_text()
