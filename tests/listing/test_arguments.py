"""Arguments and results are shown with the values that the source gave them."""

import pytest

import tracer
from tests.listing import prototypes
from tests.listing.against_gdb import compare_calls
from tests.listing.listings import calls
from tests.support.programs import BITS, SAMPLES, compile_files, compile_text, write_source

BUILDS = [
    ("-m64", ""),
    ("-m64", "ms_abi"),
    ("-m32", ""),
    ("-m32", "stdcall"),
    ("-m32", "fastcall"),
    ("-m32", "thiscall"),
    ("-m32", "regparm(3)"),
    ("-m32", "regparm(2)"),
    ("-m32 -freg-struct-return", ""),
]


def assert_values(directory, flags, convention, seed, cc="gcc"):
    types = prototypes.SCALARS + prototypes.RECORDS + prototypes.ONLY_64 * ("-m64" in flags)
    attribute = f"__attribute__(({convention}))" if convention else ""
    source, expected = prototypes.program(seed, attribute, types)
    trace = tracer.run(write_source(directory, source), flags=f"{flags} -w", cc=cc)
    assert trace.status == 0
    shown = {name: prototypes.Call(name, *values) for name, *values, _ in calls(trace)}
    for call in expected:
        assert shown[call.name] == call


@pytest.mark.parametrize("level", ["-O0", "-O1"])
@pytest.mark.parametrize(("flags", "convention"), BUILDS)
def test_random_prototypes(tmp_path, flags, convention, level):
    assert_values(tmp_path, f"{flags} {level}", convention, seed=f"{flags}{convention}{level}")


@pytest.mark.parametrize("bits", BITS)
def test_gdb_agrees(tmp_path, bits):
    source, _ = prototypes.program(bits)
    counts = compare_calls(compile_text(tmp_path, source, bits, "-w"))
    assert counts["result"] >= 15
    assert counts["argument"] >= 100


def test_gdb_notices_a_wrong_argument(tmp_path):
    def swap(calls):
        calls[1]["arguments"]["x"] = calls[1]["arguments"]["y"]

    with pytest.raises(AssertionError, match="x of add has 0x5 at bit 0, but natively 0x3"):
        compare_calls(compile_files(tmp_path / "add", [SAMPLES / "add.c"]), swap)
