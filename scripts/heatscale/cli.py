"""The command line. Each command imports what it needs, so that a sweep does not wait for matplotlib."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from heatscale.errors import InputError


def _report(args: argparse.Namespace) -> int:
    from heatscale.report import write_report

    write_report(args.folder)
    return 0


def _compare(args: argparse.Namespace) -> int:
    from heatscale.report.compare import compare

    return compare(args.old, args.new, args.threshold / 100)


def _show(args: argparse.Namespace) -> int:
    from heatscale.show import main as show

    return show(args.rest)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="heatscale", description="Scaling studies of the heatscale drivers.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    report = commands.add_parser("report", help="make report.html, summary.csv and figures/ from a result folder")
    report.add_argument("folder", type=Path, metavar="DIR")
    report.set_defaults(run=_report)

    compare = commands.add_parser("compare", help="compare two result folders; exit 1 on a regression")
    compare.add_argument("old", type=Path, metavar="OLD")
    compare.add_argument("new", type=Path, metavar="NEW")
    compare.add_argument("--threshold", type=float, default=5, metavar="PERCENT", help="least slowdown that counts (5)")
    compare.set_defaults(run=_compare)

    # No prefix character matches, so that every argument, --help too, goes to the parser in show.py.
    show = commands.add_parser("show", help="draw the fields in an HDF5 file", add_help=False, prefix_chars="\0")
    show.add_argument("rest", nargs="*")
    show.set_defaults(run=_show)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        return int(args.run(args))
    except InputError as error:
        print(f"heatscale: {error}", file=sys.stderr)
        return 2
