"""`--entry` holds assembly to its calling convention, by a prototype or without one."""

import pytest

import tracer
from tests.support.programs import BITS, compile_files, run_native, write_source
from tracer.errors import UsageError

BARE = "-nostdlib -static"
STDCALL = "int __attribute__((stdcall)) f(int, int)"
MS_ABI = "int __attribute__((ms_abi)) f(int, int)"
ADD = "mov 4(%esp), %eax; add 8(%esp), %eax"


def assembly(directory, body):
    lines = ".globl f", "f:", *body.split("; "), '.section .note.GNU-stack,"",@progbits\n'
    return write_source(directory, "\n".join(lines), "f.s")


@pytest.mark.parametrize(
    ("bits", "body", "prototype", "found"),
    [
        ("-m32", f"{ADD}; ret", "", []),
        ("-m32", f"{ADD}; ret $8", "", [("unbalanced-return", "esp", 5)]),
        ("-m32", f"{ADD}; ret $8", STDCALL, []),
        ("-m32", f"{ADD}; ret", STDCALL, [("unbalanced-return", "esp", 5)]),
        ("-m32", "jmp g; g: ret $4", "", [("unbalanced-return", "esp", 4)]),
        ("-m64", "ret $8", "", [("unbalanced-return", "rsp", 3)]),
        ("-m64", "xor %r12d, %r12d; ret", "", [("callee-saved-clobbered", "r12", 3)]),
        ("-m64", "mov %ebx, %ebx; ret", "", [("callee-saved-clobbered", "rbx", 3)]),
        ("-m32", "xor %ebp, %ebp; ret", "", [("callee-saved-clobbered", "ebp", 3)]),
        ("-m64", "xor %esi, %esi; ret", MS_ABI, [("convention-broken", "rsi", 4)]),
        ("-m64", "pxor %xmm9, %xmm9; ret", MS_ABI, [("convention-broken", "xmm9", 4)]),
        ("-m64", "std; ret", "", [("convention-broken", "df", 4)]),
        ("-m32", "fld1; ret", "", []),
        ("-m32", "fld1; ret", "int f(int, int)", [("convention-broken", "st0", 4)]),
        ("-m32", "ret", "float f(int, int)", [("convention-broken", "st0", 3)]),
        (
            "-m64",
            "push $0x7f80; ldmxcsr (%rsp); pop %rax; ret",
            "",
            [("convention-broken", "mxcsr", 6)],
        ),
        (
            "-m64",
            "xor %eax, %eax; ret",
            "struct s { long a[3]; } f(int, int)",
            [("convention-broken", "rax", 4)],
        ),
    ],
)
def test_the_return_is_checked(bits, body, prototype, found, tmp_path):
    source = assembly(tmp_path, body)
    findings = tracer.check(source, flags=f"{bits} {BARE}", entry="f(1, 2)", prototype=prototype)
    assert [(each.rule, each.variable, each.line) for each in findings] == found


def test_the_c_runtime_outlives_a_broken_convention(tmp_path):
    source = assembly(tmp_path, "xor %ebx, %ebx; xor %ebp, %ebp; mov $7, %eax; ret $64")
    trace = tracer.run(source, flags="-m32", entry="f()")
    assert (trace.outcome.reason, trace.status, trace.returned.value) == ("exited", 7, 7)
    assert [breach.register for breach in trace.returned.breaches] == ["esp", "ebx", "ebp"]


@pytest.mark.parametrize("bits", BITS)
def test_a_prototype_gives_the_native_result(bits, tmp_path):
    body = {
        "-m32": "mov 4(%esp), %eax; filds 2(%eax); fmuls 8(%esp); ret",
        "-m64": "movswl 2(%rdi), %eax; cvtsi2ss %eax, %xmm1; mulss %xmm1, %xmm0; ret",
    }
    source, prototype = assembly(tmp_path, body[bits]), "float f(const int16_t *a, float by);"
    main = 'int main() { __builtin_printf("%g", f((int16_t[]){1, -3}, 1.5)); }'
    driver = write_source(tmp_path, f"#include <stdint.h>\n{prototype}\n{main}")
    native = run_native(compile_files(tmp_path / "native", [driver, source], bits)).stdout
    trace = tracer.run(source, flags=bits, entry="f({1, -3}, 1.5)", prototype=prototype)
    assert trace.returned.value == float(native) == -4.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"entry": "f({1})"}, "nothing tells the type"),
        ({"entry": "f(1)", "prototype": "int g(int)"}, "does not declare f"),
        ({"entry": "f(1)", "prototype": "int f(word x)"}, "unknown type name"),
        ({"prototype": "int f(int)"}, "Give --entry too"),
    ],
)
def test_a_missing_or_wrong_prototype_is_refused(options, cause, tmp_path):
    with pytest.raises(UsageError, match=cause):
        tracer.run(assembly(tmp_path, "ret"), flags=BARE, **options)


def test_the_fixture_fails_a_function_that_does_not_return(stack, tmp_path):
    run = stack(assembly(tmp_path, "jmp f"), flags=BARE, entry="f", max_steps=1000)
    with pytest.raises(pytest.fail.Exception, match="still running after 1,000 steps"):
        _ = run.returned
