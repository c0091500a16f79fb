"""The options of the commands that hold a table of figures to budgets and a baseline."""

import argparse
import shlex

from tracer.analysis.report.limits import LimitOptions

_FORMATS = {
    "--json": "print the report as JSON",
    "--markdown": "print it as a comment for a pull request",
    "--sarif": "print what fails as SARIF 2.1.0",
}


def add_limits(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--budget",
        metavar="[NAME[()]=]BYTES",
        action="append",
        help="limit every thread or root (8K), a function's peak ('parse()=4K') or its frame "
        "(parse=256); NAME may be a glob",
    )
    add("--baseline", metavar="FILE", help="fail if a peak or a frame has grown past this file's")
    add("--update", action="store_true", help="write the baseline instead of failing")
    add("--tolerance", metavar="BYTES|N%", help="the growth that a baseline allows (default: 128)")
    add("--omit", metavar="GLOB", action="append", help="leave out the functions of these files")
    formats = parser.add_mutually_exclusive_group()
    for option, text in _FORMATS.items():
        formats.add_argument(option, action="store_true", help=text)


def limit_options(arguments: argparse.Namespace) -> LimitOptions:
    return LimitOptions(
        budget=arguments.budget,
        baseline=arguments.baseline,
        tolerance=arguments.tolerance,
        omit=arguments.omit,
        update=arguments.update,
    )


def accepting(arguments: argparse.Namespace) -> str:
    """The same command with --update, and in no special format."""
    kept = [word for word in arguments.words if word not in (*_FORMATS, "--update")]
    return shlex.join([*arguments.parser.prog.split(), *kept, "--update"])
