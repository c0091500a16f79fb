"""`check` raises no false alarm on the torture programs, csmith's, or Debian's real ones."""

import tracer
from tests.support.alarms import check_silence
from tests.support.corpus import CSMITH_SEEDS_AT_ALL_LEVELS, csmith_cases, torture_cases
from tests.support.debian_programs import JOBS, Job
from tests.sweeps.sweep import on_build, sweep


def check(case):
    if isinstance(case, Job):
        findings = tracer.check(case.traced(1, detail="steps"))
        assert not findings, [str(finding) for finding in findings]
        return {"silent real programs": 1}
    return on_build(check_silence, case)


if __name__ == "__main__":
    csmith = [case for case in csmith_cases() if int(case.name) <= CSMITH_SEEDS_AT_ALL_LEVELS]
    sweep(check, [*torture_cases(), *csmith, *JOBS])
