"""Whole programs that lean on the processor's corners."""

import subprocess
from pathlib import Path

import pytest

import tracer
from tests.support.programs import (
    BITS,
    compile_files,
    compile_text,
    run_cli,
    run_native,
    write_source,
)

PROGRAMS = Path(__file__).with_name("programs")
# glibc's routines for newer processors may round differently in the last place.
WITHOUT_FMA = {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-FMA4,-AVX2,-AVX"}


def with_assembly(text):
    return f'char area[64] __attribute__((aligned(16)));\nint main(void) {{ asm("{text}"); }}\n'


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("libm.c", "-fno-builtin"),
        ("libm.c", "-Ofast -march=x86-64-v2 -mfpmath=sse"),
        ("strings.c", "-fno-builtin"),
        ("traps.c", "-O0"),
        ("x87_waits.c", "-O0"),
        ("stacks.c", "-O0"),
    ],
)
def test_prints_what_it_does_natively(name, flags, bits, tmp_path):
    program = compile_files(tmp_path / "program", [PROGRAMS / name], bits, *flags.split(), "-lm")
    native = subprocess.run([program], env=WITHOUT_FMA, capture_output=True, check=True)
    trace = tracer.run(program, detail="frames")
    assert trace.status == 0, trace.outcome
    assert trace.stdout.splitlines() == native.stdout.splitlines()


@pytest.mark.parametrize(
    ("bits", "text"),
    [
        *(
            (bits, text)
            for bits in BITS
            for text in ("hlt", "ud2", "int $0", "int $3", "in $1, %al")
        ),
        ("-m64", "pushf; orl $0x100, (%rsp); popf; nop; nop"),
        ("-m32", "sub $4, %esp; movaps %xmm0, (%esp)"),
        ("-m32", "mov $0x10, %eax; mov %eax, %ds"),
        ("-m64", "push %rax; movaps %xmm0, (%rsp)"),
        ("-m64", "mov $-8, %rax; and %rsp, %rax; or $8, %rax; paddd (%rax), %xmm0"),
        ("-m64", "pxor area+4(%rip), %xmm0"),
        ("-m64", "xor %eax, %eax; bzhi %eax, (%rax), %eax"),
        ("-m64", "shld $1, %eax, main(%rip)"),
        ("-m64", "movabs $0x4141414141414141, %rbp; leave"),
        ("-m64", "movabs $0x4141414141414141, %rbp; mov -4(%rbp), %eax"),
        ("-m64", "movabs $0x4141414141414141, %rsp; ret"),
        ("-m64", "movabs $0x4141414141414141, %rax; push (%rax)"),
    ],
)
def test_dies_as_it_does_natively(bits, text, tmp_path):
    program = compile_text(tmp_path, with_assembly(text), bits)
    assert tracer.run(program).status == run_native(program).returncode > 128


@pytest.mark.parametrize(
    ("bits", "text", "named", "advice"),
    [
        ("-m32", "vaddps %xmm0, %xmm1, %xmm2", "`vaddps %xmm0, %xmm1, %xmm2`", "-mavx,"),
        ("-m64", "vpxor %ymm0, %ymm1, %ymm2", "`vpxor", "-mavx,"),
        ("-m64", "vfmadd231sd %xmm0, %xmm1, %xmm2", "`vfmadd231sd", "-mfma,"),
        ("-m64", "vpaddd %zmm0, %zmm1, %zmm2", "`vpaddd", "-mavx512f,"),
        ("-m64", "vaddsh %xmm0, %xmm1, %xmm2", "62 f5 76 08 58", "-mavx512f,"),
        ("-m64", "sha1msg1 %xmm0, %xmm1", "`sha1msg1", "-msha,"),
        ("-m32", "pushf; orl $0x40000, (%esp); popf", "`popf", "alignment-check"),
        ("-m64", "pushf; orl $0x40000, (%rsp); popf", "`popf", "alignment-check"),
        ("-m64", "rdfsbase %rax", "`rdfsbase", "-mfsgsbase,"),
        ("-m32", "sysenter", "`sysenter`", "int $0x80"),
        ("-m32", "syscall", "`syscall`", "int $0x80"),
        ("-m64", "mov %ss, %eax; mov %eax, %ds", "%ds`", "assembly code"),
    ],
)
def test_refuses_by_name(bits, text, named, advice, tmp_path):
    outcome = tracer.run(compile_text(tmp_path, with_assembly(text), bits)).outcome
    assert outcome.status == 125
    assert named in outcome.message
    assert advice in outcome.fix


@pytest.mark.parametrize("bits", BITS)
def test_a_missing_emms_spoils_x87_as_it_does_natively(bits, tmp_path):
    text = r"""#include <stdio.h>
    volatile long double x = 2;
    int main(void) { asm volatile("pxor %mm0, %mm0"); printf("%Lf\n", x * x); }"""
    program = compile_text(tmp_path, text, bits)
    assert tracer.run(program).stdout == run_native(program).stdout == b"-nan\n"


@pytest.mark.parametrize(
    "prepare",
    [
        "mov (%rdi), %rax",
        "mov (%rdi), %rax; and $-4, %rax",
        "mov (%rdi), %rsi; mov %rsp, %rdi; xchg %rdi, %rsi; mov %rdi, %rax",
        "mov %rsp, %rax; and $-16, %rax; mov $8, %ecx; add %rcx, %rax",
        "mov %rdi, %rsi; mov %rsp, %rax; and $-16, %rax; lodsq",
        "lea 1f+1(%rip), %rax; .p2align 4; 1:",
    ],
)
def test_a_misaligned_operand_faults_in_library_code_too(prepare, tmp_path):
    text = f"""asm(".type library, @function; library: {prepare}; movaps (%rax), %xmm0; ret;"
        ".size library, . - library");
    void library(char **);
    char area[64] __attribute__((aligned(16)));
    int main(void) {{ char *pointer = area + 8; library(&pointer); }}"""
    program = compile_text(tmp_path, text)
    trace = tracer.run(program, not_user=["library"])
    assert [f.user for f in trace.program.functions if f.name == "library"] == [False]
    assert trace.status == run_native(program).returncode == 139


@pytest.mark.parametrize(
    ("instruction", "size"),
    [
        ("roundsd $1, %0, %%xmm0", 8),
        ("roundss $1, %0, %%xmm0", 4),
        ("cvtps2pd %0, %%xmm0", 8),
        ("cvtdq2pd %0, %%xmm0", 8),
        ("cvtps2pi %0, %%mm0", 8),
        ("cvttps2pi %0, %%mm0", 8),
        ("punpcklbw %0, %%mm0", 4),
        ("punpcklwd %0, %%mm0", 4),
        ("punpckldq %0, %%mm0", 4),
    ],
)
def test_a_read_has_the_size_of_its_operand(instruction, size, tmp_path):
    text = f'void f(void) {{ char a[32]; asm("{instruction}; {instruction}" : : "m"(a)); }}'
    program = compile_text(tmp_path, text + "int main(void) { f(); }", "-static")
    events = list(tracer.run(program, detail="steps").events())
    frame = next(event.frame for event in events if event.function == "f")
    reads = [event for event in events if event.kind == "read" and event.frame == frame]
    # The last two are those of the saved frame pointer and the return address.
    assert [(e.addr, e.size) for e in reads[:-2]] == [(reads[0].addr, size)] * 2


def test_a_refusal_has_the_source_line(tmp_path):
    source = write_source(tmp_path, "volatile double x;\nint main(void)\n{\n    x += 2;\n}\n")
    result = run_cli("run", source, "-mavx", "-o", tmp_path / "trace.parquet")
    assert result.returncode == 125
    for part in (b"`vmovsd", b"program.c:4", b"-mavx"):
        assert part in result.stderr


def test_code_that_is_not_reached_is_not_refused(tmp_path):
    text = 'int main(void) { if (__builtin_cpu_supports("avx")) asm("vzeroupper"); return 7; }'
    assert tracer.run(compile_text(tmp_path, text)).status == 7


def test_an_operand_at_the_end_of_memory_gets_no_false_fault(tmp_path):
    text = """#include <sys/mman.h>
    int main(void) {
        char *pages = mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        munmap(pages + 4096, 4096);
        asm("cvtps2pd 4088(%0), %%xmm0" : : "r"(pages));
    }"""
    program = compile_text(tmp_path, text)
    assert run_native(program).returncode == 0
    outcome = tracer.run(program).outcome
    assert outcome.status == 125 and "cvtps2pd" in outcome.message


@pytest.mark.parametrize("bits", BITS)
def test_the_processor_tells_nothing_of_the_host(bits, tmp_path):
    text = r"""#include <stdio.h>
    #include <unistd.h>
    #include <x86intrin.h>
    int main(void) {
        unsigned processor, first, second;
        unsigned long long start = __rdtsc(), end = __rdtscp(&processor);
        int drawn = _rdrand32_step(&first) && _rdseed32_step(&second) && first != second;
        printf("%d %d %d ", __builtin_cpu_supports("x86-64-v2") || sizeof(long) == 4,
               !!__builtin_cpu_supports("sse4.2"), !!__builtin_cpu_supports("avx"));
        printf("%ld %llu ", sysconf(_SC_LEVEL1_DCACHE_SIZE), _xgetbv(0));
        printf("%d %u %u %d\n", end - start - 1 < 20, processor, _rdpid_u32(), drawn);
        printf("%llu %u\n", start, first);
    }"""
    program = compile_text(tmp_path, text, bits, "-mrdrnd", "-mrdseed", "-mrdpid", "-mxsave")
    output = tracer.run(program).stdout
    assert output.startswith(b"1 1 0 32768 3 1 0 0 1\n")
    assert tracer.run(program, detail="steps").stdout == output
