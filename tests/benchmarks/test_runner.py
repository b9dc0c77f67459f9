import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks import manual, records, runner
from benchmarks.leaderboard.protocol import SECONDS
from benchmarks.manual.tables import short
from orthosolver import OrthoSolverError
from orthosolver.utils.digests import PACKAGE


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "FOLDER", tmp_path)
    monkeypatch.setattr(manual, "renew", lambda: None)
    monkeypatch.setattr(runner, "workers", lambda jobs, **_: ThreadPoolExecutor(jobs))
    return lambda parts, *flags: runner.run("study", parts, runner.parser("").parse_args(flags))


def test_a_study_goes_on_from_the_records_of_todays_code(run, monkeypatch):
    done = []
    parts = {name: lambda name=name: done.append(name) or {"name": name} for name in "ab"}
    run(parts, "b")
    run(parts)
    run(parts)
    assert done == ["b", "a"]
    run(parts, "a", "--again")
    monkeypatch.setattr(runner, "numerical_code", lambda: "changed")
    run(parts)
    assert done == ["b", "a", "a", "a", "b"]
    assert records.read("study", "b")["name"] == "b"
    with pytest.raises(OrthoSolverError, match="study has no part c"):
        run(parts, "c")


def test_a_part_that_fails_loses_no_others_work(run):
    with pytest.raises(ZeroDivisionError):
        run({"a": lambda: 1 / 0, "b": dict})
    assert [*records.read_all("study")] == ["b"]


def test_only_a_change_to_the_code_itself_outdates_a_record(tmp_path):
    def with_text(name, text):
        shutil.copytree(PACKAGE / "config", tmp_path / name / "config")
        (tmp_path / name / "config" / "new.py").write_text(text)
        return runner.numerical_code(tmp_path / name)

    first = with_text("a", '"""One."""\nx = 1')
    assert (
        with_text("b", '"""Two."""\nx = 1  # why') == first != with_text("c", '"""One."""\nx = 2')
    )


def test_the_manuals_tables_are_those_of_the_records():
    stale = [path for path, text in manual.texts().items() if text != path.read_text("utf-8")]
    assert stale == [], "run `python -m benchmarks.manual`"


def test_the_leaderboards_records_took_equal_time():
    every = (
        records.read_all(f"leaderboard/{d.name}") for d in records.FOLDER.glob("leaderboard/*/")
    )
    runs = [run for table in every for each in table.values() for run in each["seeds"].values()]
    seconds = [run["seconds"] for run in runs if run and run["steps"]]
    assert max(abs(each / SECONDS - 1) for each in seconds) < 0.05


@pytest.mark.parametrize(
    ("value", "text"),
    [(0.0000328, "0.000033"), (0.00996, "0.010"), (18.2, "18"), (1.1, "1.1"), (2.3e-11, "2e-11")],
)
def test_a_figure_has_two_digits(value, text):
    assert short(value) == text
