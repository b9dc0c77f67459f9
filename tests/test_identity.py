"""Which changes to the code make which models stale."""

import shutil

import pytest

from orthosolver.project.code import shipped_code, source_code
from orthosolver.support import identity
from tests.helpers import ROOT

MODELS = ("orthosolver", "fno", "ffno", "transolver")


def digests():
    for cached in (identity.code_digest, identity._module, identity._path, identity._stems):
        cached.cache_clear()
    found = {name: shipped_code(name) for name in MODELS}
    return found | {f"{name} data": source_code(name) for name in ("burgers", "ns1d")}


@pytest.fixture(scope="module")
def before():
    yield digests()
    digests()


@pytest.mark.parametrize(
    ("file", "old", "new", "stale"),
    [
        ("config/schema.py", "class Train:", "# A comment.\nclass Train:", ()),
        ("config/schema.py", "    compile: bool", "    brand_new: int = 0\n    compile: bool", ()),
        ("fitting/selection.py", "did not clearly beat", "lost to", ()),
        ("training/run.py", "has no climatology", "lacks a climatology", ()),
        ("training/run.py", "Ready for its first step.", "New.", ()),
        ("training/run.py", "label: str,", "label: object,", ()),
        ("report/tables.py", "return ", "return -", ()),
        ("forecast/plots.py", "return ", "return -", ()),
        ("compact/codec.py", "return ", "return -", ()),
        ("fitting/calibrating.py", "USUAL_LEVEL = ", "USUAL_LEVEL = -", MODELS),
        ("forecast/spread.py", "SMALLEST = ", "SMALLEST = 2 * ", MODELS),
        ("training/run.py", "manual_seed(request.seed)", "manual_seed(1)", MODELS),
        ("training/soap.py", "REFRESH_PERIOD = ", "REFRESH_PERIOD = 1 + ", MODELS),
        ("layers/ffno.py", "sum(terms, field)", "sum(terms, -field)", ("orthosolver", "ffno")),
        ("baselines/fno.py", "return ", "return -", ("fno",)),
        ("simulate/gas.py", "GAMMA = ", "GAMMA = 1 + ", ("ns1d data",)),
    ],
)
def test_a_change_makes_stale_just_what_runs_it(
    before, tmp_path, monkeypatch, file, old, new, stale
):
    package = tmp_path / "orthosolver"
    shutil.copytree(ROOT / "orthosolver", package, ignore=shutil.ignore_patterns("__pycache__"))
    text = (package / file).read_text()
    assert old in text
    (package / file).write_text(text.replace(old, new, 1))
    monkeypatch.setattr(identity, "PACKAGE", package)
    assert {name for name, found in digests().items() if found != before[name]} == set(stale)


def test_in_a_users_file_only_comments_and_layout_do_not_count(tmp_path):
    def digest(text):
        (tmp_path / "own.py").write_text(text)
        return identity.foreign_digest(tmp_path / "own.py")

    plain = digest("def f(x):\n    check_and_clip(x)\n")
    assert digest("# Mine.\ndef f( x ):\n\n  check_and_clip(x)  # in place\n") == plain
    assert digest("def f(x):\n    pass\n") != plain
