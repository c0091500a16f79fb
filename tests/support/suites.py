"""The example suites of Check and cmocka, from Debian's packages."""

import re
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import tracer
from tests.support.debian_sources import debian_sources
from tests.support.programs import BITS, compile_files, run_native, write_source
from tests.support.totals import unchanged

_CHECK = Path("/usr/share/doc/check/examples")
_CMOCKA_FEATURES = """
    ASSERT_H INTTYPES_H MALLOC_H SIGNAL_H STRINGS_H SIGLONGJMP STRSIGNAL GCC_THREAD_LOCAL_STORAGE
"""
_ADDRESS = re.compile(rb"0x[0-9a-f]+")


class Suite(NamedTuple):
    framework: str
    sources: tuple[str, ...]
    flags: tuple[str, ...] = ()
    bits: str = "-m64"

    def __str__(self):
        return f"{self.framework}-{'-'.join(Path(name).stem for name in self.sources)}{self.bits}"


# The early versions of the library fail their tests, or crash in them. Debian has no libcheck for
# i386 among the packages of x86-64.
CHECK_SUITES = [
    Suite("check", (f"tests/check_money{tests}.c", f"src/money{library}.c"))
    for tests, library in (("", ""), (".3", ".3"), (".3", ".4"), (".6", ".5"), (".7", ".6"))
]
_TESTING = ("-DUNIT_TESTING=1",)
CMOCKA_SUITES = [
    Suite("cmocka", sources, flags, bits)
    for bits in BITS
    for sources, flags in (
        (("simple_test.c",), ()),
        (("allocate_module_test.c", "allocate_module.c"), _TESTING),
        (("assert_macro_test.c", "assert_macro.c"), _TESTING),
        (("assert_module_test.c", "assert_module.c"), _TESTING),
        (("calculator_test.c", "calculator.c"), _TESTING),
        (("mock/chef_wrap/waiter_test_wrap.c", "mock/chef_wrap/chef.c"), ("-Wl,--wrap=chef_cook",)),
        (
            ("mock/uptime/test_uptime.c", "mock/uptime/proc_uptime.c"),
            ("-Wl,--wrap=uptime",),
        ),
    )
]


def check_suite(suite):
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        program = _build(suite, Path(directory))
        native, trace = run_native(program), unchanged(tracer.run(program))
    # A failed test prints pointers, which the native run randomises.
    assert _ADDRESS.sub(b"", trace.stdout) == _ADDRESS.sub(b"", native.stdout)
    assert _ADDRESS.sub(b"", trace.stderr) == _ADDRESS.sub(b"", native.stderr)
    assert trace.status == native.returncode and native.stdout
    return {"suites": 1, "suites with failing tests": bool(native.returncode)}


def _build(suite, directory):
    if suite.framework == "check":
        write_source(directory, "", "config.h")
        sources = [_CHECK / name for name in suite.sources]
        libraries = subprocess.check_output(["pkg-config", "--libs", "check"], text=True).split()
    else:
        # Only the source package has the examples.
        (root,) = debian_sources("cmocka")
        sources = [root / "example" / name for name in suite.sources]
        libraries = ["-lcmocka"]
        if suite.bits == "-m32":
            features = (f"-DHAVE_{name}" for name in _CMOCKA_FEATURES.split())
            own = "-c", "-m32", "-w", f"-I{root}/include", *features
            libraries = [compile_files(directory / "cmocka.o", [root / "src/cmocka.c"], *own)]
    flags = suite.bits, "-w", f"-I{directory}", *suite.flags, *libraries
    return compile_files(directory / "suite", sources, *flags)
