"""Figures for a paper, and the report with its script."""

import contextlib
import html
import io
import re
import subprocess
import sys
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from Orange.preprocess import Normalize

from orangecontrib.mil import (
    MILError,
    MOG3PMILearner,
    RuleEnsembleLearner,
    RuleRegressionLearner,
    make_bags,
    permutation_test,
    plots,
    read_instances,
    write_report,
)
from orangecontrib.mil.__main__ import main
from orangecontrib.mil.methods import MIRipperLearner
from tests import studies

pytestmark = pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning")
ODD = "$\\frac$ <b>'\"&"


def texts(figure):
    figure.savefig(svg := io.BytesIO(), format="svg")
    return " ".join(ElementTree.fromstring(svg.getvalue()).itertext())


def script_of(path):
    return html.unescape(re.search("<code>(.*)</code>", path.read_text("utf-8"), re.S)[1])


def run(script):
    with contextlib.redirect_stdout(io.StringIO()):
        exec(script, names := {})
    return names


@pytest.fixture(scope="module")
def cells():
    frame = studies.changing(12, size=200, CD8=3)[0].rename(columns={"bag": "Mouse"})
    random = np.random.default_rng(0)
    return frame.assign(x=random.random(len(frame)), y=random.random(len(frame)))


@pytest.fixture(scope="module")
def bags(cells):
    return make_bags(cells, by="Mouse", label="ill", ignore=["x", "y"])


@pytest.fixture(scope="module")
def model(bags):
    return MOG3PMILearner(within="CD3 >= 3")(bags)


def test_the_figures_speak_of_the_study_in_its_own_words(model, bags):
    shown = texts(plots.frequencies(model, bags))
    assert "6 mice" in shown and "% of CD3+ cells" in shown and "bags" not in shown
    shown = texts(plots.frequencies(model, bags, words={"bags": "pups", "parent": "T cells"}))
    assert "6 pups" in shown and "% of T cells" in shown
    with pytest.raises(MILError, match='not "rows"'):
        plots.gate(model, bags, words={"rows": "cells"})


def test_the_dots_are_the_shares_and_the_rules(model, bags):
    def heights(figure):
        dots = [line for line in figure.axes[0].lines if line.get_marker() == "o"]
        return [*np.concatenate([line.get_ydata() for line in dots])]

    shares = 100 * model.describe_bags(bags).get_column("Share")
    assert sorted(heights(plots.frequencies(model, bags))) == pytest.approx(sorted(shares))
    assert heights(plots.front(model))[:-1] == [100 * each.sensitivity for each in model.front]


@pytest.mark.parametrize("name", ["front", "frequencies", "gate", "profile", "map"])
def test_a_figure_is_drawn_on_the_axes_that_it_is_given(name, model, bags):
    left, right = (figure := Figure()).subplots(1, 2)
    assert getattr(plots, name)(model, bags, ax=right) is figure
    assert right.lines and not left.lines and len(figure.axes) == 2


def test_signals_survival_and_chance_have_figures(model, bags, brief_ensembles):
    series = studies.bags_of(studies.windows(6, 1), order="t", group=False)
    typed = MOG3PMILearner(generations=1)(series).with_rule("a > 0")
    assert "w002 (no): " in texts(plots.signals(typed, series, bag="w002"))

    frame = studies.noise(30, 5)
    days = studies.number(frame) + 1.0
    lives = studies.bags_of(frame.assign(days=days, died=days % 3 > 0), label="days", event="died")
    shown = texts(plots.survival(RuleRegressionLearner(max_rules=1)(lives), lives))
    assert "Cross-validation: log-rank" in shown and "At risk" in shown

    test = permutation_test(MOG3PMILearner(generations=1), series, permutations=4, folds=2)
    assert sum(bar.get_height() for bar in plots.null_distribution(test).axes[0].patches) == 4
    for wrong, cause in (
        (lambda: plots.survival(model, bags), "time to an event"),
        (lambda: plots.signals(model, bags), "no order"),
        (lambda: plots.map(model, bags, bag="nobody"), "no bag"),
        (lambda: plots.gate(model, bags, axes=["CD3", "CD9"]), "CD9"),
        (lambda: plots.front("model"), "Give a model"),
    ):
        with pytest.raises(MILError, match=cause):
            wrong()


def test_a_pdf_has_fonts_and_not_outlines(model, bags):
    plots.gate(model, bags).savefig(pdf := io.BytesIO(), format="pdf")
    assert b"CIDFontType2" in pdf.getvalue() and b"Type3" not in pdf.getvalue()


def test_users_text_stays_text_in_the_figures_the_report_and_its_script(cells, tmp_path):
    frame = cells.rename(columns={"CD8": f"_{ODD}"}).replace({"yes": ODD})
    frame.to_csv(source := tmp_path / "it's $x$.csv", index=False)
    bags = make_bags(read_instances(source), by="Mouse", label="ill", target_class=ODD)
    model = MOG3PMILearner(features=[f"_{ODD}"])(bags)
    assert ODD in texts(plots.frequencies(model, bags))
    assert f"_{ODD}" in texts(plots.profile(model, bags))
    write_report(model, bags, path := tmp_path / "report.html", cross_validate=False)
    page = path.read_text("utf-8")
    assert "<b>" not in page and html.escape(ODD) in page
    gate = b64decode(re.search("alt='Gate'.*?base64,(.*?)'", page)[1])
    assert f"_{ODD}" in "".join(ElementTree.fromstring(gate).itertext())
    assert run(script_of(path))["model"].rule == model.rule


@pytest.fixture(scope="module")
def folder(cells, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "samples").mkdir()
    for name, rows in cells.groupby("Mouse"):
        np.sinh(rows[["CD19", "CD3", "CD8"]]).to_csv(folder / f"samples/{name}.csv", index=False)
    sheet = cells.groupby("Mouse")[["ill"]].first().assign(Centre=[*"AABB"] * 3)
    sheet.to_csv(folder / "sheet.csv")
    return folder


def test_the_command_lines_report_has_a_script_that_gives_the_same_rule(folder, capsys):
    flags = "--sheet sheet.csv --label ill --arcsinh 1 --max-rows 150 --balanced --report r.html"
    with contextlib.chdir(folder):
        assert main(["samples", *flags.split()]) == 0
    page = html.unescape((folder / "r.html").read_text("utf-8"))
    for part in (
        "Design",
        'by "Centre"',
        "set aside",
        "Recipe",
        "Random seed",
        "numpy",
        "Held-out",
    ):
        assert part in page
    assert not re.search("(src|href)='(?!data:)", page)
    no_qt = "import sys; sys.modules.update(AnyQt=None, PyQt6=None)"
    again = "write_report(model, bags, 'again.html', cross_validate=False)"
    code = f"{no_qt}\n{script_of(folder / 'r.html')}from orangecontrib.mil import *\n{again}"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True)
    assert f"Chosen (*): {printed.splitlines()[0]}\n" in capsys.readouterr().out


@pytest.mark.parametrize(
    "learn",
    [
        lambda bags: MOG3PMILearner(random_state=3)(bags).with_rule("CD8 > 4.25"),
        RuleEnsembleLearner(max_rules=2, directions={"CD8": "high"}),
        MOG3PMILearner(preprocessors=[Normalize()]),
        MIRipperLearner(),
    ],
)
def test_the_script_repeats_other_models_on_a_part_of_the_bags(learn, folder, brief_ensembles):
    sheet = read_instances(folder / "sheet.csv")
    bags = make_bags(read_instances(folder / "samples"), labels=sheet, label="ill")[2:]
    write_report(model := learn(bags), bags, folder / "part.html", cross_validate=False)
    assert str(run(script_of(folder / "part.html"))["model"]) == str(model)


def test_populations_have_a_report_too(folder):
    flags = ["--sheet", "sheet.csv", "--label", "ill", "--populations", "--within", "CD3 >= 10"]
    with contextlib.chdir(folder):
        assert main(["samples", *flags, "--report", "found.html"]) == 0
    (first, *_) = run(script_of(folder / "found.html"))["populations"]
    assert html.escape(first.name) in (folder / "found.html").read_text("utf-8")
    assert "CD3 >= 10" in first.conditions


def test_a_report_that_cannot_be_saved_says_why(model, bags, tmp_path):
    with pytest.raises(MILError, match="Cannot save"):
        write_report(model, bags, tmp_path / "no" / "report.html", cross_validate=False)
