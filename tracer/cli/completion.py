"""`tracer completion`: a static script, so that pressing Tab starts no Python."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import shtab

from tracer.cli.main import build_parser

_PATH_METAVARS = ("TARGET", "FILE", "PATH", "DIR")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh"))
    parser.epilog = 'Put  eval "$(tracer completion bash)"  in ~/.bashrc, or the like in ~/.zshrc.'


def main(arguments: argparse.Namespace) -> int:
    parser = build_parser(complete=True)
    for action in _actions(parser):
        if action.type is Path or action.metavar in _PATH_METAVARS:
            vars(action)["complete"] = shtab.FILE
    print(shtab.complete(parser, arguments.shell))
    return 0


def _actions(parser: argparse.ArgumentParser) -> Iterator[argparse.Action]:
    for action in parser._actions:
        yield action
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from _actions(command)
