"""What `make_bags` makes of each column when it is told nothing, and how that is taken back."""

import numpy as np
import pandas as pd
import pytest

from orangecontrib.mil import MILError, MILWarning, MOG3PMILearner, make_bags, unpack_bags
from tests.helpers import features_of, findings, read_text, target_of
from tests.studies import bags_of, is_ill, noise, number, table_of, windows, with_patients

RANDOM = np.random.default_rng(0).random(10_000)


def names(bags):
    return [var.name for var in features_of(bags)]


def n_parted(bags, truth):
    """The true groups that have bags in several folds."""
    return int((pd.Series(bags.get_column("fold")).groupby(truth).nunique() > 1).sum())


def in_bag(frame):
    return frame.groupby("bag").cumcount().to_numpy()


def anything(frame):
    return RANDOM[: len(frame)] * 1000


# --- Groups


@pytest.mark.parametrize("name", ["Patient", "donor_id", "SubjectID", "Mouse No.", "machine"])
@pytest.mark.parametrize("where", ["rows", "sheet", "id"])
def test_a_subject_that_repeats_is_the_group(name, where):
    frame = with_patients(noise(30), name)
    sheet = table_of(frame[["bag", "ill", name]].drop_duplicates())
    bags = {
        "rows": lambda: bags_of(frame),
        "sheet": lambda: bags_of(frame[["bag", "a", "b"]], labels=sheet),
        "id": lambda: bags_of(frame.assign(bag=number(frame) % 5), by=[name, "bag"]),
    }[where]()
    assert n_parted(bags, np.arange(30) // 5) == 0 and names(bags) == ["a", "b"]
    assert f'"{name}" is taken as the group' in findings(bags)["guessed-group"].message


@pytest.mark.parametrize("name", ["Sex", "Site", "patient age", "machine_type", "Donor sex"])
def test_what_only_describes_a_subject_is_no_group(name):
    frame = noise()
    assert "fold" not in bags_of(frame.assign(**{name: number(frame) % 3})).domain


def test_a_flag_for_patients_is_a_copy_of_the_label_and_no_group():
    bags = bags_of((frame := noise()).assign(Patient=frame["ill"]))
    assert "fold" not in bags.domain and names(bags) == ["a", "b"]


def test_a_subject_within_the_ids_is_the_group_if_it_repeats():
    frame = noise()
    for n_samples in 1, 3:
        ids = [f"Patient{i // n_samples:02}_visit{i % n_samples}.fcs" for i in number(frame)]
        bags = bags_of(frame.assign(bag=ids))
        assert ("fold" in bags.domain) == (n_samples > 1)
    assert n_parted(bags, np.arange(24) // 3) == 0


def test_a_group_can_be_declined_and_a_donor_of_hydrogen_bonds_is_none():
    assert "fold" not in bags_of(with_patients(noise(30)), group=False).domain
    bags = bags_of((frame := noise()).assign(donor=in_bag(frame) % 2))
    assert "fold" not in bags.domain and "donor" in names(bags)


@pytest.mark.parametrize("group", [None, "Patient"])
def test_a_group_with_the_blanks_of_merged_cells_is_refused(group):
    frame = with_patients(noise(30))
    frame["Patient"] = frame["Patient"].where(number(frame) % 5 == 0)
    with pytest.raises(MILError, match=r'"Patient" is blank for 24 of 30 bags: "s001".*Merged'):
        bags_of(frame, group=group)
    assert len(bags_of(frame, group=False)) == 30


def test_bags_with_groups_are_not_saved_where_the_groups_would_be_lost(tmp_path):
    with pytest.raises(OSError, match=r'no place for the group "Patient".*\.pkl'):
        bags_of(with_patients(noise(30))).save(str(tmp_path / "bags.arff"))


@pytest.mark.parametrize(("size", "step"), [(30, 3), (30, 15), (400, 100)])
def test_windows_that_share_their_rows_stay_in_one_fold(size, step):
    bags = bags_of(windows(size=size, step=step).sample(frac=1, random_state=0))
    assert n_parted(bags, np.arange(48) // 6) == 0 and len(set(bags.get_column("fold"))) == 8


def test_a_few_windows_that_nearly_all_overlap_are_found_too():
    assert n_parted(bags_of(windows(4, 3)), np.arange(12) // 3) == 0


def test_the_windows_of_one_series_are_held_out_in_stretches():
    frame = windows(1, 40)
    groups = bags_of(frame.assign(ill=np.where(number(frame) % 8 < 4, "no", "yes"))).get_column(
        "group"
    )
    assert n_changes(groups) == 9


def n_changes(values):
    return np.count_nonzero(values[1:] != values[:-1])


@pytest.mark.parametrize("n_kinds", [8, 100, 1000])
def test_molecules_that_share_common_atoms_are_not_joined(n_kinds):
    frame, random = noise(100, 12), np.random.default_rng(0)
    frame[["a", "b"]] = random.random((n_kinds, 2))[random.zipf(1.3, len(frame)) % n_kinds]
    assert "fold" not in bags_of(frame).domain


# --- Columns that are no measurement

SET_ASIDE = {
    "cell_id": lambda f: np.arange(len(f)),
    "trans_id": lambda f: np.argsort(anything(f)) * 7,
    "ObjectNumber": lambda f: in_bag(f) + 1,
    "Unnamed: 0": lambda f: np.arange(len(f)),
    "k": lambda f: np.arange(len(f)) + 500,
    "Centroid X µm": anything,
    "cellx": anything,
    "Location_Center_Y": anything,
    "centroid-0": anything,
    "name": lambda f: "Ms " + f["bag"],
    "timestamp": lambda f: np.arange(len(f)) * 0.37,
    "TrueLabel": lambda f: in_bag(f) % 3,
    "IC50_nM": lambda f: 10.0 ** (RANDOM[number(f)] - 2 * is_ill(f)),
    "diagnosis": lambda f: np.where(is_ill(f), "AML", "none"),
    "CD25": lambda f: np.where(is_ill(f), anything(f), np.nan),
    "CD127": lambda f: np.where(is_ill(f), anything(f), 0),
}
FEATURES = {
    "time": anything,
    "retention_time": anything,
    "t": in_bag,
    "atomic_number": lambda f: np.array([1, 6, 7, 8])[(anything(f) % 4).astype(int)],
    "cluster_id": lambda f: anything(f) // 200,
    "x": anything,
    "acc_x": anything,
    "age": lambda f: 20 + RANDOM[number(f)] * 60 // 1,
    "CD3": lambda f: np.where(anything(f) < 100, np.nan, anything(f)),
    "lesion": lambda f: 1.0 * (is_ill(f) & (in_bag(f) == 3)),
}


@pytest.mark.parametrize("name", SET_ASIDE)
def test_what_is_no_measurement_or_gives_the_label_away_is_carried_and_that_is_said(name):
    frame = noise(size=np.arange(24) % 5 + 8)
    rows = table_of(frame.assign(**{name: SET_ASIDE[name](frame)}))
    with pytest.warns(MILWarning, match=f'Set aside "{name}"'):
        bags = make_bags(rows, by="bag", label="ill")
    assert names(bags) == ["a", "b"] and name in unpack_bags(bags).domain
    assert names(make_bags(rows, by="bag", label="ill", use=[name])) == ["a", "b", name]


def test_measurements_stay_features_whatever_their_names_resemble():
    frame = noise(size=np.arange(24) % 5 + 8)
    bags = bags_of(frame.assign(**{name: make(frame) for name, make in FEATURES.items()}))
    assert names(bags) == ["a", "b", *FEATURES]


def test_time_and_bare_axes_are_carried_only_among_the_measurements_of_cells():
    frame = noise().assign(Time=anything, x=anything, y=anything)
    assert names(bags_of(frame.assign(z=anything))) == ["a", "b", "Time", "x", "y", "z"]
    assert names(bags_of(frame.rename(columns={"a": "FSC-A", "b": "CD3"}))) == ["FSC-A", "CD3"]


def test_a_covariate_that_was_declared_is_used_even_if_it_tells_the_label():
    frame = noise()
    sheet = frame[["bag", "ill"]].assign(dose=number(frame) * 2.5).drop_duplicates()
    for option in "covariates", "use":
        bags = bags_of(frame[["bag", "a"]], labels=table_of(sheet), **{option: "dose"})
        assert names(bags) == ["a", "dose"]


# --- The number of instances


def test_events_are_never_counted_and_are_drawn_down_if_their_number_tells_the_class():
    for sizes, n_rows in ((np.arange(24) % 4 * 10 + 40, 1320), (np.repeat([40, 80], 12), 960)):
        frame = noise(size=sizes).rename(columns={"a": "FSC-A"})
        bags = bags_of(frame)
        assert len(unpack_bags(bags)) == n_rows
        texts = [str(entry.rule) for entry in MOG3PMILearner(generations=10)(bags).front]
        assert not [text for text in texts if "instances" in text and "%" not in text]


def test_for_a_table_of_large_bags_whose_size_tells_the_class_the_user_is_asked():
    frame = noise(size=np.repeat([40, 80], 12))
    with pytest.raises(MILError, match=r'ignore=\["bag size"\].*use=\["bag size"\]'):
        bags_of(frame)
    assert len(unpack_bags(bags_of(frame, ignore=["bag size"]))) == 24 * 40
    lesions = noise(size=np.repeat([2, 6], 12))
    for bags in bags_of(frame, use=["bag size"]), bags_of(lesions):
        assert str(MOG3PMILearner(generations=10)(bags).rule).startswith("the bag has at least")


# --- Labels and cells


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [
        ("leukaemia", "healthy", "leukaemia"),
        ("sick", "well", "sick"),
        ("post", "pre", "post"),
        ("tumour", "adjacent", "tumour"),
        ("oak", "elm", "elm"),
    ],
)
def test_the_names_decide_the_positive_class_and_rarity_only_after_them(common, rare, positive):
    frame = (frame := noise()).assign(ill=np.where(number(frame) < 17, common, rare))
    assert target_of(bags_of(frame)) == positive
    assert target_of(bags_of(frame, target_class=rare)) == rare


@pytest.mark.parametrize(
    ("values", "n_classes"),
    [
        *((("yes", "no", gap), 2) for gap in ("unknown", "n.d.", "-", "Not evaluable")),
        (("+", "-", "++"), 3),
        (("none", "mild", "severe"), 3),
        (("known", "unknown", "known"), 2),
    ],
)
def test_a_word_for_no_label_is_no_class(values, n_classes):
    bags = bags_of((frame := noise()).assign(ill=np.array(values)[number(frame) % 3]))
    assert len(bags.domain.class_var.values) == n_classes
    assert np.isnan(bags.Y).sum() == 8 * (len(set(values)) - n_classes)


def test_a_bound_among_whole_numbers_is_refused_and_chromosomes_are_categories(tmp_path):
    def bags(cells):
        lines = (f"b{i // 6},{i % 7}.5,{cell},{i // 6 % 2}" for i, cell in enumerate(cells))
        rows = read_text(tmp_path, "\n".join(["bag,a,v,ill", *lines]))
        return make_bags(rows, by="bag", label="ill")

    with pytest.raises(MILError, match='"v" should hold numbers, but has "<20"'):
        bags([*(20 + i * 7 % 30 for i in range(59)), "<20"])
    with pytest.warns(MILWarning, match='"v" is used as categories'):
        assert features_of(bags([*range(1, 23), "X", "Y"] * 2))[1].values[-3:] == ("22", "X", "Y")


def test_text_with_too_many_values_for_categories_is_said_to_be_set_aside(tmp_path):
    frame = noise(60).assign(gene=lambda frame: [f"G{i * 7 % 150}" for i in frame.index])
    rows = read_text(tmp_path, frame.to_csv(index=False))
    with pytest.warns(MILWarning, match='Set aside "gene". It has too many values'):
        make_bags(rows, by="bag", label="ill")
    assert names(make_bags(rows, by="bag", label="ill", use="gene")) == ["a", "b", "gene"]


def test_bags_do_not_follow_later_edits_of_their_rows():
    rows = table_of(noise()).copy()
    bags = make_bags(rows, by="bag", label="ill")
    before = unpack_bags(bags).X.copy()
    with rows.unlocked():
        rows.X[:] = 0
    np.testing.assert_array_equal(unpack_bags(bags).X, before)
