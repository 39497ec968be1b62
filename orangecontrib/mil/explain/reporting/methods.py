"""A paragraph for a paper's methods: the data, the learner, its settings and how it was scored."""

from Orange import __version__ as orange_release

from orangecontrib.mil.data.findings import counted
from orangecontrib.mil.explain.bags import Source
from orangecontrib.mil.explain.checks import Chance, Folds
from orangecontrib.mil.explain.picks import Choice
from orangecontrib.mil.explain.rates import readings
from orangecontrib.mil.explain.reporting.trust import chance_figures, spread
from orangecontrib.mil.explain.review import Review
from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.modelling.provenance import Provenance, release, span


def methods_paragraph(choice: Choice, folds: Folds | None, chance: Chance | None = None) -> str:
    review = choice.review
    made = review.member.frame.provenance
    held_out = [*filter(None, [_folds(choice, folds), _test(choice)])]
    sentences = [
        _data(review, made) if made else "",
        review.method,
        f"The settings were: {_settings(review, made)}." * review.is_learned,
        choice.how_chosen,
        *(held_out or ["No held-out figures were computed; those on the bags in view flatter."]),
        _chance(chance) if chance else "",
        "Intervals are Wilson's 95% confidence intervals." * review.has_outcomes,
        _software(review, made),
    ]
    return " ".join(filter(None, sentences))


def _data(review: Review, made: Provenance) -> str:
    classes = ", ".join(f'{n:,} "{name}"' for name, n in made.class_sizes.items())
    read = f" The files were read {made.recipe.scale}." * bool(made.recipe.scale)
    label = f'The positive class was "{review.target}"'
    label += ", against all others" * bool(review.model.per_class)
    if review.member.is_numeric:
        classes, label = (
            f"with a median label of {review.member.middle:g}",
            f'The label was "{review.target}"',
        )
    return (
        f"The training data were {counted(sum(made.class_sizes.values()), 'bag')} ({classes}) of "
        f"{span(*made.bag_sizes)} instances each, {made.n_instances:,} in all, with "
        f"{counted(len(review.member.features), 'feature')}. {label}.{read}"
    )


def _settings(review: Review, made: Provenance | None) -> str:
    settings = dict(made.settings if made else review.model.learner.settings)
    seed = settings.pop("random_state", None)
    named = [f"{name.replace('_', ' ')} = {_value(value)}" for name, value in settings.items()]
    return ", ".join([*named, "no fixed random seed" if seed is None else f"random seed = {seed}"])


def _value(value: object) -> str:
    return "/".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _folds(choice: Choice, folds: Folds | None) -> str:
    if folds is None:
        return ""
    review = choice.review
    group = review.bag_sets[review.data_source].group
    together = f'bags of one "{group}" and identical bags' if group else "identical bags"
    bags = "" if review.data_source is Source.TRAINING else " of the bags on Data"
    part = review.own_part(folds.result)
    repeated = f", repeated {folds.repeats} times and averaged" * (folds.repeats > 1)
    text = (
        f"In stratified {folds.number}-fold cross-validation{bags}{repeated}, with {together} "
        "kept in one fold and the whole of the learning repeated in each, "
        f"{_figures(review.held_out_figures(part))}. {spread(part)}"
    )
    is_own = review.is_learners_own(choice.picked)
    return text if is_own else f"{text} This scores the learner, not the rule chosen by hand."


def _chance(chance: Chance) -> str:
    return (
        f"For a permutation test, {chance.number}-fold cross-validation of the whole learning was "
        f"repeated with the labels permuted, groups whole. {chance_figures(chance)}"
    )


def _test(choice: Choice) -> str:
    counts = choice.picked.counts.get(Source.TEST)
    if counts is None:
        return ""
    review = choice.review
    n_bags = int(review.bag_sets[Source.TEST].labelled.sum())
    text = f"On {counted(n_bags, 'test bag')}, {_figures(counts)}."
    if review.overlap or review.test_mirrors_training:
        return f"{text} These are optimistic, as the test bags overlap the training data."
    if choice.saw_test_bags(choice.picked):
        return f"{text} These are optimistic, as the rule was picked with the test bags in view."
    return text


def _figures(counts: Counts) -> str:
    first, second, third = (f"{each.name} was {each}" for each in readings(counts))
    return f"{first}, {second} and {third}"


def _software(review: Review, made: Provenance | None) -> str:
    used = f"Orange3-MIL {release()}, in Orange {orange_release}"
    if not review.is_learned or (made and made.release == release()):
        return f"The software was {used}."
    earlier = f"Orange3-MIL {made.release}" if made else "an earlier release"
    return f"The model was learned with {earlier}, and scored with {used}."
