"""Snapshots of the corpus stay the same when all but the program's behaviour changes."""

import tempfile
from functools import partial

from tests.support.corpus import csmith_cases, torture_cases
from tests.support.snapshots import assert_same, disturbed_text, snapshot_text
from tests.support.totals import skipped
from tests.sweeps.sweep import on_build, sweep
from tracer.analysis.snapshot.text import parse


def check(program):
    if program.source.stem == "20090113-1":
        return skipped("adds up an array that it never set")
    text = snapshot_text(program.source, flags=program.flags)
    assert str(parse(text, program.name)) == text
    with tempfile.TemporaryDirectory() as directory:
        assert_same(text, disturbed_text(program.source, program.flags, directory))
    return {"programs": 1, "lines": text.count("\n")}


if __name__ == "__main__":
    sweep(partial(on_build, check), torture_cases() + csmith_cases(), count=600)
