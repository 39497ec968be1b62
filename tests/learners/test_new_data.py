"""A model reads new data as it read its own, or gives no answer."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict

from orangecontrib.mil import (
    MILError,
    MILWarning,
    MOG3PMIClassifier,
    MOG3PMILearner,
    Rule,
    RuleEnsembleLearner,
    RuleRegressionLearner,
    make_bags,
    methods,
    read_instances,
    unpack_bags,
)
from orangecontrib.mil.__main__ import main
from tests import cases, planted
from tests.rules.stores import in_duckdb, in_pandas, in_sqlite
from tests.studies import bags_of, is_ill, noise, number

pytestmark = [
    pytest.mark.usefixtures("brief_ensembles", "brief_methods"),
    pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning"),
]
QUICK = MOG3PMILearner(generations=3)


def cells(n_bags=12):
    """An ill patient has one cell with CD8 of 300 or more. The others are below 50."""
    frame = noise(n_bags)
    high = is_ill(frame) & (frame.index % 10 == 4)
    return pd.DataFrame(
        {
            "code": 101 + number(frame),
            "CD8": (frame["a"].abs() * 12 + 300 * high).round(1),
            "VSSC-A": (frame["b"] * 50 + 900).round(),
            "Centroid X": (frame["b"].abs() * 300).round(1),
            "days": 40 * number(frame) + 30,
            "ill": frame["ill"],
        }
    )


@pytest.fixture
def read(tmp_path):
    def bags(frame, arcsinh=None, **options):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        rows = read_instances(tmp_path / "rows.csv", arcsinh=arcsinh)
        return make_bags(rows, **{"by": "code", "label": "ill"} | options)

    return bags


def test_only_features_are_put_on_the_arcsinh_scale(read):
    frame = cells()
    bags = read(frame, 5, label="days", numeric=True)
    rows = unpack_bags(bags)
    assert (str(bags.metas[0, 0]), bags.Y.tolist()) == ("101", [*range(30, 500, 40)])
    for name in "code", "VSSC-A", "Centroid X":
        np.testing.assert_array_equal(rows.get_column(name), frame[name])
    np.testing.assert_allclose(rows.get_column("CD8"), np.arcsinh(frame["CD8"] / 5))


def test_a_model_puts_raw_mended_and_two_valued_columns_on_its_scale(read):
    frame = cells()
    dirty = frame.assign(CD8=frame["CD8"].astype(object).mask(frame.index == 0, "n.d."))
    for train in frame, dirty:
        model = QUICK(read(train, 5))
        assert 2 < model.rule.conditions[0].threshold < 5
        for new, arcsinh in (frame, None), (frame, 150), (dirty, 5), (dirty, None):
            assert model(read(new, arcsinh)).tolist() == [0] * 6 + [1] * 6
    binary = read(frame.assign(CD8=frame.index % 2), 5)
    assert [model.with_rule(f"CD8 >= {t}")(binary)[0] for t in (0.19, 0.21)] == [1, 0]


def test_values_that_were_saved_on_the_scale_are_not_put_on_it_twice(read):
    frame = cells().assign(CD8=lambda frame: frame["CD8"] * 10)
    with pytest.raises(MILError, match="on the arcsinh scale already"):
        QUICK(read(frame, 5))(read(frame.assign(CD8=np.arcsinh(frame["CD8"] / 5))))


def test_exports_name_the_scale_and_run_on_the_files_own_values(read):
    frame = cells()
    model = pickle.loads(pickle.dumps(QUICK(read(frame, 5)).with_rule("CD8 >= 3.7")))
    assert "arcsinh scale with cofactor 5" in str(model)
    assert json.loads(model.rule.to_json())["antecedent"]["in_files"] == pytest.approx(101.06, 1e-4)
    assert Rule.parse(f"Note: {str(model).splitlines()[1]}\n{model.rule}") == model.rule
    for rule in model.rule, Rule.from_json(model.rule.to_json()):
        for run in in_pandas, in_sqlite, in_duckdb:
            assert run(rule, frame, "code") == [*range(107, 113)]
    card = RuleEnsembleLearner(max_rules=1)(read(frame, 5))
    assert in_sqlite(card, frame, "code") == [*range(107, 113)] and "arcsinh" in card.to_json()


@pytest.mark.parametrize(
    "learner",
    [QUICK, RuleEnsembleLearner(max_rules=2), RuleEnsembleLearner(), methods.BlendLearner()],
)
def test_a_bag_that_lacks_a_needed_marker_gets_no_prediction_and_a_reason(read, learner):
    frame = cells()
    model = learner(read(frame))
    new = read(frame.assign(CD8=frame["CD8"].mask((frame["code"] == 112) | (frame.index == 0))))
    np.testing.assert_equal(model(new), [0] * 6 + [1] * 5 + [np.nan])
    assert np.isnan(model(new, model.Probs)[-1]).all()
    table = model.describe_bags(new)
    assert np.isnan(table.get_column("Prediction")[-1])
    assert table.get_column("Reason").tolist() == [""] * 11 + ['"CD8" is empty in this bag.']


def test_exports_give_no_answer_either_unless_the_rule_is_met_all_the_same(read):
    frame = cells()
    new = frame.assign(CD8=frame["CD8"].mask(frame["code"] == 101))
    model = QUICK(read(frame)).with_rule("NO instance: CD8 >= 100")
    assert np.isnan(model(read(new))[0])
    for run in in_pandas, in_sqlite, in_duckdb:
        assert run(model.rule, new, "code") == [*range(102, 107)]
    assert model.with_rule('CD8 >= 100 OR "VSSC-A" >= 0')(read(new))[0] == 1
    as_number = frame.assign(days=100.0 * is_ill(frame) + frame["code"] % 2).drop(columns="ill")
    total = RuleRegressionLearner(max_rules=1)(read(as_number, label="days", numeric=True))
    assert (
        eval(total.to_pandas(bag="code"), {}, {"df": new}).isna().tolist() == [True] + [False] * 11
    )


@pytest.mark.parametrize(
    ("learned", "new"),
    [
        (["Treg", "B", "NK"], ["treg", "b", "nk"]),
        (["True", "False", "False"], ["TRUE", "FALSE", "FALSE"]),
        (["True", "False", "False"], [1, 0, 0]),
        (["03", "01", "A"], ["03", "01", "01"]),
    ],
)
def test_categories_are_known_however_they_are_spelt(read, learned, new):
    frame = cells()[["code", "ill"]]
    places = np.where(is_ill(frame) & (frame.index % 10 == 4), 0, 1 + frame.index % 2)
    model = QUICK(read(frame.assign(kind=np.array(learned)[places])))
    model = pickle.loads(pickle.dumps(model.with_rule(f'kind = "{learned[0]}"')))
    assert model(read(frame.assign(kind=np.array(new)[places]))).tolist() == [0] * 6 + [1] * 6


def test_excels_serial_numbers_are_the_dates_that_they_stand_for(read):
    frame = cells()[["code", "ill"]]
    days = 45_000 + frame.index * 7 % 30 + 100 * (is_ill(frame) & (frame.index % 10 == 4))
    dated = frame.assign(seen=pd.to_datetime(days, unit="D", origin="1899-12-30"))
    assert QUICK(read(dated))(read(frame.assign(seen=days))).tolist() == [0] * 6 + [1] * 6
    with pytest.raises(MILError, match='"seen" has dates'):
        QUICK(read(frame.assign(seen=days)))(read(dated))


@pytest.mark.parametrize("kind", ["MISVM", "MILES", "Dissimilarity", "CitationKNN"])
def test_the_order_of_a_large_bags_rows_does_not_matter_and_one_witness_counts(kind):
    arrays, labels = planted.easy()
    model = getattr(methods, f"{kind}Learner")()(cases.bags_of(arrays, labels))
    plain = np.vstack([bag for bag, label in zip(arrays, labels, strict=True) if not label])
    large = np.vstack([np.resize(plain, (3000, plain.shape[1])), arrays[np.argmax(labels)]])
    shuffled = [np.random.default_rng(seed).permutation(large) for seed in range(4)]
    scores = model(cases.bags_of(shuffled, [1] * 4), model.Probs)[:, 1]
    assert np.ptp(scores) < 1e-4
    assert scores[0] > 0.5 or kind not in ("MISVM", "MILES")


@pytest.mark.parametrize(("names", "target"), [((2, 1), 1), (("control", "case"), None)])
def test_scikit_learns_renumbering_of_the_classes_does_not_turn_the_rule(names, target):
    arrays, labels = planted.easy()
    y, estimator = (
        np.array(names)[1 * labels],
        MOG3PMIClassifier(generations=3, target_class=target),
    )
    found = cross_val_predict(estimator, arrays, y, cv=2, method="predict_proba")
    first, second = np.array_split(np.arange(len(y)), 2)
    direct = cross_val_predict(estimator, arrays, y, cv=2)
    assert (np.sort(names)[found.argmax(axis=1)] == direct).all()
    folds = [(first, second), (second, first)]
    found = cross_val_predict(estimator, arrays, y, cv=folds, method="predict_proba")
    own = estimator.fit([arrays[i] for i in first], y[first])
    np.testing.assert_array_equal(found[second], own.predict_proba([arrays[i] for i in second]))


def test_a_few_large_numbers_are_learned_if_their_bags_stand_out_and_else_are_slips():
    random = np.random.default_rng(0)
    x, y = random.random((100, 4, 3)), 4 + 2 * random.random(100)
    y[:3] = 200
    slipped = RuleRegressionLearner(max_rules=2)(cases.numeric_bags(x, y))
    assert slipped(cases.numeric_bags(x, y)).max() < 7
    x[:3, 0, 0] += 5
    bags = cases.numeric_bags(x, y)
    assert RuleRegressionLearner(max_rules=2)(bags)(bags)[:3].min() > 100


def test_a_saved_rule_holds_no_category_that_its_rules_do_not_name():
    frame = noise(40, 3)
    frame["a"] += 9 * is_ill(frame)
    bags = bags_of(frame.assign(seen_by=[f"Nurse {i % 40}" for i in frame.index]))
    model = QUICK(bags).with_rule('a >= 5 AND seen_by != "Nurse 7"')
    saved = pickle.dumps(model)
    assert saved.count(b"Nurse") == saved.count(b"Nurse 7") > 0
    np.testing.assert_array_equal(pickle.loads(saved)(bags, 1), model(bags, 1))
    assert pickle.loads(saved).with_rule('seen_by = "Nurse 3"')(bags).sum() == 3


def test_a_saved_blend_holds_no_training_row_unless_that_is_asked_for():
    bags = cases.bags_of(*planted.easy())
    alone = methods.DissimilarityLearner()(bags)
    rows = [row.tobytes() for row in alone._own("instances")]
    for keep in False, True:
        saved = pickle.dumps(methods.BlendLearner(keep_instances=keep)(bags))
        assert {row in saved for row in rows} == {keep}


def test_the_command_line_answers_every_bag_and_overwrites_no_sheet(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "study").mkdir()
    frame = cells()
    for code, rows in frame.groupby("code"):
        rows[["CD8", "Centroid X"]].to_csv(f"study/{code}.csv", index=False)
    sheet = pd.concat([frame[["code", "ill"]].drop_duplicates(), pd.DataFrame({"code": [999]})])
    sheet.assign(code=sheet["code"].astype(str) + ".csv").to_csv("study/sheet.csv", index=False)
    frame.to_csv("all.csv", index=False)
    learn = "study --sheet study/sheet.csv --label ill --max-rows 10 --save m.pkcls"
    assert main(learn.split()) == 0
    printed = capsys.readouterr().out
    assert (
        'Set aside "Centroid X"' in printed and "--use" in printed and "always guessing" in printed
    )
    assert main(["study", "--model", "m.pkcls", "--output", "study/sheet.csv"]) == 1
    assert main(["all.csv", "--bag=code", "--model=m.pkcls", "--output=a.csv"]) == 0
    assert pd.read_csv("a.csv")["Prediction"].tolist() == ["no"] * 6 + ["yes"] * 6
    assert main(["study", "--sheet=study/sheet.csv", "--model=m.pkcls", "--output=b.csv"]) == 0
    last = pd.read_csv("b.csv").iloc[-1]
    assert (last["file"], pd.isna(last["Prediction"])) == ("999.csv", True) and "no rows" in last[
        "Reason"
    ]


def test_a_workbook_is_read_with_all_its_sheets_of_rows_and_without_its_notes(tmp_path):
    def workbook(**sheets):
        with pd.ExcelWriter(tmp_path / "rows.xlsx") as writer:
            for name, frame in sheets.items():
                frame.to_excel(writer, sheet_name=name, index=False)
        return read_instances(tmp_path / "rows.xlsx")

    frame, notes = cells(), pd.DataFrame({"Notes": ["Stained twice.", "Ask the lab."]})
    rows = workbook(about=notes, first=frame[:60], empty=pd.DataFrame(), second=frame[60:])
    np.testing.assert_array_equal(rows.get_column("CD8"), frame["CD8"])
    assert rows.get_column("sheet")[[0, -1]].tolist() == ["first", "second"]
    assert len(workbook(rows=frame, about=notes)) == 120
    with pytest.warns(MILWarning, match='Left out the sheet "doses"'):
        assert len(workbook(rows=frame, doses=pd.DataFrame({"code": [101, 102], "mg": 5}))) == 120
    with pytest.raises(MILError, match='"raw" and "checked" have many of the same rows'):
        workbook(raw=frame, checked=frame[5:])
    with pytest.raises(MILError, match='nearly the same columns, but for "days"'):
        workbook(first=frame[:60], second=frame[60:].drop(columns="days"))


def test_a_feature_is_found_under_another_spelling_of_its_name():
    frame = noise().rename(columns={"a": "HLA-DR"})
    model = MOG3PMILearner(generations=1)(bags := bags_of(frame)).with_rule('"HLA-DR" > 1.5')
    assert (model(bags_of(frame.rename(columns={"HLA-DR": "HLAdr"}))) == model(bags)).all()
