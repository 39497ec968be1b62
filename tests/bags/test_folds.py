import numpy as np
import pytest
from Orange.data import ContinuousVariable

from orangecontrib.mil import MILError, load_dataset, make_bags
from tests.helpers import features_of, folds_of, four_bags, quiet_bags, read_text, rows_of


def slides_of_patients(n_patients=20):
    """Three bags a patient, two rows a bag; every other patient is positive."""
    bags = np.arange(6 * n_patients) // 2
    rows = rows_of(bags, bags[:, None] % 7.0, bags // 3 % 2)
    return rows.add_column(ContinuousVariable("patient"), bags // 3)


def test_folds_are_stratified_and_follow_their_seed():
    bags = make_bags(load_dataset("musk1"))
    folds = folds_of(bags, 10)
    for label in (0, 1):
        assert set(np.bincount(folds[label == bags.Y], minlength=10)) == {4, 5}
    assert (folds == folds_of(bags, 10)).all()
    assert (folds != folds_of(bags, 10, random_state=1)).any()


def test_a_group_stays_within_one_fold_and_is_no_feature():
    bags = quiet_bags(slides_of_patients(), group="patient", folds=5)
    assert [var.name for var in features_of(bags)] == ["x"]
    for folds in (bags.get_column("fold").astype(int), folds_of(bags, 5, random_state=3)):
        assert len(set(zip(bags.get_column("patient"), folds, strict=True))) == 20
        assert np.bincount(folds, weights=bags.Y).tolist() == [6] * 5


def test_the_group_can_come_from_the_sheet_of_labels(tmp_path):
    sheet = read_text(tmp_path, "bag,who,ill\nP1,u,yes\nN1,u,no\nP2,v,yes\nN2,v,no\n")
    bags = quiet_bags(four_bags(), labels=sheet, label="ill", group="who")
    n1, n2, p1, p2 = bags.get_column("fold")
    assert n1 == p1 != n2 == p2
    assert bags.domain["fold"].values == ("1", "2")


def test_a_group_that_splits_a_bag_is_refused():
    with pytest.raises(MILError, match=r'"x" cannot be the group.*"N1"'):
        quiet_bags(four_bags(), group="x")


def test_impossible_folds_are_refused():
    with pytest.raises(MILError, match="5 folds cannot be made of 4 labelled groups"):
        folds_of(quiet_bags(slides_of_patients(4), group="patient"), 5)
    with pytest.raises(MILError, match='Only one bag has the class "yes"'):
        folds_of(quiet_bags(four_bags())[:3], 2)
