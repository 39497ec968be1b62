"""`python -m orangecontrib.mil`. Its parts are in `command_line`."""

import io
import sys
import warnings
from collections.abc import Sequence

from orangecontrib.mil.command_line.arguments import parse, with_flags
from orangecontrib.mil.command_line.learning import learn
from orangecontrib.mil.command_line.predicting import predict
from orangecontrib.mil.errors import MILError


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's code page may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    args = parse(argv)
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _tell("Warning", message)
        try:
            (predict if args.model else learn)(args)
        except MILError as error:
            _tell("Error", error)
            return 1
    return 0


def _tell(kind: str, message: object) -> None:
    print(with_flags(f"{kind}: {message}"), file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main())
