"""Small programs of kinds that have broken other emulators, tracers and unwinders."""

import subprocess

import pytest

import tracer
from tests.support.debugger import compare_frames
from tests.support.programs import BITS, SAMPLES, compile_files, compile_text
from tests.support.runs import Run

each_bitness = pytest.mark.parametrize("bits", BITS)


def writes_during(trace, call):
    return [write for write in trace.events("write") if call.entered < write.step <= call.left]


def test_the_i386_canary_is_stored():
    trace = tracer.run(SAMPLES / "add.c", flags="-m32 -fstack-protector-all")
    (main,), (add,) = trace.calls("main"), trace.calls("add")
    values = [
        {write.value for write in trace.events("write") if write.frame == call.frame}
        for call in (main, add)
    ]
    # glibc clears the canary's lowest byte, and both frames hold the same one.
    canaries = [value for value in values[0] & values[1] if value > 0xFFFF and not value & 0xFF]
    assert (trace.status, len(canaries)) == (0, 1)


def test_static_i386_thread_local(tmp_path):
    text = "__thread int counter = 41; int main(void) { return ++counter; }"
    assert tracer.run(compile_text(tmp_path, text, "-m32", "-static")).status == 42


@each_bitness
@pytest.mark.parametrize(
    ("statement", "writer", "stored"),
    [('scanf("%d", &local[0])', "cpu", 12345678), ("read(0, local, 8)", "kernel", 0x34333231)],
)
def test_input_lands_in_the_callers_frame(tmp_path, bits, statement, writer, stored):
    text = f"#include <stdio.h>\n#include <unistd.h>\nint main() {{ int local[2]; {statement}; }}"
    trace = tracer.run(compile_text(tmp_path, text, bits), stdin=b"12345678")
    (main,) = trace.calls("main")
    landed = [
        write
        for write in writes_during(trace, main)
        if write.value & 0xFFFFFFFF == stored and main.cfa - main.size <= write.addr < main.cfa
    ]
    assert [(write.by, write.frame != main.frame) for write in landed] == [(writer, True)]


@each_bitness
@pytest.mark.parametrize("before", [1, 4, 7])
def test_a_store_across_a_page_boundary_is_one_event(tmp_path, bits, before):
    text = f"""
        int main(void) {{
            char room[8192];
            double value = 1.2345;
            char *at = (char *)(((unsigned long)room + 8191) & -4096ul) - {before};
            __asm__ volatile("fldl %1; fstpl (%0)" : : "r"(at), "m"(value) : "memory");
            return 0;
        }}"""
    trace = tracer.run(compile_text(tmp_path, text, bits))
    writes = writes_during(trace, *trace.calls("main"))
    (crossing,) = (write for write in writes if write.addr % 4096 + write.size > 4096)
    assert (crossing.size, crossing.value) == (8, 0x3FF3C083126E978D)
    assert [write for write in writes if write.step == crossing.step] == [crossing]


def test_i386_main_is_one_frame_with_the_true_cfa(tmp_path):
    run = Run(compile_files(tmp_path / "p", [SAMPLES / "sum_printf.c"], "-m32"))
    listing = subprocess.check_output(["objdump", "--disassemble=main", run.path], text=True)
    assert "push   -0x4(%ecx)" in listing
    (main,) = run.trace.calls("main")
    (call,) = (write for write in run.trace.events("write") if write.step == main.entered)
    assert (main.cfa, main.left_via) == (call.addr + 4, "ret")
    assert compare_frames(run, 100) > 5


@each_bitness
@pytest.mark.parametrize(
    "flags", ["-fcf-protection -Wl,-z,ibtplt", "-fno-plt", "-fno-plt -static", "-Wl,-z,now"]
)
def test_library_callees_have_their_real_names(tmp_path, bits, flags):
    text = """
        #include <stdio.h>
        #include <string.h>
        int main(int argc, char **argv) { puts("hi"); return strlen(argv[0]); }"""
    (main,) = tracer.run(compile_text(tmp_path, text, bits, *flags.split())).calls("main")
    called = [call.name for call in main.children if "pc_thunk" not in call.name]
    assert called == ["puts", "strlen"]
