"""The C library's headers say which symbol stands for which function."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import ROOT, write_source
from tracer.binary.names import added_arguments, plain_name
from tracer.cli.main import main

FORTIFIED = """\
#include <setjmp.h>
#include <stdio.h>
jmp_buf here;
int main(int argc, char **argv) { char b[8]; setjmp(here); return !sprintf(b, "%d", argc); }
"""
HEADERS = "stdio stdlib string unistd wchar time poll syslog signal pthread sys/socket sys/stat"


def declarations(directory, *flags):
    """The headers as the compiler sees them, each declaration on a line."""
    text = "".join(f"#include <{name}.h>\n" for name in HEADERS.split())
    command = ["gcc", "-E", "-P", *flags, write_source(directory, text)]
    return " ".join(subprocess.check_output(command, text=True).split()).replace(";", "\n")


@pytest.mark.parametrize("flags", ["-std=c99", "-m32 -D_FILE_OFFSET_BITS=64 -D_TIME_BITS=64"])
def test_each_redirected_function_gets_its_name_back(tmp_path, flags):
    text = declarations(tmp_path, *flags.split())
    redirects = re.findall(r'extern [^(\n]*?\b([a-z]\w+) \(.*__asm__ \("" "(__\w+)"\)', text)
    assert len(redirects) > 10
    # Two functions may share a symbol.
    assert {(plain_name(symbol), symbol) for _, symbol in redirects} <= set(redirects)


def test_fortified_functions_take_the_added_arguments(tmp_path):
    text = declarations(tmp_path, "-O2", "-D_FORTIFY_SOURCE=2", "-D_GNU_SOURCE")
    declared = re.findall(r"^ ?extern [^(\n]*?(\w+) \(([^()]*)\)", text, re.M)
    parameters = {name: listed.split(",") for name, listed in declared}
    fortified = [n for n in parameters if n.endswith("_chk") and n[2:-4] in parameters]
    assert len(fortified) > 40
    for symbol in fortified:
        added, own = added_arguments(symbol), parameters[symbol]
        assert len(own) - len(added) == len(parameters[plain_name(symbol)]), symbol
        for position, role in added.items():
            assert re.search("__flag" if role == "flag" else "size_t|long", own[position]), symbol


def test_other_names_stay():
    names = ["__stack_chk_fail", "__fdelt_chk", "__errno_location", "_exit", "fopen64", "my_chk"]
    assert list(map(plain_name, names)) == names


def test_a_snapshot_of_format_1_keeps_its_spelling_until_it_is_updated(tmp_path):
    stored = Path(shutil.copy(ROOT / "tests/binary/fortified.stack", tmp_path))
    source = write_source(tmp_path, FORTIFIED)
    command = ["snapshot", str(source), "-m32", "-O1", "-D_FORTIFY_SOURCE=2", "--file", str(stored)]
    assert "__sprintf_chk" in stored.read_text()
    assert main(command) == 0
    assert main([*command, "--update", "--expect-status", "0"]) == 0
    assert re.findall(r"\w*(?:printf|setjmp)\w*  library", stored.read_text()) == [
        "setjmp  library",
        "sprintf  library",
    ]
    assert main(command) == 0
