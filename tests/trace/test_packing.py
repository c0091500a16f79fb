"""The packed registers of format 1 are as the format's page says, and are checked on reading."""

import struct
from array import array
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tracer.record.events import COLUMN_FORMATS, Batch, Kind
from tracer.trace._unpacking import Unpacker
from tracer.trace.from_arrow import _unpacked
from tracer.trace.metadata import DamagedTrace

PACKED = Path(__file__).with_name("formats") / "1-packed.parquet"
SEEDED = settings(max_examples=300, derandomize=True, deadline=None, database=None)

# A few bases, so that values recur and lie near each other.
bases = st.sampled_from((0, 0x80, 0x7FFF_FFFF_E000, 2**63, 2**64 - 100))
values = st.builds(lambda base, step: (base + step) % 2**64, bases, st.integers(-200, 200))
values |= st.integers(0, 2**64 - 1)


def plain(changed):
    words = sum(1 << slot for slot in changed), *(changed[slot] for slot in sorted(changed))
    return struct.pack(f"<{len(words)}Q", *words)


def rows_with(cells):
    """Lists of a kind, a PC, a value and a payload."""
    pcs = st.integers(0, 3)
    return st.lists(
        st.tuples(st.sampled_from((Kind.ENTER, Kind.LEAVE, Kind.STEP)), pcs, values, cells)
        | st.tuples(st.sampled_from((Kind.WRITE, Kind.OUTPUT)), pcs, values, st.binary(max_size=9)),
        min_size=1,
    )


def batch_of(rows):
    kinds, pcs, numbers, payloads = zip(*rows, strict=True)
    ends = accumulate(map(len, payloads), initial=0)
    cells = {"kind": kinds, "pc": pcs, "value": numbers, "offsets": ends}
    cells["payloads"] = b"".join(payloads)
    return Batch.of(
        array(form, cells.get(name, [0] * len(rows))) for name, form in COLUMN_FORMATS.items()
    )


def unpacked(batch):
    return Unpacker().unpack(batch, batch, 0)


@SEEDED
@given(rows_with(st.tuples(st.integers(0, 7), st.binary(max_size=6))))
def test_any_cell_is_refused_or_gives_a_value_for_each_slot(rows):
    def cell(payload):
        is_drawn = isinstance(payload, tuple)
        return payload[0].to_bytes(5, "little") + payload[1] if is_drawn else payload

    with suppress(DamagedTrace):
        batch = unpacked(batch_of([(*row[:3], cell(row[3])) for row in rows]))
        for row, (*_, payload) in enumerate(rows):
            if isinstance(payload, tuple):
                assert len(batch.payload(row)) == 8 + 8 * payload[0].bit_count()


@pytest.mark.parametrize(
    "cell",
    [
        b"\x01\0\0\0\0",
        b"\0\0\0\0\x10\0",
        b"\x03\0\0\0\0\0",
        b"\x01\0\0\0\0\x02\xff",
        b"\x01\0\0\0\0\0\xff",
        b"\x01\0\0\0\0\x0a",
        b"\x01\0\0\0\0\x58",
        b"\x01\0\0\0\0\xbf",
        b"\x01\0\0\0\0\xc0",
        b"\x01\0\0\0\0\xc2",
    ],
)
def test_a_cell_that_points_nowhere_is_refused(cell):
    sound = batch_of([(Kind.ENTER, 0, 0, b"\x01\0\0\0\0\xc1"), (Kind.WRITE, 0, 7, b"")])
    assert unpacked(sound).payload(0) == plain({0: 7})
    ends = memoryview(array("I", (0, len(cell), len(cell))))
    with pytest.raises(DamagedTrace):
        unpacked(replace(sound, offsets=ends, payloads=memoryview(cell)))


def decoded_by_the_page(rows):
    """Written from docs/trace-format.md alone."""
    guesses, held = [0] * 65536, [0] * 72
    for number, row in enumerate(rows):
        if (cell := row["packed_registers"]) is None:
            yield None
            continue
        slots = [slot for slot in range(36) if int.from_bytes(cell[:5], "little") >> slot & 1]
        rest, changed = cell[5 + len(slots) :], {}
        for slot, code in zip(slots, cell[5:], strict=False):
            site = (36 * row["pc"] + slot) % 65536
            if code <= 8:
                upper = guesses[site].to_bytes(8, "little")[code:]
                value = int.from_bytes(rest[:code] + upper, "little")
                rest = rest[code:]
            elif code == 9:
                value = (guesses[site] + int.from_bytes(rest[:1], signed=True)) % 2**64
                rest = rest[1:]
            else:
                value = held[code - 16] if code < 128 else rows[number + code - 192]["value"]
            held[2 * slot : 2 * slot + 2] = value, held[2 * slot]
            guesses[site] = changed[slot] = value
        yield plain(changed)


def test_the_format_page_is_enough_to_decode_them():
    rows = pq.read_table(PACKED).to_pylist()
    assert list(decoded_by_the_page(rows)) == tracer.load(PACKED).table()["registers"].to_pylist()


def test_a_cell_may_refer_to_a_row_of_another_batch():
    write = batch_of([(Kind.WRITE, 0, 7, b"")])
    ahead, behind = (
        batch_of([(Kind.ENTER, 0, 0, b"\x01\0\0\0\0" + c)]) for c in (b"\xc1", b"\xbf")
    )
    first, _, last = _unpacked([ahead, write, behind])
    assert first.payload(0) == last.payload(0) == plain({0: 7})
