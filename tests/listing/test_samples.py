"""Each sample's listing shows what its opening comment promises."""

import re
from functools import cache

import pytest

import tracer
from tests.listing.listings import assert_in_order, listing, rows
from tests.support.programs import BITS, SAMPLES
from tests.support.samples import ALL_SAMPLES

both = pytest.mark.parametrize("bits", BITS)


@cache
def sample(name, flags, entry=None, **selection):
    return listing(SAMPLES / name, flags, entry, **selection)


def spelled(bits, *lines):
    """i386 register names, as that bitness has them."""
    return lines if bits == "-m32" else [re.sub(r"\be(bp|sp|bx|cx)\b", r"r\1", x) for x in lines]


def test_every_sample_is_listed_and_opens_with_its_command():
    paths = sorted(SAMPLES.iterdir())
    assert {path.name for path in paths} == {each.file for each in ALL_SAMPLES}
    for path in paths:
        assert re.search(rf"tracer \w+ c_samples/{path.name}", path.read_text())


def test_add():
    assert_in_order(
        sample("add.c", "-m32"),
        "← 5 argument y of add",
        "← 3 argument x of add",
        "add(x=3, y=5) add.c:8, cdecl",
        "x at [ebp+8], y at [ebp+12]",
        "[ebp+4] ← main+",
        "prologue",
        "[ebp] ← main's frame saves the caller's ebp",
        "ebp ← esp",
        "reserves 16: result 4, padding 12",
        "add.c:10 int result = x + y;",
        "[ebp-4] ← 8 int result",
        "epilogue",
        "returns 8 in eax 24-byte frame",
        "the caller removes 2 arguments",
    )


def test_add_on_x86_64():
    lines = sample("add.c", "-m64")
    assert_in_order(lines, "x in edi, y in esi", "[rbp-4] ← 8 int result", "returns 8 in eax")


@both
def test_multiply_add(bits):
    assert_in_order(
        sample("multiply_add.c", bits),
        "multiply_add(a=3, b=4, c=5)",
        "← 12 int product",
        "← 17 int result",
        "returns 17 in eax",
    )


@both
def test_nested_calls(bits):
    chain = [f"[ebp] ← {caller}'s frame" for caller in ("main", "outer", "middle")]
    returns = [f"returns {value} in eax" for value in (6, 16, 116, 0)]
    assert_in_order(sample("nested_calls.c", bits), *spelled(bits, *chain), *returns)
    whole = sample("nested_calls.c", f"{bits} -static", library=True)
    assert_in_order(whole, "_start(", "__libc_start_main", "main() nested_calls.c", "exit(")


@both
def test_push_pop(bits):
    assert_in_order(
        sample("push_pop.S", bits, old_values=True),
        "← 17",
        "← 34",
        "the popped bytes stay behind",
        "(was 17) return address",
        "← 51 (was 34)",
    )


def test_sum_printf():
    lines = sample("sum_printf.c", "-m64")
    assert_in_order(
        lines,
        "sum(a=10, b=20)",
        "[rbp-20] ← 10 int a, from edi",
        "[rbp-24] ← 20 int b, from esi",
        "returns 30 in eax 16-byte frame + 24 red zone",
        'printf("sum = %d\\n", 30) = 9 libc.so.6, through the PLT',
        "stdout: sum = 30",
    )
    assert not any(line.startswith("sub") for line in lines)


def test_outgoing_args():
    lines = sample("outgoing_args.c", "-m32 -maccumulate-outgoing-args", only=("caller",))
    assert_in_order(
        lines,
        "arguments 8",
        "movl $2, 4(%esp) [esp+4] ← 2 argument y of add",
        "movl $1, (%esp) [esp] ← 1 argument x of add",
        "add(x=1, y=2) = 3",
        "leave",
        "retl",
    )
    assert [line.split()[1] for line in lines if line.startswith("push")] == ["%ebp"]
    assert not any("removes" in line for line in lines)


@pytest.mark.parametrize(("name", "entry"), [("bare_start.c", None), ("bare_main.c", "main")])
def test_without_a_c_library(name, entry):
    call = "pushl $2", "pushl $1", "sum(a=1, b=2)"
    cleanup = "addl $8, %esp esp += 8 the caller removes 2 arguments"
    lines = sample(name, "-m32 -nostdlib", entry)
    assert_in_order(lines, *call, "reserves 16: total 4, padding 12", cleanup)
    optimised = sample(name, "-m32 -nostdlib -O1", entry)
    assert_in_order(optimised, *call, "returns 3 in eax 4-byte frame", cleanup)
    assert not any("total" in line for line in optimised)
    assert_in_order(sample(name, "-m64 -nostdlib", entry), "sum(a=1, b=2)", "returns 3 in eax")


@both
def test_argument_order(bits):
    lines = sample("argument_order.c", bits)
    assert_in_order(lines, 'printf("b") = 1', 'printf("a") = 1', "sum(a=1, b=1)", "stdout: ba")


def test_msvc_debug():
    lines = sample("msvc_debug.s", "-m32", syntax="intel")
    assert_in_order(
        lines,
        "mov dword ptr [ebp - 4], 0xa [ebp-4] ← 10",
        "Add(10, 20)",
        "sub esp, 0xe4 esp -= 228",
        *(f"saves the caller's {register}" for register in ("ebx", "esi", "edi")),
        "[ebp-228] ← 57 × 0xcccccccc fills 228 bytes",
        "[ebp+8] ← 30 argument",
        *(f"restores the caller's {register}" for register in ("edi", "esi", "ebx")),
        "returns 30 in eax",
    )
    assert sum(line.startswith("rep stos") for line in lines) == 1
    assert not any("main's [" in line for line in lines)


def test_i386_conventions():
    assert_in_order(
        sample("conventions.c", "-m32"),
        "with_cdecl(a=1, b=2, c=3) conventions.c:11, cdecl",
        "the caller removes 3 arguments",
        "with_stdcall(a=4, b=5, c=6) conventions.c:12, stdcall",
        "retl $0xc esp += 16 the callee removes 3 arguments",
        "with_fastcall(a=7, b=8, c=9) conventions.c:13, fastcall",
        "a in ecx, b in edx, c at [ebp+8]",
        "retl $4 esp += 8 the callee removes 1 argument",
    )


def test_x86_64_conventions():
    assert_in_order(
        sample("conventions.c", "-m64"),
        "← 7 argument g of with_sysv",
        "sysv64",
        "a in edi, b in esi, c in edx, d in ecx, e in r8d, f in r9d, g at [rbp+16]",
        "the caller removes 1 argument",
        "rsp -= 32 a home for the register arguments",
        "with_ms(a=8, b=9, c=10, d=11, e=12) conventions.c:30, ms64",
        "a in ecx, b in edx, c in r8d, d in r9d, e at [rbp+48]",
        "[rbp+16] ← 8 int a, from ecx",
        "the caller removes 1 argument and the home",
    )


@both
def test_saved_registers(bits):
    wanted = (
        "← 12 saves ecx, which the call may change",
        "worker()",
        "[esp] ← 11 saves the caller's ebx",
        "restores the caller's ebx",
        "returns",
        "restores ecx",
    )
    assert_in_order(sample("saved_registers.S", bits), *spelled(bits, *wanted))


@both
def test_omit_frame_pointer(bits):
    def variables(flags):
        lines = sample("omit_frame_pointer.c", flags, only=("square", "sum_of_squares"))
        return re.findall(r"\[[er](..)[-+\d]*\] ← (\d+ int \w+)", "\n".join(lines)), lines

    (usual, _), (omitted, lines) = variables(bits), variables(f"{bits} -fomit-frame-pointer")
    assert [text for _, text in usual] == [text for _, text in omitted]
    assert ("sp", "16 int second") in omitted
    assert ({base for base, _ in usual}, {base for base, _ in omitted}) == ({"bp"}, {"sp"})
    assert not any("bp" in line for line in lines)


@both
def test_threads(bits):
    trace = tracer.run(SAMPLES / "threads.c", flags=f"{bits} -pthread", tty=True)
    lines = rows(trace)
    for thread, total in ((1, 300), (2, 600)):
        own = f"thread {thread}", "triple(argument=&numbers", f"← {total} volatile int total"
        assert_in_order(lines, *own, f"← {total} int numbers[{thread - 1}]")
    first, second = trace.calls("triple")
    assert abs(first.cfa - second.cfa) >= 1 << 20


@both
def test_factorial(bits):
    down = [f"factorial(n={n})" for n in (5, 4, 3, 2, 1)]
    up = [f"returns {product} in eax" for product in (1, 2, 6, 24, 120)]
    assert_in_order(sample("factorial.c", bits), *down, *up, "stdout: 5! = 120")


@both
def test_struct_by_value(bits):
    lines = sample("struct_by_value.c", bits)
    assert_in_order(
        lines,
        "← 3 argument box.depth of grow",
        "grow(box={width=1, height=2, depth=3}, by=100)",
        "the result's address " + {"-m32": "at [ebp+8]", "-m64": "in rdi"}[bits],
        "← 103 long large.depth",
        "returns {width=101, height=102, depth=103} at [",
    )
    assert any("the callee removes the result's address" in x for x in lines) == (bits == "-m32")


@both
def test_varargs(bits):
    where = {"-m32": "← 30 argument of total", "-m64": "← 30 saved rcx, for va_arg"}[bits]
    lines = sample("varargs.c", bits)
    assert_in_order(lines, "total(count=3, 10, 20, 30)", "returns 60 in eax")
    assert_in_order(lines, where)


@both
def test_alloca(bits):
    text = "\n".join(sample("alloca.c", bits))
    small, large = map(int, re.findall(r"allocates (\d+) bytes at run time", text))
    frames = map(int, re.findall(r"returns 3 in eax (\d+)-byte", text))
    assert large - small == 272 - 16 == -(next(frames) - next(frames))


@both
def test_tail_call(bits):
    lines = sample("tail_call.c", f"{bits} -O2")
    jump = "jmp is_odd hands its frame on"
    assert_in_order(lines, "is_even(n=4)", jump, "is_odd(n=3) tail call", "is_even(n=0) tail call")
    assert sum(line.endswith("return address") and "is_" in line for line in lines) == 1


@both
def test_longjmp(bits):
    lines = sample("longjmp.c", bits)
    unwound = ["unwound, with no return"] * 4
    assert_in_order(lines, "third()", "longjmp(&recovery, 1)", *unwound, "report()", "recovered")


@both
def test_signal(bits):
    assert_in_order(
        sample("signal.c", bits),
        "raise(10)",
        "signal frame: every register, saved",
        "handler(number=10) signal handler",
        "stdout: received signal 10",
    )


@both
def test_buffer_overrun(bits):
    filled = '← "AAAAAAAA" char buffer[8]'
    bare = sample("buffer_overrun.c", f"{bits} -fno-stack-protector")
    assert_in_order(bare, filled, "overwrites the saved", "overwrites the return address")
    guarded = sample("buffer_overrun.c", f"{bits} -fstack-protector-all")
    assert_in_order(guarded, "stack canary", filled, "overwrites the stack canary", "smashing")
