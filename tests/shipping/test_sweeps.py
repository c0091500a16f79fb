"""No sweep passes on nothing."""

import sys
from types import SimpleNamespace

import pytest

from tests.support.alarms import check_silence
from tests.support.bugs import alarms_in
from tests.support.programs import compile_text
from tests.support.totals import skipped
from tests.sweeps.sweep import sweep

TESTED, SKIPPED = {"builds": 1}, skipped("too long")


@pytest.mark.parametrize(
    ("results", "passes"),
    [
        ([TESTED, SKIPPED], True),
        ([SKIPPED, SKIPPED], False),
        ([{"compared": 0}, {}], False),
        ([], False),
        ([TESTED, "no mapping, so the check raises"], False),
    ],
)
def test_a_sweep_passes_only_if_a_case_tested_something(results, passes, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["sweep"])
    with pytest.raises(SystemExit) as ending:
        sweep(dict, results)
    assert (not ending.value.code) == passes


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('__asm__("vzeroupper");', "tracer changed the run"),
        ("syscall(9999);", "tracer changed the run"),
        ("__builtin_trap();", "SIGILL"),
    ],
)
def test_a_run_that_was_not_whole_is_not_free_of_alarms(body, words, tmp_path):
    path = compile_text(tmp_path, f"#include <unistd.h>\nint main(void) {{ {body} }}")
    with pytest.raises(AssertionError, match=words):
        check_silence(SimpleNamespace(path=path, source=path))
    with pytest.raises(AssertionError, match=words):
        alarms_in(path)
