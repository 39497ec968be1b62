"""FlowKit, given our Gating-ML and the raw FCS file, has to count the same cells."""

import io

import flowkit
import numpy as np
import pytest

from orangecontrib.mil import (
    MILError,
    MOG3PMILearner,
    RuleEnsembleLearner,
    find_populations,
    make_bags,
    read_instances,
)
from tests import studies
from tests.cytometer import fcs

pytestmark = pytest.mark.filterwarnings("ignore")
CHANNELS = {"FSC-A": "", "FL1-A": "CD3", "FL2-A": "CD8 <&>", "FL3-A": "CD19"}
MATRICES = {
    "all dyes": "3,FL1-A,FL2-A,FL3-A,1,0.2,0.1,0.3,1,0,0,0.15,1",
    "some dyes": "2,FL2-A,FL1-A,1,0.25,0.5,1",
    "none": None,
}


def study(folder, matrix, **options):
    for name, rows in studies.changing(12, size=300, B=4)[0].groupby("bag"):
        events = 50 * np.sinh(rows[["a", "CD3", "CD8", "CD19"]].to_numpy())
        path = folder / f"{name}_{rows.ill.iloc[0]}.fcs"
        path.write_bytes(fcs(events, CHANNELS, SPILLOVER=MATRICES[matrix]))
    return make_bags(read_instances(folder, label_from="yes|no", **options))


def their_cells(xml, path, name="Population"):
    gates = flowkit.parse_gating_xml(io.BytesIO(xml.encode()))
    return gates.gate_sample(flowkit.Sample(str(path))).get_gate_membership(name)


@pytest.mark.parametrize(
    ("matrix", "options"),
    [(name, {"arcsinh": 50}) for name in MATRICES] + [("all dyes", {"compensate": False})],
)
def test_flowkit_finds_the_same_cells(tmp_path, matrix, options):
    bags, first = study(tmp_path, matrix, **options), min(tmp_path.iterdir())
    model, cut = MOG3PMILearner(generations=2)(bags), 4.5 if "arcsinh" in options else 2500
    for text in (
        str(model.rule),
        f'CD3 >= {cut} AND "CD8 <&>" < {cut} AND "FSC-A" > 20',
        f'CD19 > {cut} OR (CD3 >= {cut} AND ("CD8 <&>" > {cut} OR "FSC-A" <= 20))',
        f'AT LEAST 9% of instances WITHIN CD3 >= {cut}: "CD8 <&>" >= {cut}',
    ):
        own = model.with_rule(text)
        ours = own.describe_instances(bags[:1]).get_column("Match") == 1
        assert ours.any() and not ours.all()
        assert (their_cells(own.to_gating_ml(), first) == ours).all()


def test_a_population_and_a_scorecard_have_gates(tmp_path, brief_ensembles):
    bags, first = study(tmp_path, "all dyes", arcsinh=50), min(tmp_path.iterdir())
    population = find_populations(bags)[0]
    assert (their_cells(population.to_gating_ml(), first) == population.matches(bags[:1])).all()
    card = RuleEnsembleLearner(max_rules=2, quantifiers=["share"])(bags)
    one = population.model.with_rule(card.rules[0]).describe_bags(bags[:1]).get_column("Matches")
    name = "Rule_1" if card.rules[1:] else "Population"
    assert their_cells(card.to_gating_ml(), first, name).sum() == one[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("SUM(CD3) > 9", "no condition"), ("CD3 IS MISSING", "is none"), ("TRUE", "no condition")],
)
def test_what_the_format_cannot_hold_is_refused(tmp_path, text, cause):
    model = MOG3PMILearner(generations=1)(study(tmp_path, "none"))
    with pytest.raises(MILError, match=f"Gating-ML holds only .*{cause}"):
        model.with_rule(text).to_gating_ml()
