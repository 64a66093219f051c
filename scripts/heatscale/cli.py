"""The command line. The commands that draw import their modules late, so that a sweep runs on Python alone."""

import argparse
import io
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import cast

from heatscale import __version__
from heatscale.bench import bench
from heatscale.bench.cases import CHOICES as BENCH_CHOICES
from heatscale.bench.cases import LEARNT, select
from heatscale.errors import InputError
from heatscale.sweep.calibrate import calibrate
from heatscale.sweep.command import Request, sweep_command
from heatscale.sweep.draft import init
from heatscale.sweep.forecast import against_measurement
from heatscale.sweep.nodes import nodes
from heatscale.sweep.process import Stopped
from heatscale.sweep.status import status

BAD_INPUT, MACHINE_FAULT = 2, 3


def _sweep(args: argparse.Namespace) -> int:
    return sweep_command(
        Request(args.sweep, args.machine, args.output, args.program, args.nodes, args.dry_run, not args.no_report)
    )


def _status(args: argparse.Namespace) -> int:
    return against_measurement(args.folder) if args.estimates else status(args.folder)


def _nodes(args: argparse.Namespace) -> int:
    return nodes(args.machine, args.rounds, args.threshold / 100)


def _calibrate(args: argparse.Namespace) -> int:
    return calibrate(args.file, args.machine, args.rounds, args.check)


def _init(args: argparse.Namespace) -> int:
    return init(args.file, args.partition, args.local, args.account)


def _bench(args: argparse.Namespace) -> int:
    return bench(select(vars(args), args.workers, args.repeats, args.full), args.machine, args.output)


def _report(args: argparse.Namespace) -> int:
    from heatscale.report import write_report

    write_report(*args.folders, output=args.output)
    return 0


def _plot(args: argparse.Namespace) -> int:
    from heatscale.report.plot import Request, plot

    plot(Request(**{name: value for name, value in vars(args).items() if name != "run"}))
    return 0


def _compare(args: argparse.Namespace) -> int:
    from heatscale.report.compare import compare

    return compare(args.old, args.new, args.threshold / 100)


def _show(args: argparse.Namespace) -> int:
    from heatscale.show import show

    show(args.file, args.output, args.field, args.step, args.animate, args.slice, args.scale)
    return 0


def _count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _counts(text: str) -> list[int]:
    return [_count(part) for part in text.split(",")]


def _sweep_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("sweep", metavar="SWEEP", help="a TOML file, or a shipped sweep such as quick")
    add("-o", "--output", type=Path, metavar="DIR", help="the result folder (default: one under heatscale-results/)")
    add("-m", "--machine", metavar="FILE", help="a machine file, or a shipped one (default: this computer)")
    add("--program", action="append", default=[], metavar="NAME=PATH", help="where an outside program is")
    add("--nodes", type=_counts, default=[], metavar="N,N", help="run only the points on these node counts")
    add(
        "--dry-run", action="store_true", help="check every point, and print its cost, the commands and the job scripts"
    )
    add("--no-report", action="store_true", help="do not make the report at the end")


def _plot_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", type=Path, nargs="+", metavar="DIR")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="a .pdf, .svg or .png")
    add("-y", dest="quantity", default="time", help="time (the default), speedup, efficiency, relative, rate, ...")
    add("--study", metavar="NAME", help="needed if there are several")
    add("--method", metavar="NAME", help="only its series, such as cg")
    add("--series", action="append", default=[], metavar="LABEL", help="only these, in this order; may be repeated")
    add("--label", dest="labels", action="append", default=[], metavar="TEXT", help="in the legend, one a series")
    add("--base", metavar="LABEL", help="the series whose first point is the base of speed-up")
    add("--size", metavar="WIDTH[xHEIGHT]", help="in inches (default: 3.4, one column of a paper)")
    add("--style", metavar="STYLE", help="a .mplstyle file, or one of matplotlib's styles")
    title = parser.add_mutually_exclusive_group()
    title.add_argument("--title", metavar="TEXT", help="(default: the problem and the machine)")
    title.add_argument("--no-title", dest="title", action="store_const", const="")


def _show_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE.h5", help="written by a driver's --output")
    add("-o", "--output", type=Path, help="a .png, .pdf, .svg or .gif (default: FILE.png or FILE.gif)")
    add("--field", choices=("u", "density", "energy"), default="u", help="(default: u)")
    when = parser.add_mutually_exclusive_group()
    when.add_argument("--step", type=int, metavar="N", help="(default: the latest)")
    when.add_argument("--animate", action="store_true", help="the whole series, as a GIF")
    add(
        "--slice",
        action="append",
        metavar="AXIS[=POSITION]",
        help="a plane of a 3D mesh, such as z=2.5; may be repeated (default: the three through the centre)",
    )
    add("--scale", choices=("linear", "log"), help="of the colours (default: to suit the values)")


def _bench_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    for name in LEARNT:
        add(f"--{name}", metavar="LIST", help="default: all that are built")
    for name, known in BENCH_CHOICES.items():
        add(f"--{name}", metavar="LIST", help="of " + ", ".join(known))
    add("--full", action="store_true", help="every driver and variant on every shape, not only on the first")
    add("--workers", type=_count, metavar="N", help="default: all cores, or all GPUs")
    add("--repeats", type=_count, default=1, metavar="N", help="runs of each case; the median is shown (default: 1)")
    add("-o", "--output", type=Path, metavar="DIR", help="keep the solves as a result folder")
    add("-m", "--machine", metavar="FILE", help="a machine file (default: this computer)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="heatscale", description="Scaling studies with the heatscale drivers.")
    parser.add_argument("--version", action="version", version=f"heatscale {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[[argparse.Namespace], int], words: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=words, description=words)
        sub.set_defaults(run=run)
        return sub

    _sweep_options(command("sweep", _sweep, "run, submit or resume a sweep, and report on it"))

    add = command("status", _status, "say how far a sweep has come; exit 1 until it has finished").add_argument
    add("folder", type=Path, metavar="DIR")
    add("--estimates", action="store_true", help="instead, print each point's estimated time beside the measured one")

    add = command(
        "init", _init, "draft a machine file, from a Slurm node if there is one, or this computer"
    ).add_argument
    add("file", type=Path, nargs="?", metavar="FILE", help="where to write it (default: print it)")
    add("--partition", metavar="NAME", help="the Slurm partition to describe (default: the cluster's own default)")
    add("--account", metavar="NAME", help="for the short job that reads a node's topology, and for the file")
    add("--local", action="store_true", help="describe this computer even if it has Slurm")

    add = command("nodes", _nodes, "run one short solve on every node at once; exit 1 if a host is slow").add_argument
    add("-m", "--machine", metavar="FILE", help="a machine file (default: this computer, or this allocation)")
    add("--rounds", type=_count, default=7, metavar="N", help="solves and probes on each node (default: 7)")
    add("--threshold", type=float, default=10, metavar="PERCENT", help="the least slowness that counts (default: 10)")

    add = command("calibrate", _calibrate, "write a simulated machine from timings of a real node").add_argument
    add("file", type=Path, metavar="FILE", help="the machine file to write, or with --check to read")
    add("-m", "--machine", metavar="FILE", help="the real machine (default: this computer, or this allocation)")
    add("--rounds", type=_count, default=3, metavar="N", help="runs of each case; the median counts (default: 3)")
    add("--check", action="store_true", help="print simulated times against real ones, and exit 1 if they differ")

    add = command("report", _report, "make report.html, figures and tables from result folders").add_argument
    add("folders", type=Path, nargs="+", metavar="DIR")
    add("-o", "--output", type=Path, metavar="DIR", help="where to write (default: into the one result folder)")

    _plot_options(command("plot", _plot, "draw one panel of a report, for a paper"))

    add = command("compare", _compare, "compare two result folders; exit 1 on a regression").add_argument
    add("old", type=Path, metavar="OLD")
    add("new", type=Path, metavar="NEW")
    add("--threshold", type=float, default=5, metavar="PERCENT", help="the least slowdown that counts (default: 5)")

    _show_options(command("show", _show, "draw a field from an HDF5 file: one step, or all as an animation"))
    _bench_options(command("bench", _bench, "time every solver, driver and variant against the machine's ceilings"))
    return parser


def _fail(message: object, exit_status: int) -> int:
    print(f"heatscale: {message}", file=sys.stderr)
    return exit_status


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="replace")
    try:
        return int(args.run(args))
    except InputError as error:
        return _fail(error, BAD_INPUT)
    except Stopped as stop:
        comfort = "; the finished runs are kept, and the same command resumes" * (args.run is _sweep)
        return _fail(f"stopped by {stop}{comfort}", 128 + stop.number)
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        return 128 + signal.SIGPIPE
    except (FileNotFoundError, FileExistsError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        return _fail(error, BAD_INPUT)
    except OSError as error:
        return _fail(error, MACHINE_FAULT)
