"""What the model makes the commands say of unusual code."""

import pytest

import tracer
from tests.listing.listings import assert_in_order, calls, listing
from tests.support.programs import BITS, write_source
from tests.support.runs import user_story

SWAPPED = """
    .intel_syntax noprefix
    .globl main
main:
    push {0}
    push {1}
    xor eax, eax
    pop {0}
    pop {1}
    xchg {0}, {1}
    ret
"""
BY_JUMPS = """
    .intel_syntax noprefix
    .globl main
seven:
    push {r}bp
    mov {r}bp, {r}sp
    mov eax, 7
    pop {r}bp
    pop {r}dx
    jmp {r}dx
main:
    {push}
    jmp seven
back:
    sub eax, 7
    ret
"""
GAPS = """
struct after {{ float f; {gap}; }};
struct between {{ float f; {gap}; double d; }};
int one(struct after a, int k) {{ return a.f + k; }}
int two(struct between b, int k) {{ return b.f + b.d + k; }}
int main(void) {{
    return one((struct after){{2.5f}}, 11) + two((struct between){{1, 3}}, 12) - 29;
}}
"""
PROBED = """
__attribute__((noipa)) int use(char *p, int n) { return p[0] = p[n - 1] = 0; }
__attribute__((noipa)) int fixed(void) { char b[20000]; return use(b, sizeof b) + 1; }
__attribute__((noipa)) int sized(int n) { char b[n]; return use(b, n) + 1; }
int main(void) { return fixed() + sized(9008) - 2; }
"""


def assembly(tmp_path, text):
    return write_source(tmp_path, text + '.section .note.GNU-stack,"",@progbits\n', "program.s")


@pytest.mark.parametrize(("bits", "pair"), [("-m32", ("ebx", "esi")), ("-m64", ("rbx", "r13"))])
def test_a_pop_in_the_wrong_order_restores_nothing(tmp_path, bits, pair):
    lines = listing(assembly(tmp_path, SWAPPED.format(*pair)), bits)
    assert_in_order(
        lines,
        f"loads {pair[1]}'s saved value into {pair[0]}",
        f"loads {pair[0]}'s saved value into {pair[1]}",
    )
    assert not any("restores" in line for line in lines)


@pytest.mark.parametrize(
    ("flags", "r", "push"),
    [
        ("-m32 -no-pie", "e", "push offset back"),
        ("-m64 -no-pie", "r", "push offset back"),
        ("-m64", "r", "lea rax, [rip + back]; push rax"),
    ],
)
def test_a_push_and_a_jump_make_a_call(tmp_path, flags, r, push):
    source = assembly(tmp_path, BY_JUMPS.format(r=r, push=push))
    trace = tracer.run(source, flags=flags)
    assert trace.status == 0
    assert user_story(trace) == ["call>main", "call>seven", "ret<seven", "ret<main"]
    assert_in_order(
        listing(source, flags),
        "pushes the return address, for the jump",
        f"saves the caller's {r}bp",
        f"pops the return address into {r}dx",
    )
    assert [slot.role for slot in tracer.frames(trace)["seven"].slots] == [
        "return_address",
        "saved_register",
    ]


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize("gap", ["int : 32", "int : 0", "unsigned : 3"])
def test_unnamed_bit_fields_decide_where_arguments_travel(tmp_path, cc, gap):
    trace = tracer.run(write_source(tmp_path, GAPS.format(gap=gap)), cc=cc)
    found = {name: arguments for name, arguments, _, _ in calls(trace)}
    assert (found["one"], found["two"]) == ("a={f=2.5}, k=11", "b={f=1.0, d=3.0}, k=12")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("bits", BITS)
def test_a_probe_is_no_part_of_what_a_frame_holds(tmp_path, bits, level):
    source = write_source(tmp_path, PROBED)
    plain, probed = (
        tracer.frames(source, flags=[bits, level, *f]) for f in ([], ["-fstack-check"])
    )
    assert abs(probed["fixed"].sp_offset - plain["fixed"].sp_offset) <= 16
    for name in "fixed", "sized":
        *_, array, probe = [slot for slot in probed[name].slots if slot.size > 64]
        assert array.name == "b" and probe.description == "stack probe, given back"
        assert abs(array.size - max(slot.size for slot in plain[name].slots)) <= 16
