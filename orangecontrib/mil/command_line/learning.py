"""Learning from a study: the front, the chosen rule, the saved model and the held-out figures."""

import sys
from argparse import Namespace
from typing import Any

from Orange.data import Table

from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.command_line.files import MODEL_ENDINGS, check_target, save_model
from orangecontrib.mil.command_line.study import (
    Study,
    bags_of,
    columns,
    naming_files,
    read_study,
    require_id,
)
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.evaluation.populations import find_populations
from orangecontrib.mil.files.reading import Options
from orangecontrib.mil.learners.base import BagLearner
from orangecontrib.mil.learners.ensemble import RuleEnsembleLearner
from orangecontrib.mil.learners.front import MOG3PMILearner, MOG3PMIModel
from orangecontrib.mil.learners.model import BagModel
from orangecontrib.mil.progress import SILENT, watched
from orangecontrib.mil.report.checks import Folds, cross_validate
from orangecontrib.mil.report.document import members_html, populations_html, save_page
from orangecontrib.mil.report.label_wording import wording_of
from orangecontrib.mil.report.populations import NONE_FOUND

RULES, MOST_LINES = 5, 52


def learn(args: Namespace) -> None:
    """The model is saved first: a study may be too small to cross-validate."""
    if args.save:
        check_target(args.save, MODEL_ENDINGS)
    if args.report:
        check_target(args.report, (".html", ".htm"))
    options = Options(not args.no_compensation, args.arcsinh, args.max_rows, args.class_from)
    study = read_study(args, options)
    with naming_files(args):
        bags = _labelled_bags(study, args)
        if args.populations:
            found = find_populations(bags, within=args.within)
            print("", "\n".join(map(str, found)) or NONE_FOUND, sep="\n")
            if args.report:
                _report(args.report, populations_html(found, bags, args.within, (), {}, SILENT))
            return
        model = (learner := _learner(args, label_of(bags)))(bags)
    for member in model.members.values():
        (_print_front if isinstance(member, MOG3PMIModel) else _print_sum)(member)
    if args.save:
        save_model(args.save, model)
        print(f'\nSaved the model as "{args.save}".', flush=True)
    folds = None
    try:
        with naming_files(args), watched(None, "Cross-validating") as progress:
            folds = cross_validate(learner, bags, 1, bool(args.hold_out_batches), progress)
        _print_held_out(model, folds)
    finally:
        if args.report and sys.exc_info()[0] in (None, MILError):
            _report(args.report, members_html(model, bags, None, folds, (), {}, SILENT))


def _report(path: str, body: str) -> None:
    save_page(path, body)
    print(f'\nSaved the report as "{path}".')


def _print_held_out(model: BagModel, folds: Folds) -> None:
    unit = "batches" if folds.by_batch else "folds"
    print(f"\nOn held-out bags, learning and choosing anew in each of {folds.number} {unit}:")
    for target, member in model.members.items():
        print(f"  {target}: {folds.of_target(target).chosen.summary}")
        print(f"  {wording_of(member).headline(folds.of_target(target))}")


def _learner(args: Namespace, label: Label) -> BagLearner:
    options: dict[str, Any] = {"within": args.within} | (
        {"choose": "balanced"} if args.balanced else {}
    )
    if label.classes and args.rules in (None, "1"):
        return MOG3PMILearner(**options)
    most = None if args.rules == "all" else int(args.rules or RULES)
    return RuleEnsembleLearner(max_rules=most, **options).for_label(label)


def _labelled_bags(study: Study, args: Namespace) -> Table:
    rows, sheet = study.rows, study.sheet
    require_id(rows, args.bag)
    if args.class_from and not rows.domain.class_var:
        raise MILError(f'--class-from "{args.class_from}" finds no label in any file\'s name.')
    if not args.label and sheet is None and not rows.domain.class_var:
        raise MILError(
            "Name the column of the label with --label, or give a --sheet or --class-from. "
            f"The data has {columns(rows)}."
        )
    return bags_of(
        study,
        args,
        by=args.bag,
        label=args.label,
        target_class=args.positive,
        covariates=args.covariate or (),
        ignore=args.ignore or (),
        use=args.use or (),
        group=False if args.no_group else args.group,
        batch=False if args.no_batch else args.batch,
        numeric=bool(args.numeric),
        at_least=args.at_least,
        event=False if args.no_event else args.event,
        event_value=args.event_value,
        order=args.order,
        position=args.position or (),
        keep_empty=bool(args.keep_empty),
        folds=2,  # of the column "fold", which is not used here
    )


def _print_front(model: MOG3PMIModel) -> None:
    print(f'\nThe front for "{model.target_class}", on the training bags:')
    print("  sensitivity  specificity  rule")
    for entry in model.front:
        mark = "*" if entry is model.chosen else " "
        print(f"{mark} {entry.sensitivity:11.0%}  {entry.specificity:11.0%}  {entry.rule}")
    print(f"\nChosen (*): {model}", flush=True)
    if model.alternatives:
        print("\nThese rules on other features do as well on the training bags:")
    for entry in model.alternatives:
        print(f"  {entry.sensitivity:11.0%}  {entry.specificity:11.0%}  {entry.rule}", flush=True)


def _print_sum(model: Any) -> None:
    lines = str(model).splitlines()
    more = [f"and {len(lines) - MOST_LINES:,} more, which --save keeps"] * (len(lines) > MOST_LINES)
    print("", *lines[:MOST_LINES], *more, sep="\n")
    print(f"\nOn the training bags: {model.training_figures.summary}", flush=True)
