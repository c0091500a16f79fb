"""Holds `check` to silence on programs that others wrote and that pass natively."""

import tomllib
from functools import cache

import tracer
from tests.support.programs import ROOT
from tests.support.totals import unchanged

MAX_STEPS = 20_000_000


@cache
def real_bugs():
    """Torture programs that do have a stack bug: name -> rules, lines and evidence."""
    return tomllib.loads((ROOT / "tests" / "check" / "torture_bugs.toml").read_text())


def check_silence(program):
    """`program` is a corpus build. A run that is longer than MAX_STEPS is checked that far."""
    trace = unchanged(tracer.run(program.path, detail="steps", max_steps=MAX_STEPS))
    is_long = trace.outcome.reason == "limit" and trace.steps >= MAX_STEPS
    assert is_long or trace.status == 0, f"it passes natively, but not here: {trace.outcome}"
    findings = tracer.check(trace)
    known = real_bugs().get(program.source.stem, {"rule": None, "lines": []})
    alarms = [f for f in findings if f.rule != known["rule"] or f.line not in known["lines"]]
    assert not alarms, "".join(f"\n  {f.line} {f.rule}: {f.message} | {f.source}" for f in alarms)
    silent = f"builds silent for their first {MAX_STEPS:,} steps" if is_long else "silent builds"
    return {"builds with a real bug" if findings else silent: 1, "steps": trace.steps}
