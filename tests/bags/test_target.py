import pickle

import numpy as np
import pytest
from Orange.data import DiscreteVariable, Domain, Table
from Orange.evaluation import CrossValidation
from Orange.preprocess import Remove
from Orange.widgets.data.owconcatenate import OWConcatenate
from Orange.widgets.data.oweditdomain import CategoriesMapping, Rename, apply_transform
from Orange.widgets.tests.base import WidgetTest

from orangecontrib.mil import MOG3PMILearner, unpack_bags
from orangecontrib.mil.bags.target import positive_class
from tests.helpers import findings, quiet_bags, rows_of


def parts(labels=(0, 1, 1), classes=("faulty", "ok"), **options):
    x = np.arange(len(labels), dtype=float)[:, None]
    return quiet_bags(rows_of(range(len(labels)), x, labels, classes=classes), **options)


def edited(table, *mapping):
    """As by Edit Domain, whose mapping also gives the new order."""
    edits = [Rename("state"), CategoriesMapping(mapping)] if mapping else [Rename("state")]
    var = apply_transform(table.domain.class_var, table, edits)
    return table.transform(Domain(table.domain.attributes, var, table.domain.metas))


def positive(table):
    return positive_class(table.domain.class_var)


@pytest.mark.parametrize("named", [None, "faulty"])
@pytest.mark.parametrize(
    ("mapping", "expected"),
    [
        ([("faulty", "broken"), ("ok", "working")], "broken"),
        ([("ok", "yes"), ("faulty", "no")], "no"),
        ([("faulty", "ok"), ("ok", "faulty")], "ok"),
        ([("ok", "ok"), ("faulty", "faulty")], "faulty"),
        ([], "faulty"),
    ],
)
def test_the_positive_class_follows_its_value_through_edit_domain(named, mapping, expected):
    bags = edited(edited(parts(target_class=named), *mapping))
    for table in (bags, pickle.loads(pickle.dumps(bags)), quiet_bags(unpack_bags(bags))):
        assert positive(table).value == expected
        assert (f'"{expected}" is taken' in positive(table).guess) == (named is None)


def test_the_positive_class_follows_a_merge_and_the_removal_of_unused_values():
    bags = parts([0, 1, 2], "abc", target_class="a")
    assert positive(edited(bags, ("c", "z"), ("a", "m"), ("b", "m"))) == ("m", "")
    assert positive(Remove(class_flags=Remove.RemoveUnusedValues)(bags[:2])) == ("a", "")


def test_a_guess_is_still_one_after_saving(tmp_path):
    bags = parts([0, 0, 1], ("3", "4"))
    bags.save(str(tmp_path / "bags.tab"))
    assert positive(Table(str(tmp_path / "bags.tab"))) == positive(bags) == ("4", "rarer")


@pytest.mark.parametrize(
    ("classes", "expected", "reason"),
    [(("diseased", "healthy"), "diseased", "names"), ("ba", "b", "sorts last")],
)
def test_with_classes_of_equal_size_the_guess_says_what_it_went_by(classes, expected, reason):
    bags = parts([0, 1], classes)
    message = findings(bags)["guessed-target"].message
    assert positive(bags).value == expected and positive(bags).guess == message
    assert reason in message and "rarer" not in message


@pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning")
def test_a_label_that_was_made_after_the_bags_has_one_guess_in_every_fold():
    bags = parts(np.arange(6) % 2)
    domain = Domain(bags.domain.attributes, DiscreteVariable("new", "uv"), bags.domain.metas)
    bags = Table.from_numpy(domain, bags.X, bags.Y, bags.metas)
    validation = CrossValidation(k=6, stratified=False, store_models=True)
    models = validation(bags, [MOG3PMILearner()]).models
    assert {model.target_class for model in models.ravel()} == {positive(bags).value}
    assert "none is marked" in positive(bags).guess


class TestConcatenate(WidgetTest):
    def test_a_chosen_positive_class_outlives_another_tables_guess(self):
        chosen, guessed = parts(target_class="ok"), parts([1, 0, 0], ("ok", "faulty"))
        for tables in ((chosen, guessed), (guessed, chosen)):
            widget = self.create_widget(OWConcatenate)
            for key, table in enumerate(tables):
                self.send_signal(widget.Inputs.additional_data, table, key, widget=widget)
            assert positive(self.get_output(widget.Outputs.data, widget)) == ("ok", "")
