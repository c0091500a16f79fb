"""Instruction by instruction, against this machine's processor."""

from itertools import product

import pytest

from tests.cpu.differential import comparable_forms, differences
from tests.cpu.forms import decode
from tests.cpu.states import make_states
from tracer.machine.instructions import special
from tracer.record.engine import new_planner


@pytest.mark.parametrize("bits", [32, 64])
def test_every_form_has_its_native_result(bits, tmp_path):
    for forms in comparable_forms(bits):
        assert len(forms) > 30
        assert differences(tmp_path, bits, forms, make_states(12, seed=bits)) == []


@pytest.mark.parametrize("detail", ["frames", "steps"])
def test_every_mnemonic_at_other_details(detail, tmp_path):
    plain, stopped = comparable_forms(64)
    forms = {form.mnemonic: form for form in reversed(plain + stopped)}
    states = make_states(6, seed=1)
    assert differences(tmp_path, 64, list(forms.values()), states, detail=detail) == []


def test_unmasked_x87_exceptions_wait_and_leave_the_native_state(tmp_path):
    forms = [form for form in comparable_forms(32)[0] if form.mnemonic.startswith("f")]
    states = make_states(90, seed=2)
    for number, state in enumerate(states):
        state["control"] &= 0xFFFF ^ (1, 2, 4, 8, 16, 32, 0x1D, 0x3D, 0)[number % 9]
    assert len(forms) > 100
    assert differences(tmp_path, 32, forms, states) == []


def test_the_comparison_notices_a_difference(tmp_path):
    (report,) = differences(tmp_path, 64, [decode(64, b"\x0f\x31")], make_states(2, seed=0))
    assert report.startswith("rdtsc (0f 31) is wrong")


@pytest.mark.parametrize("bits", [32, 64])
def test_no_vector_extension_is_left_to_unicorn(bits):
    planner = new_planner(bits // 8)
    starts = [(0xC4, 0xE0 | table, 0x78 | rest) for table in (1, 2, 3) for rest in range(8)]
    starts += [(0x62, 0xF0 | table, 0x7C | rest, 8) for table in (1, 2, 3) for rest in range(4)]
    starts += [(0x8F, 0xE0 | table, 0x78) for table in (8, 9, 10)]
    mnemonics = {
        planner.identify(bytes([*start, opcode, modrm]).ljust(15, b"\0"))[0]
        for start, opcode, modrm in product(starts, range(256), (0x0B, 0x13, 0xCA))
    }
    assert len(mnemonics) > 500
    left = {name for name in mnemonics if name and not special.is_special(name)}
    assert left == {"andn", "blsmsk", "blsr", "mulx", "pext", "rorx", "sarx", "shlx", "shrx"}
