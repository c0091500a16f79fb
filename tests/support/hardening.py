"""Holds `check` to the same findings under the flags with which distributions harden programs."""

import tempfile

from tests.support.bugs import alarms_in, findings_of

_PROTECTORS = ("-fstack-protector-strong", "-fstack-clash-protection", "-fcf-protection")
_FORTIFY = ("-U_FORTIFY_SOURCE", "-D_FORTIFY_SOURCE=3")
_FEDORA = ("-flto", "-fexceptions", "-D_GLIBCXX_ASSERTIONS", "-fno-omit-frame-pointer")
# The compiler that runs the tests may itself be Ubuntu's.
PLAIN = ("-fno-stack-protector", "-fno-stack-clash-protection", "-U_FORTIFY_SOURCE")
HARDENED = {
    "ubuntu-O0": ("-O0", *_PROTECTORS),
    "ubuntu-O2": ("-O2", *_PROTECTORS, *_FORTIFY),
    "fedora": ("-O2", *_PROTECTORS, *_FORTIFY, *_FEDORA),
}
"""Each begins with its level of optimisation."""


def check_hardened(bug, build):
    flags = HARDENED[build]
    with tempfile.TemporaryDirectory() as directory:
        alarms = alarms_in(bug.build(directory, *flags, "-DFIXED"))
        assert not alarms, f"in the twin: {alarms[0]}"
        findings = findings_of(bug.build(directory, *flags))
        assert {finding.file for finding in findings} <= {str(bug.path)}, "a finding in a header"
        if bug.is_among(findings):
            return {"found by rule and line": 1}
        plain = findings_of(bug.build(directory, flags[0], *PLAIN))
    if not bug.is_among(plain):
        return {"not found in the plain build either": 1}
    # An overrun that the C library stops never reaches the slots that it breaks in the plain build.
    assert _overruns(bug, plain) and _overruns(bug, findings), f"missed: {plain[0]}"
    return {"stopped before a saved slot, and found as out-of-bounds": 1}


def _overruns(bug, findings):
    return any(f.rule == "out-of-bounds" and f.line in bug.lines for f in findings)
