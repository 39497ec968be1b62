"""The flags, and which of them go together."""

import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

DESCRIPTION = (
    "Learn rules from files of instances, and print them with their cross-validated figures. "
    "With --model, predict new files instead."
)


_FLAGS = {
    "in labels_by": "in --sheet-id",
    "in MIL Data, or with numeric=True or at_least in make_bags": "with --numeric or --at-least",
    "tick it in MIL Data, or name it in use": "name it in --use",
    "change its role in MIL Data, or ": "",
    "group=False": "--no-group",
    "batch=False": "--no-batch",
    "event=False": "--no-event",
    "ame it in event_value": "ame it in --event-value",
    "ame it in event": "ame it in --event",
    "change that role in MIL Data, or ": "",
    "compensate=False": "--no-compensation",
    'compensate="always"': "--always-compensate",
    "name it in encoding": "name it in --encoding",
    "name it in sheet": "name it in --worksheet",
    "name them in columns": "name them in --rename",
}


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(prog="python -m orangecontrib.mil", description=DESCRIPTION)
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        metavar="FILE",
        help="a table with a row for each instance; or a folder, a pattern or several files, of "
        "which each is a bag; by default, Musk1",
    )
    add("--bag", action="append", metavar="COLUMN", help="the bag id; repeat for several columns")
    add("--label", metavar="COLUMN", help="the column to predict, in the sheet if there is one")
    add("--sheet", metavar="FILE", help="a sample sheet, with a row for each bag")
    add("--sheet-id", action="append", metavar="COLUMN", help="the sheet's column of bag ids")

    add = parser.add_argument_group("reading").add_argument
    add("--encoding", metavar="NAME", help="of text files, such as cp1251 or shift_jis")
    add("--worksheet", metavar="NAME", help="the sheet of a workbook that holds the instances")
    add(
        "--h5ad-layer",
        dest="worksheet",
        metavar="NAME",
        help='a layer to read in place of X, or "raw"',
    )
    add("--worksheet-of-labels", metavar="NAME", help="the same for the workbook given as --sheet")
    add(
        "--rename",
        action="append",
        metavar="OLD=NEW",
        help="read a column under another name, or drop it with OLD=; repeat for several",
    )
    add(
        "--always-compensate",
        action="store_true",
        help="apply each FCS file's matrix, also where that is in doubt or others have none",
    )

    add = parser.add_argument_group("learning").add_argument
    for_learning = [
        add("--positive", metavar="CLASS", help="the class that the rules describe"),
        add(
            "--class-from",
            metavar="PATTERN",
            help='take each file\'s label from its name, as in "sick|well", or from its "folder"',
        ),
        add(
            "--covariate",
            action="append",
            metavar="COLUMN",
            help="a column of the sheet that rules may use; repeat for several",
        ),
        add(
            "--ignore",
            action="append",
            metavar="COLUMN",
            help="a column that rules may not use; repeat for several",
        ),
        add(
            "--use",
            action="append",
            metavar="COLUMN",
            help='a column that was set aside, or "bag size", for rules to use; repeat for several',
        ),
        add("--group", metavar="COLUMN", help="bags that share its value are held out together"),
        add("--no-group", action="store_true", default=None, help="no bags are related"),
        add("--batch", metavar="COLUMN", help="the labels are compared within each of its values"),
        add("--no-batch", action="store_true", default=None, help="the study has no batches"),
        add(
            "--hold-out-batches",
            action="store_true",
            default=None,
            help="cross-validate by holding out each batch in turn",
        ),
        add(
            "--order", metavar="COLUMN", help="the rows' order, by which signals get their changes"
        ),
        add(
            "--position",
            action="append",
            metavar="COLUMN",
            help="a column of the rows' place, by which they get neighbours; repeat for x and y",
        ),
        add("--keep-empty", action="store_true", default=None, help="an id without rows is a bag"),
        add("--arcsinh", type=float, metavar="COFACTOR", help="put markers on the arcsinh scale"),
        add("--max-rows", type=int, metavar="N", help="draw at most N rows from each file"),
        add(
            "--no-compensation",
            action="store_true",
            default=None,
            help="do not apply the spillover matrices of FCS files",
        ),
        add("--numeric", action="store_true", default=None, help="keep the label a number"),
        add("--at-least", type=float, metavar="NUMBER", help="cut a numeric label in two here"),
        add(
            "--event", metavar="COLUMN", help="says whether the time in --label ended in the event"
        ),
        add("--event-value", metavar="VALUE", help="the value of that column that means the event"),
        add("--no-event", action="store_true", default=None, help="no time is censored"),
        add("--balanced", action="store_true", default=None, help="weigh both classes equally"),
        add("--within", metavar="CONDITIONS", help='a parent population, such as "CD3 >= 3"'),
        add(
            "--populations",
            action="store_true",
            default=None,
            help="list the populations that differ, instead of learning a model",
        ),
        add(
            "--rules",
            metavar="N",
            help='the most rules of a scorecard, or "all" for the full ensemble; by default one '
            "rule for classes, and 5 for any other label",
        ),
        add("--report", metavar="FILE.html", help="save a report, with a script that repeats this"),
        add("--save", metavar="MODEL.pkcls", help="save the model"),
    ]

    add = parser.add_argument_group("predicting").add_argument
    add("--model", metavar="MODEL.pkcls", help="a saved model; open only one that you trust")
    add("--output", metavar="FILE", help="save the predictions as .csv or .xlsx")

    add("--align", action="store_true", help="move each batch's features to the training data's")
    args = parser.parse_intermixed_args(argv)
    given = [a.option_strings[0] for a in for_learning if getattr(args, a.dest) is not None]
    if args.model and given:
        parser.error(f"{given[0]} is for learning. A model reads new files as it read its own.")
    if args.output and not args.model:
        parser.error("--output is for the predictions of a --model. To save a model, use --save.")
    if args.align and not args.model:
        parser.error("--align is for the new files of a --model.")
    if not args.files and (
        args.model or args.sheet or set(given) - {"--positive", "--save", "--report"}
    ):
        parser.error("Name the file or the folder of instances.")
    if not args.sheet and (args.sheet_id or args.covariate or args.worksheet_of_labels):
        parser.error("--sheet-id, --covariate and --worksheet-of-labels need the --sheet.")
    if any("=" not in pair for pair in args.rename or ()):
        parser.error("--rename takes a column's name, =, and its new name, as in CD8a=CD8.")
    if args.always_compensate and args.no_compensation:
        parser.error("Give either --always-compensate or --no-compensation.")
    if args.group and args.no_group:
        parser.error("Give either --group or --no-group.")
    if args.no_batch and (args.batch or args.hold_out_batches):
        parser.error("--no-batch goes with neither --batch nor --hold-out-batches.")
    if args.class_from and args.label:
        parser.error("Give the label with either --class-from or --label.")
    if args.class_from and args.sheet:
        parser.error("A sheet holds the label too: name its --label instead of --class-from.")
    if args.numeric and (args.positive or args.at_least is not None):
        parser.error("A --numeric label has no classes. For two, give --at-least instead.")
    if args.rules and not (args.rules == "all" or args.rules.isdecimal()):
        parser.error('--rules takes a whole number or "all".')
    if args.no_event and (args.event or args.event_value):
        parser.error("--no-event goes with neither --event nor --event-value.")
    if args.populations and (args.save or args.rules):
        parser.error("--populations learns no model, and so takes neither --save nor --rules.")
    return args


def with_flags(message: str) -> str:
    """The library's cures name its own arguments."""
    message = re.sub(r'(use|ignore)=\[(".*?")\]', r"--\1 \2", message)
    for words, flag in _FLAGS.items():
        message = message.replace(words, flag)
    return message
