"""Runs a gate in this process."""

import io
from contextlib import redirect_stderr, redirect_stdout

from tracer.cli.main import main

GATES = "check", "usage --budget 1M", "snapshot --file a.stack --update"


def gate(command, *words, stderr=True):
    """The exit status, and what was printed."""
    output = io.StringIO()
    with redirect_stdout(output), redirect_stderr(output if stderr else io.StringIO()):
        status = main([*command.split(), *map(str, words)])
    return status, output.getvalue()
