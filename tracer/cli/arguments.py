"""The arguments that commands share: a target, the compiler's flags and the guest's world."""

import argparse
import re
from itertools import islice
from pathlib import Path

from tracer.build.flags import split_flags, takes_value
from tracer.build.spelling import expanded
from tracer.text import parse_size


def byte_count(text: str) -> int:
    """`4096`, `8K`, `2M` or `1G`."""
    size = parse_size(text)
    if size is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 4096, 8K or 2M")
    return size


def count(text: str) -> int:
    """`1000`, `1_000` or `1,000`."""
    if not re.fullmatch(r"[0-9][0-9_,]{0,24}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(re.sub("[_,]", "", text))


def add_target(parser: argparse.ArgumentParser, required: bool = True) -> None:
    """Everything that `session.Session` reads."""
    parser.usage = "%(prog)s TARGET... [GCC FLAGS] [OPTIONS] [-- PROGRAM ARGUMENTS]"
    parser.epilog = "gcc's flags are typed as gcc takes them; the default is -m64 -O0 -g."
    parser.add_argument(
        "targets",
        metavar="TARGET",
        type=Path,
        nargs="+" if required else "*",
        help="source files with any objects to link, an ELF program, or a stored trace",
    )
    group = parser.add_argument_group("building and running", argument_default=argparse.SUPPRESS)
    add = group.add_argument
    add("--cc", metavar="COMPILER", help="the compiler (default: gcc)")
    add("--entry", metavar="CALL", help="call one function, as in 'sum({1, 2, 3}, 3)'")
    add("--prototype", metavar="C", help="its declaration, for assembly: 'int sum(int *, int)'")
    add("--env", metavar="K=V", type=_variable, action="append", help="set a guest variable")
    add("--tty", action=argparse.BooleanOptionalAction, help="make descriptors 0-2 terminals")
    add("--stack-size", metavar="BYTES", type=byte_count, help="the main stack (default: 8M)")
    add("--seed", metavar="N", type=count, help="pick another thread schedule")
    add("--allow-read", metavar="PATH", action="append", help="let the guest read this too")
    add("--allow-write", metavar="DIR", action="append", help="let the guest change real files")
    add("--user", metavar="GLOB", action="append", help="count a function or library as user code")
    add("--not-user", metavar="GLOB", action="append", help="count one as library code")
    add("--max-steps", metavar="N", type=count, help="stop after N instructions (2 or 20 billion)")
    add("--max-size", metavar="BYTES", type=byte_count, help="stop once the trace is this big (8G)")


def add_process(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--process", metavar="N", help="only this process; N.1 is the first program that it ran"
    )


def parse(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    """Parse a command's words. gcc's flags go to `flags`, and what follows `--` to `args`."""
    cut = argv.index("--") if "--" in argv else len(argv)
    words, own, others = iter(argv[:cut]), list[str](), list[str]()
    for word in words:
        action = parser._option_string_actions.get(word.partition("=")[0])
        if action is None or action.nargs == "+":
            # An option that takes several values must stay before them.
            others += [word, *islice(words, takes_value(word))]
        else:
            # The value of one of tracer's options, as in `--left -O2`, is not a flag for gcc.
            own.append("=".join([word, *islice(words, action.nargs is None and "=" not in word)]))
    response_files: list[Path] = []
    flags, rest = split_flags(list(expanded(others, response_files)))
    arguments = parser.parse_args([*own, *rest])
    arguments.flags, arguments.args, arguments.words = flags, argv[cut + 1 :], argv
    arguments.response_files = response_files
    return arguments


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE")
    return name, value
