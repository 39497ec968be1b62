"""Learning on a sample of each file, and counting every row."""

import contextlib
import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from Orange.preprocess import Normalize

from orangecontrib.mil import (
    MILError,
    MILWarning,
    MOG3PMILearner,
    RuleEnsembleLearner,
    find_populations,
    make_bags,
    methods,
    read_instances,
)
from orangecontrib.mil.__main__ import main
from tests import studies

pytestmark = pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return studies.folder_of_blood(tmp_path_factory.mktemp("study"))


def bags_in(folder, **options):
    return make_bags(read_instances(folder, label_from="yes|no", **options), use=["bag size"])


def frame_of(table):
    columns = (*table.domain.attributes, *table.domain.metas)
    return pd.DataFrame({var.name: table.get_column(var) for var in columns if var.name != "fold"})


@pytest.mark.parametrize(
    "learner",
    [
        MOG3PMILearner(),
        MOG3PMILearner(preprocessors=[Normalize()]),
        RuleEnsembleLearner(max_rules=2),
        methods.InstanceForestLearner(trees=5),
    ],
)
def test_it_gives_what_describe_bags_gives_of_all_rows(learner, folder, brief_ensembles):
    model = learner(bags := bags_in(folder, arcsinh=2))
    ours, theirs = frame_of(model.describe_files(folder)), frame_of(model.describe_bags(bags))
    pd.testing.assert_frame_equal(ours, theirs)


def test_shares_are_of_all_rows_though_the_model_saw_a_sample(folder):
    sample, whole = bags_in(folder, max_rows=200), bags_in(folder)
    model, found = MOG3PMILearner()(sample), find_populations(sample)
    assert frame_of(model.describe_files(folder)).equals(frame_of(model.describe_bags(whole)))
    assert (found.describe_files(folder).X[:, 0] == found[0].bag_shares(whole)).all()
    assert (found[0].describe_files(folder).X[:, 0] != found[0].bag_shares(sample)).any()


@pytest.mark.parametrize(
    "text",
    [
        "AT LEAST 40 instances: CD19 > 3",
        "SUM(a) > 20 OVER instances: CD19 > 3",
        "AT MOST 160 instances: CD19 < 3",
    ],
)
def test_a_rule_that_counts_is_not_fooled_by_the_size_of_the_files(text, folder):
    sample = bags_in(folder, max_rows=200)
    table = MOG3PMILearner()(sample).with_rule(text).describe_files(folder)
    assert (table.get_column("Prediction") == sample.Y).all()
    assert (table.get_column("Instances") == 1000).all()


def test_one_match_in_a_sample_is_a_share_of_the_file(folder):
    sample, rows = bags_in(folder, max_rows=100), read_instances(folder)
    rare = MOG3PMILearner()(sample).with_rule(f"a > {np.sort(rows.get_column('a'))[-6]}")
    table = rare.describe_files(folder)
    assert table.get_column("Matches").sum() == 5 and not table.get_column("Prediction").any()


def test_a_sheet_gives_the_covariates_and_an_empty_column_a_reason(folder, tmp_path):
    names = sorted(path.stem for path in folder.iterdir())
    sheet = pd.DataFrame({"sample": names, "age": np.arange(12) * 5 % 12, "ill": [*"ab"] * 6})
    bags = make_bags(read_instances(folder), labels=sheet, label="ill", use=["age"])
    model = MOG3PMILearner()(bags).with_rule("age > 5 AND CD3 > 99")
    with pytest.raises(MILError, match='no feature "age"'):
        model.describe_files(folder)
    model = model.with_rule("age > 5 AND CD3 > 4")
    table = model.describe_files(folder, labels=sheet)
    assert (table.get_column("Prediction") == (sheet.age > 5)).all()

    for name in names[:2]:
        rows = pd.read_csv(folder / f"{name}.csv")
        rows.assign(CD3=np.nan if name == names[0] else rows.CD3).to_csv(tmp_path / f"{name}.csv")
    reasons = model.with_rule("CD3 > 4").describe_files(tmp_path).get_column("Reason")
    assert [*reasons] == ['"CD3" is empty in this bag.', ""]


def test_a_table_of_many_bags_is_grouped_as_in_training(tmp_path):
    studies.noise().to_csv(path := tmp_path / "rows.csv", index=False)
    model = MOG3PMILearner()(bags := make_bags(read_instances(path), by="bag", label="ill"))
    assert (model.describe_files(path).get_column("Prediction") == model(bags)).all()


def test_only_a_few_files_are_in_memory_at_once(tmp_path):
    random = np.random.default_rng(0)
    for number in range(30):
        rows = pd.DataFrame(random.random((20_000, 10))).add_prefix("m")
        rows.to_parquet(tmp_path / f"{number}_{('no', 'yes')[number % 2]}.parquet")
    model = MOG3PMILearner(generations=1)(bags_in(tmp_path, max_rows=50))
    tracemalloc.start()
    try:
        assert model.describe_files(tmp_path).get_column("Instances").sum() == 600_000
        assert tracemalloc.get_traced_memory()[1] < 0.25 * 8 * 600_000 * 10
    finally:
        tracemalloc.stop()


def test_a_folder_that_does_not_fit_is_sampled_and_the_model_knows(folder, monkeypatch):
    with monkeypatch.context() as patch, pytest.warns(MILWarning, match="at most 200 were drawn"):
        patch.setenv("ORANGE_MIL_MEMORY_GB", "0.0006")
        rows = read_instances(folder, label_from="yes|no")
    assert len(rows) == 12 * 200
    model = MOG3PMILearner()(bags := make_bags(rows)).with_rule("AT LEAST 40 instances: CD19 > 3")
    assert (model.describe_files(folder).get_column("Prediction") == bags.Y).all()


def test_the_command_line_counts_every_row(folder, tmp_path):
    with contextlib.chdir(tmp_path):
        main([str(folder), "--class-from", "yes|no", "--max-rows", "200", "--save", "m.pkcls"])
        assert main([str(folder), "--model", "m.pkcls", "--output", "out.csv"]) == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert (table.Instances == 1000).all() and [*table.Prediction] == ["no", "yes"] * 6


def test_other_processes_read_their_own_files(folder):
    model = MOG3PMILearner()(bags_in(folder, max_rows=200))
    with joblib.parallel_config("loky", n_jobs=2):
        theirs = model.describe_files(folder)
    assert frame_of(theirs).equals(frame_of(model.describe_files(folder)))
