import copy
import pickle

from orangecontrib.mil import audit_bags
from tests.helpers import contents, four_bags, quiet_bags, rows_of


def test_pickled_bags_keep_the_findings_of_their_making_once():
    bags = quiet_bags(rows_of(["a", "a", "", "b", "B"], [[1], [2], [3], [4], [5]]))
    assert {"missing-ids", "similar-ids"} <= {finding.kind for finding in audit_bags(bags)}
    saved = pickle.dumps(bags)
    assert audit_bags(pickle.loads(saved)) == audit_bags(bags)
    assert saved.count(b"Left out 1 row") == 1


def test_a_copied_cell_among_the_others_owns_the_same_instances():
    bags = quiet_bags(four_bags())
    changed = bags.copy()
    with changed.unlocked(changed.metas):
        changed.metas[1, 0] = copy.copy(bags.metas[1, 0])
    assert contents(changed) == contents(bags)
