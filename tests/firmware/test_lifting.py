"""Single Thumb and RV32 instructions do what they are lifted to."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.support.lifted_forms import check_random_instructions
from tracer.arch import CORTEX_M, RV32
from tracer.targets import target_of
from tracer.targets.effects import Flow

ARCHES = pytest.mark.parametrize("arch", [CORTEX_M, RV32], ids=lambda arch: arch.name)


@ARCHES
def test_effects_equal_a_run(arch):
    assert check_random_instructions(arch, seed=0, count=1000)["instructions"] > 400


@ARCHES
@seed(0)
@settings(max_examples=200, deadline=None, database=None)
@given(code=st.binary(max_size=4))
def test_any_bytes_lift_or_are_invalid(arch, code):
    lifted = target_of(arch).lift(code, 0x1000)
    assert lifted is None or (lifted.address == 0x1000 and lifted.size <= len(code))


@pytest.mark.parametrize(
    ("arch", "code", "flow", "change"),
    [
        (CORTEX_M, "2ded048b", Flow.NEXT, -16),  # vpush {d8, d9}
        (CORTEX_M, "5df804fb", Flow.RETURN, 4),  # ldr pc, [sp], #4
        (CORTEX_M, "6de90445", Flow.NEXT, -16),  # strd r4, r5, [sp, #-16]!
        (CORTEX_M, "7447", Flow.RETURN, 0),  # bxns lr
        (CORTEX_M, "8447", Flow.CALL, 0),  # blxns r0
        (CORTEX_M, "10ee1000", Flow.NEXT, 0),  # mrc p0, 0, r0, c0, c0
        (CORTEX_M, "ffde", Flow.STOP, 0),  # udf #255
        (RV32, "73002030", Flow.RETURN, 0),  # mret
        (RV32, "73110134", Flow.NEXT, None),  # csrrw sp, mscratch, sp
        (RV32, "33c5a520", Flow.NEXT, 0),  # sh2add a0, a1, a0
    ],
)
def test_forms_that_seldom_or_never_run_there(arch, code, flow, change):
    lifted = target_of(arch).lift(bytes.fromhex(code), 0)
    assert (lifted.flow, lifted.adds_to(arch.sp)) == (flow, change)
