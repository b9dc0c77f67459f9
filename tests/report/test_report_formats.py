import csv
import io

import numpy as np
import pytest
from matplotlib.image import imread

from orthosolver.report import figures
from orthosolver.report.document import (
    Chart,
    Image,
    Line,
    Picture,
    Plane,
    Provenance,
    Spread,
    Table,
    current_commit,
)
from orthosolver.report.formats import csv_text, escape, latex_text, markdown_text

SOURCE = Provenance("=my_file.h5", "quick", "0, 1", "CPU", "abc1234")


def table(*names):
    rows = [["FNO", Spread(0.012345678, 0.00104), -0.5, None, 12345]]
    return Table("t", "100% mine", ["Model", *names], rows, SOURCE)


def test_a_csv_has_numbers_and_no_formula():
    text = io.StringIO(csv_text(table("=1+1", "\t@x", 'a,"b"\nc', "-u")))
    header, row = csv.reader(text)
    assert header[:6] == ["Model", "'=1+1", "'=1+1, deviation over seeds", "'@x", 'a,"b" c', "'-u"]
    assert row[:6] == ["FNO", "0.0123457", "0.00104", "-0.5", "", "12345"]
    assert dict(zip(header[6:], row[6:], strict=True)) == vars(SOURCE) | {"data": "'=my_file.h5"}


def test_latex_takes_names_as_text():
    lines = latex_text(table(r"\input{x}", "$a_b^c$", "50% & #1", "<~>")).splitlines()
    assert lines[2].startswith(r"\caption{100\% mine. Data: =my\_file.h5. Profile: quick.")
    assert lines[5].split(" & ") == [
        "Model",
        r"\textbackslash{}input\{x\}",
        r"\$a\_b\textasciicircum{}c\$",
        r"50\% \& \#1",
        r"\textless{}\textasciitilde{}\textgreater{} \\",
    ]
    assert lines[7] == r"FNO & 0.0123 $\pm$ 0.0010 & -0.500 & n/a & 12,345 \\"


def test_markdown_takes_names_as_text():
    assert escape("<b>a_*b*|[c](d)\n# e :x:") == r"\<b\>a\_\*b\*\|\[c\](d) \# e \:x\:"
    header, _, row = markdown_text([table("a|b", "c", "d", "e")]).splitlines()
    assert header.replace(r"\|", "").count("|") == row.count("|") == 6


@pytest.mark.usefixtures("project")
def test_a_folder_outside_git_has_no_commit():
    assert current_commit().startswith("none (OrthoSolver 0.")


def test_a_picture_takes_names_as_text_and_keeps_a_planes_proportions(tmp_path):
    name, x = r"$\frac$", np.arange(4.0)
    image = Image(name, Plane(name, name, x, x[:2], 0.3), np.ones((4, 2)), ("viridis", 0, 2), name)
    picture = Picture("p", name, [[image], [Chart(name, name, name, [Line(name, x, x)])]], SOURCE)
    figures.save(picture, tmp_path)
    assert imread(tmp_path / "p.png").std() > 0.05
    assert figures.figure_of(picture).axes[0].get_box_aspect() == 0.3
