# cython: boundscheck=False, wraparound=False
"""Encodes marks as Perfetto's TracePackets. Field numbers are those of perfetto_trace.proto."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy

Bytes = cython.typedef(cython.pointer[uint8_t])

# These mirror timeline.Mark.
_OPEN = cython.declare(uint8_t, 0)
_CLOSE = cython.declare(uint8_t, 1)

_CHUNK = 1 << 20


def write_packets(marks, beginnings: list, write):
    kinds: cython.const[uint8_t][::1] = marks.kind
    tracks: cython.const[uint32_t][::1] = marks.track
    steps: cython.const[uint64_t][::1] = marks.step
    values: cython.const[uint64_t][::1] = marks.value
    sizes: cython.const[uint64_t][::1] = marks.size
    full: cython.Py_ssize_t = _CHUNK
    longest = 128 + max(map(len, beginnings), default=0)
    chunk, event_room, packet_room = (bytearray(size + longest) for size in (full, 0, 0))
    start: Bytes = chunk
    event: Bytes = event_room
    packet: Bytes = packet_room
    note = cython.declare(uint8_t[32])
    out: Bytes = start
    end: Bytes
    row: cython.Py_ssize_t
    for row in range(kinds.shape[0]):
        uuid: uint64_t = 2 + 2 * cython.cast(uint64_t, tracks[row])
        if kinds[row] == _OPEN:
            beginning: bytes = beginnings[values[row]]
            end = _copy(event, beginning, len(beginning))
        elif kinds[row] == _CLOSE:
            end = _nested(note, 10, b"size", 4)  # DebugAnnotation.name
            end = _number(end, 3, sizes[row])  # uint_value
            end = _nested(event, 4, note, end - note)  # TrackEvent.debug_annotations
            end = _number(end, 9, 2)  # type: TYPE_SLICE_END
        else:
            end = _number(event, 9, 4)  # type: TYPE_COUNTER
            end = _number(end, 30, values[row])  # counter_value
            uuid += 1
        end = _number(end, 11, uuid)  # track_uuid
        end = _nested(packet, 11, event, end - event)  # TracePacket.track_event
        end = _number(end, 8, steps[row])  # timestamp
        end = _number(end, 10, 1)  # trusted_packet_sequence_id
        out = _nested(out, 1, packet, end - packet)  # Trace.packet
        if out - start > full:
            write(memoryview(chunk)[: out - start])
            out = start
    write(memoryview(chunk)[: out - start])


def field(number: uint32_t, value):
    room = bytearray(24 if isinstance(value, int) else 24 + len(value))
    start: Bytes = room
    if isinstance(value, int):
        return bytes(room[: _number(start, number, value) - start])
    return bytes(room[: _nested(start, number, cython.cast(bytes, value), len(value)) - start])


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _number(out: Bytes, number: uint32_t, value: uint64_t) -> Bytes:
    return _varint(_varint(out, number << 3), value)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _nested(out: Bytes, number: uint32_t, data: cython.p_const_uchar, size: cython.size_t) -> Bytes:
    return _copy(_varint(_varint(out, number << 3 | 2), size), data, size)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _copy(out: Bytes, data: cython.p_const_uchar, size: cython.size_t) -> Bytes:
    return cython.cast(Bytes, memcpy(out, data, size)) + size


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _varint(out: Bytes, value: uint64_t) -> Bytes:
    while value > 127:
        out[0] = value & 127 | 128
        out, value = out + 1, value >> 7
    out[0] = value
    return out + 1
