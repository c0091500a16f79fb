"""Conventions are told from the code, with or without debug information."""

from pathlib import Path

import pytest

import tracer

SOURCE = Path(__file__).with_name("conventions.c")
TRUTH = {
    "-m32": {
        "cdecl": "main other bravo india juliet november",
        "stdcall": "alpha kilo mike oscar",
        "fastcall": "charlie delta lima",
        "fastcall or thiscall": "echo",
        "thiscall": "foxtrot",
        "regparm": "golf hotel",
    },
    "-m64": {
        "sysv64": "main other bravo delta foxtrot hotel juliet",
        "ms64": "alpha charlie echo golf india",
    },
}


@pytest.mark.parametrize("debug", ["-g", "-g0"])
@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-Os"])
@pytest.mark.parametrize("bits", TRUTH)
def test_names_give_no_hint(bits, level, debug):
    program = tracer.run(SOURCE, flags=[bits, level, debug], detail="frames").program
    found = {f.name: program.model(f).signature for f in program.functions if f.user}
    truth = {name: kind for kind, names in TRUTH[bits].items() for name in names.split()}
    assert {name: " or ".join(signature.candidates) for name, signature in found.items()} == truth
    if bits == "-m32":
        assert found["echo"].convention == "unknown"
        assert (found["alpha"].pops, found["india"].pops, found["bravo"].pops) == (12, 4, 0)
