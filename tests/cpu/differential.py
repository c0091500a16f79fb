"""Runs instruction forms on this machine's CPU and under tracer, and compares all that results."""

import re
from pathlib import Path

import numpy as np

import tracer
from tests.cpu.forms import DISPLACEMENT, forms
from tests.cpu.states import STATE
from tests.support.programs import compile_files, run_native
from tracer.machine.instructions.mnemonics import flag_to_drop
from tracer.machine.instructions.special import is_special

CF, PF, AF, ZF, SF, OF = 0x1, 0x4, 0x10, 0x40, 0x80, 0x800

# The flags that the Intel SDM leaves undefined, by a pattern for the instruction's text.
_UNDEFINED_FLAGS = {
    r"(and|or|xor|test) ": AF,
    r"(s[ah][lr]|sh[lr]d) ": AF,
    r"(s[ah][lr]|sh[lr]d|r[oc][lr]) (?!.*, 1$)": OF,
    r"s[ah][lr] (byte|word|.[lhx],|([sd]i|bp)l?,|r\d+[bw],)(?!.* [1-7]$)": CF,
    r"i?mul ": SF | ZF | AF | PF,
    r"i?div ": CF | PF | AF | ZF | SF | OF,
    r"(bt[crs]?|[lt]zcnt) ": OF | SF | AF | PF,
    r"bs[fr] ": CF | OF | SF | AF | PF,
    r"(andn|bls.*|bzhi) ": AF | PF,
    r"bextr ": AF | SF | PF,
    r"da[as]": OF,
    r"aa[as]": OF | SF | ZF | PF,
    r"aa[dm]": OF | AF | CF,
}
# These tell of the machine, or need a whole saved state; test_programs.py has them.
_NOT_COMPARABLE = re.compile(r"cpuid|xgetbv|rd(tsc|rand|seed|pid|.sbase)|fldenv|f.?(save|rstor)")
_STOPPED_FORMS = re.compile(r"lock neg|(rorx|sh[lr]d) .*rip")
# These address memory by more registers, which exercise.c keeps in range.
_BIT_TEST = re.compile(r"\bbt.* ptr")
_STRING = re.compile(r"\[[er][sd]i\]|maskmov")
_REGISTERS = ("ax", "cx", "dx", "bx", None, "bp", "si", "di", *range(8, 16))


def comparable_forms(bits):
    """Those that tracer runs, in two lists: left to Unicorn, and stopped at.

    Many stops put a hook on every instruction, so the two are best run apart.
    """
    lists = [], []
    for form in forms(bits):
        if flag_to_drop(form.mnemonic) is None and not _NOT_COMPARABLE.match(form.mnemonic):
            lists[is_special(form.mnemonic) or bool(_STOPPED_FORMS.search(form.text))].append(form)
    return lists


def differences(directory, bits, forms, states, **options):
    """A description of the first difference of each form that has one."""
    program = _build(Path(directory), bits, forms, states)
    native = run_native(program)
    trace = tracer.run(program, **options)
    assert (native.returncode, trace.status) == (0, 0), trace.outcome
    expected, found = (
        np.frombuffer(output, STATE).reshape(len(forms), len(states)).copy()
        for output in (native.stdout, trace.stdout)
    )
    reports = map(_compare, forms, [states] * len(forms), expected, found)
    return [report for report in reports if report]


def _compare(form, states, expected, found):
    for results in (expected, found):
        _clear_undefined(form, results)
        _clear_known_differences(form, states, results)
    wrong = np.flatnonzero(expected != found)
    if not len(wrong):
        return None
    lines = [f"{form.text} ({form.code.hex(' ')}) is wrong from {len(wrong)} states, such as"]
    before, right, ours = (array[wrong[0]] for array in (states, expected, found))
    for field in ["signal"] if right["signal"] != ours["signal"] else STATE.names:
        columns = (np.ravel(state[field]).tolist() for state in (before, right, ours))
        for index, (old, native, new) in enumerate(zip(*columns, strict=True)):
            if native != new:
                lines.append(f"  {field}[{index}]: {old:#x} becomes {new:#x}, not {native:#x}")
    return "\n".join(lines)


def _clear_undefined(form, results):
    text = re.sub(r"^(lock|rep\w*|xacquire|xrelease) ", "", form.text)
    for pattern, flags in _UNDEFINED_FLAGS.items():
        if re.match(pattern, text):
            results["flags"] &= ~np.uint64(flags)
    if re.match(r"sh[lr]d (word|..,|r\d+w)(?!.* \d$)", text):
        results[:] = 0  # A count above 16 has no defined result.
    if re.match(r"bs[fr] (e..|r\d+d),", text):
        results["registers"][results["flags"] & ZF != 0] &= 0xFFFFFFFF
    results["last_instruction"] = results["mxcsr_mask"] = 0


def _clear_known_differences(form, states, results):
    """The list in docs/cpu.md."""
    if form.mnemonic == "cmpxchg" and re.search(r", (e..|r\d+d)$", form.text):
        results["registers"] &= 0xFFFFFFFF
    if re.search(r"\bmm\d|cvtpi", form.text):
        results["st"][..., 1] = results["tags"] = 0
    if form.mnemonic.startswith("fcmov"):
        results[states["tags"] == 0] = 0


def _build(directory, bits, forms, states):
    (directory / "states.bin").write_bytes(states.tobytes())
    (directory / "cases.s").write_text(_assembly(bits, forms, directory / "states.bin"))
    sources = Path(__file__).parent / "programs/exercise.c", directory / "cases.s"
    return compile_files(directory / "exercise", sources, f"-m{bits}", "-O2", "-static")


def _assembly(bits, forms, states):
    """`run` loads the state, calls a case, and stores the state."""
    r, word, argument = ("%r", ".quad", "%rdi") if bits == 64 else ("%e", ".long", "4(%esp)")
    names = enumerate(_REGISTERS[: bits // 4])
    slots = [(f"registers+{8 * number}", f"{r}{name}") for number, name in names if name]
    lines = [
        ".globl run, states, states_end, forms, forms_end",
        f"run: mov {argument}, {r}ax; mov {r}ax, case",
        *(f"push {register}" for _, register in slots),
        "fxrstor fpu; push flags; popf",
        *(f"mov {slot}, {register}" for slot, register in slots),
        "call *case",
        *(f"mov {register}, {slot}" for slot, register in slots),
        "fxsave fpu; fninit; cld",
        *(f"pop {register}" for _, register in reversed(slots)),
        "ret",
    ]
    for number, form in enumerate(forms):
        # The comparison leaves flags that the emulator has still to compute.
        lines.append(f"lazy{number}: cmp {r}ax, {r}bp")
        lines.append(f"plain{number}: {_directives(form.code)}; 1: pushf; pop flags; ret")
    lines += [".data; case: .quad 0", f'states: .incbin "{states}"', "states_end: forms:"]
    for number, form in enumerate(forms):
        traits = (f"{bool(pattern.search(form.text)):d}" for pattern in (_STRING, _BIT_TEST))
        lines.append(f"{word} plain{number}, lazy{number}, {', '.join(traits)}")
    return "\n".join([*lines, "forms_end:", '.section .note.GNU-stack, ""', ""])


def _directives(code):
    parts = (f".byte {','.join(map(str, part))}" for part in code.split(DISPLACEMENT))
    return "; .long memory + 256 - 1f; ".join(parts)
