"""A block that is translated anew once it is hot runs as it did before."""

from pathlib import Path

import pytest

import tracer
from tests.support.programs import BITS, SAMPLES, compile_files
from tracer.record import engine, family

PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize(
    "source",
    [PROGRAMS / "traps.c", PROGRAMS / "stacks.c", SAMPLES / "threads.c", SAMPLES / "alloca.c"],
    ids=lambda source: source.name,
)
def test_heat_changes_no_event(source, bits, tmp_path, monkeypatch):
    program = compile_files(tmp_path / "program", [source], bits, "-pthread", "-lm")
    heated, streamline = [], engine.Engine.streamline
    monkeypatch.setattr(engine.Engine, "streamline", lambda *a: heated.append(streamline(*a)))
    monkeypatch.setattr(family, "HOT_AFTER", 2**31)
    cold = tracer.run(program)
    assert not heated
    monkeypatch.setattr(family, "HOT_AFTER", 1)
    hot = tracer.run(program)
    assert len(heated) > 100
    assert hot.recording == cold.recording
    assert hot.table() == cold.table()
