"""Each buggy program is caught by its rule on its line. tests/sweeps/check_bugs.py does more."""

from itertools import groupby

import pytest

from tests.support.bugs import DIRECTORY, Bug, alarms_in, all_bugs, findings_of
from tracer.render.check.finding import RULES

# One bitness for each program, in turns.
BUGS = [
    (builds := list(same))[number % len(builds)]
    for number, (_, same) in enumerate(groupby(all_bugs(), key=lambda bug: bug.path))
]
STILL_SEEN_WHEN_OPTIMIZED = ("strcpy", "callee_pointer", "member", "write_global", "mutual")


def test_every_rule_has_programs_at_both_bitnesses():
    # That rule needs --entry, and tests/entry has its programs.
    every = {
        (rule, bits) for rule in RULES.keys() - {"convention-broken"} for bits in ("-m32", "-m64")
    }
    # i386 has no red zone.
    assert {(bug.rule, bug.bits) for bug in all_bugs()} == every - {
        ("red-zone-overwritten", "-m32")
    }


@pytest.mark.parametrize("bug", BUGS, ids=str)
def test_bug_is_found(bug, tmp_path):
    findings = findings_of(bug.build(tmp_path))
    assert bug.is_among(findings), findings
    assert {finding.line for finding in findings} <= set(bug.lines)


def test_padding_ends_at_the_cfa_that_a_realigned_frame_saves(tmp_path):
    bug = Bug(DIRECTORY / "out-of-bounds" / "in_a_macro.c", "-m32")
    assert bug.is_among(findings_of(bug.build(tmp_path)))


@pytest.mark.parametrize("bug", BUGS[::3], ids=str)
def test_twin_is_clean(bug, tmp_path):
    assert alarms_in(bug.build(tmp_path, "-DFIXED")) == []


@pytest.mark.parametrize(
    "bug", [b for b in BUGS if b.path.stem in STILL_SEEN_WHEN_OPTIMIZED], ids=str
)
def test_optimized(bug, tmp_path):
    assert bug.is_among(findings_of(bug.build(tmp_path, "-O2")))
