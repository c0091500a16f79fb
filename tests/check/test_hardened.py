"""Distributions' default flags. tests/sweeps/check_hardened.py runs every bug program."""

import pytest

import tracer
from tests.support.bugs import all_bugs
from tests.support.hardening import HARDENED, check_hardened
from tests.support.programs import BITS, compile_text, write_source
from tracer.analysis.check.library import argument_modes

SAMPLES = ("memcpy_source", "sprintf", "fgets", "longjmp_into", "printf_string", "strcpy_literal")
BUGS = [bug for bug in all_bugs() if bug.path.stem in SAMPLES]


def findings_in(tmp_path, text, *flags):
    return tracer.check(write_source(tmp_path, text), flags=[*flags, "-w"])


@pytest.mark.parametrize("bug", BUGS[::4] + BUGS[3::4], ids=str)
def test_a_fortified_call_is_judged_as_the_plain_one(bug):
    assert check_hardened(bug, "ubuntu-O2") == {"found by rule and line": 1}


@pytest.mark.parametrize("bug", [b for b in all_bugs() if b.path.stem == "in_a_macro"], ids=str)
def test_a_write_to_the_padding_below_the_canary_is_found(bug):
    assert check_hardened(bug, "ubuntu-O0") == {"found by rule and line": 1}


@pytest.mark.parametrize("bits", BITS)
def test_a_finding_has_the_users_names_and_line(tmp_path, bits):
    text = """#include <string.h>
    int puts(const char *);
    int main(int argc, char **argv) {
        char small[8] = "", big[64];
        memcpy(big, small, 24 * argc);
        strcpy(small, argc > 1 ? argv[1] : "far too long");
        return puts(small) + puts(big);
    }"""
    read, write = findings_in(tmp_path, text, bits, *HARDENED["ubuntu-O2"])
    assert (read.line, write.line) == (5, 6)
    assert read.message.startswith("memcpy reads past the end of `char small[8]`")
    assert write.message.startswith("strcpy is asked to write past the end of `char small[8]`")
    assert [cycle.frames[0].function for cycle in read.calls] == ["memcpy", "main"]


@pytest.mark.parametrize("bits", BITS)
def test_the_write_that_breaks_a_canary_is_named(tmp_path, bits):
    text = """__attribute__((noipa)) void poke(volatile char *p, int n) {
        while (n--) *p++ = 'x';
    }
    int main(int argc, char **argv) { poke(__builtin_alloca(argc), 90); }"""
    first, *_ = findings_in(tmp_path, text, bits, *HARDENED["ubuntu-O2"])
    assert (first.rule, first.line) == ("out-of-bounds", 2)
    assert first.message == "poke overwrites the stack canary of main"


@pytest.mark.parametrize(
    ("fortify", "message"), [(0, "overwrites the stack canary"), (2, "is asked to write past")]
)
def test_a_stripped_program_still_has_its_write_named(tmp_path, fortify, message):
    text = """#include <string.h>
    int puts(const char *);
    const char *volatile name = "far too long for it";
    int main(void) { char small[8]; return puts(strcpy(small, name)); }"""
    flags = "-s", "-O2", "-fstack-protector-strong", f"-D_FORTIFY_SOURCE={fortify}"
    assert tracer.check(compile_text(tmp_path, text, *flags))[0].message.startswith(
        f"strcpy {message}"
    )


def test_a_format_is_found_behind_the_added_arguments():
    assert argument_modes("__snprintf_chk", b"%d %s", 8) == "t---f-s"
    assert argument_modes("__printf_chk", b"%s", 4) == "-fs"
