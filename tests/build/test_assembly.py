"""NASM sources and lone object files as targets."""

import subprocess

import pytest

import tracer
from tests.support.programs import BITS, compile_files, run_native, write_source
from tracer.build.toolchain import CompileError

# Both have an absolute address, which a position-independent program cannot hold.
BODIES = {
    "-m32": "push dword [number]\npush text\ncall printf\nadd esp, 8",
    "-m64": "push rax\nmov edi, text\nmov esi, [number]\nxor eax, eax\ncall printf\npop rax",
}
PROGRAM = """\
%include "values.inc"
global main
extern printf
main:
{}
.done: mov eax, STATUS
ret
section .data
text: db "%d", 0
number: dd NUMBER
section .note.GNU-stack
"""


def nasm_source(directory, bits):
    write_source(directory, "%define NUMBER 42\n", "values.inc")
    return write_source(directory, PROGRAM.format(BODIES[bits]), "program.asm")


@pytest.mark.parametrize("bits", BITS)
def test_nasm_and_its_object_run_as_they_do_natively(bits, tmp_path):
    source, object = nasm_source(tmp_path / "my sources", bits), tmp_path / "program.o"
    command = "nasm", f"-felf{bits[2:]}", "-g", "-DSTATUS=3", source.name, "-o", object
    subprocess.run(command, cwd=source.parent, check=True)
    native = run_native(compile_files(tmp_path / "native", [object], bits, "-no-pie"))
    built, linked = tracer.run(source, flags=f"{bits} -DSTATUS=3"), tracer.run(object)
    for trace in built, linked:
        assert (trace.stdout, trace.status) == (native.stdout, native.returncode) == (b"42", 3)
        assert str(trace.program.line_at(trace.calls("main")[0].function.start)) == "program.asm:5"
        assert "program.asm" in trace.program.header.sources
    assert "values.inc" in built.program.header.sources
    assert bytes(tmp_path) not in built.program.modules[0].data


@pytest.mark.parametrize(("bits", "flags", "fix"), [("-m32", "", "add"), ("-m64", "-m32", "leave")])
def test_the_wrong_width_is_named(bits, flags, fix, tmp_path):
    source = write_source(tmp_path, "push ebp" if bits == "-m32" else "push rbp", "a.asm")
    with pytest.raises(CompileError, match=f"(?s)a.asm:1: error.*{fix}.* -m32"):
        tracer.run(source, flags=flags)


def test_a_program_that_is_named_like_an_object_still_runs(tmp_path):
    source = write_source(tmp_path, "int main(void) { return 4; }")
    assert tracer.run(compile_files(tmp_path / "program.o", [source])).status == 4
