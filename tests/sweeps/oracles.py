"""Stores, stack contents and open frames against Lackey and gdb, over a slice of the corpus."""

from tests.support.comparisons import check_against_tools
from tests.support.corpus import csmith_cases, torture_cases
from tests.support.totals import skipped
from tests.sweeps.sweep import on_build, sweep

# gdb fills the free stack with a pattern, which these builds copy into bytes that they write.
COPY_UNSET_BYTES = {
    "torture-pr31169-m64-O1": "a store to a bit-field keeps the unset bits beside it",
    "torture-pr47237-m32-O2": "__builtin_apply copies more arguments than were given",
}


def check(case):
    if cause := COPY_UNSET_BYTES.get(str(case)):
        return skipped(cause)
    return on_build(check_against_tools, case)


if __name__ == "__main__":
    sweep(check, torture_cases() + csmith_cases(), count=400)
