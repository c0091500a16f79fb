# cython: boundscheck=False, wraparound=False
"""Tenet's text format: a line for each instruction, with what changed since the one before."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint64_t
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.trace._replay import Replay, Rows

_DIGITS = cython.declare(cython.p_const_char, b"0123456789abcdef")
_PAGE = cython.declare(cython.int, 4096)


@cython.final
@cython.cclass
class Text:
    """Hands its characters to `write` in large pieces."""

    write: object
    used: cython.int
    characters: cython.char[65536]

    @cython.cfunc
    @cython.inline
    @cython.exceptval(-1)
    def put(self, character: cython.char) -> cython.int:
        if self.used == 65536:
            self.flush()
        self.characters[self.used] = character
        self.used += 1
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def put_number(self, prefix: bytes, value: uint64_t) -> cython.int:
        character: cython.char
        for character in prefix:
            self.put(character)
        shift: cython.int = 0
        while shift < 60 and value >> shift > 15:
            shift += 4
        while shift >= 0:
            self.put(_DIGITS[value >> shift & 15])
            shift -= 4
        return 0

    @cython.cfunc
    def flush(self):
        self.write(self.characters[: self.used])
        self.used = 0


@cython.final
@cython.cclass
class Page:
    address: uint64_t
    low: cython.int  # the touched bytes lie from `low` up to `high`
    high: cython.int
    data: uint8_t[4096]
    touched: uint8_t[4096]


@cython.final
@cython.cclass
class Accesses:
    """The bytes read, or written, since the last line. A library call may touch one many times."""

    prefix: bytes
    pages: dict
    pending: list
    page: Page

    def __init__(self, prefix):
        self.prefix, self.pages, self.pending = prefix, {}, []

    @cython.cfunc
    @cython.exceptval(-1)
    def add(self, address: uint64_t, size: cython.int, value: uint64_t) -> cython.int:
        at: uint64_t
        for at in range(address, address + size):
            offset: cython.int = at % _PAGE
            if self.page is None or self.page.address != at - offset:
                self._turn_to(at - offset)
            if not self.page.high:
                self.pending.append(self.page)
                self.page.low = offset
            self.page.low = min(self.page.low, offset)
            self.page.high = max(self.page.high, offset + 1)
            self.page.data[offset], self.page.touched[offset] = value & 255, True
            value >>= 8
        return 0

    @cython.cfunc
    def load(self, start: uint64_t, end: uint64_t, held: bytes):
        """A stack ends in `held`, and what was written below that is zero again."""
        at: uint64_t
        page: Page
        for page in list(self.pages.values()):
            for at in range(max(start, page.address), min(end, page.address + _PAGE)):
                if page.data[at - page.address]:
                    self.add(at, 1, 0)
        byte: uint8_t
        at = end - len(held)
        for byte in held:
            self.add(at, 1, byte)
            at += 1

    @cython.cfunc
    def drain(self, text: Text):
        page: Page
        offset: cython.int
        for page in self.pending:
            for offset in range(page.low, page.high):
                if not page.touched[offset]:
                    continue
                if offset == page.low or not page.touched[offset - 1]:
                    text.put_number(self.prefix, page.address + offset)
                    text.put(ord(":"))
                text.put(_DIGITS[page.data[offset] >> 4])
                text.put(_DIGITS[page.data[offset] & 15])
            for offset in range(page.low, page.high):
                page.touched[offset] = False
            page.high = 0
        self.pending.clear()

    @cython.cfunc
    def _turn_to(self, address: uint64_t):
        self.page = self.pages.get(address)
        if self.page is None:
            self.page = self.pages[address] = Page()
            self.page.address = address


@cython.final
@cython.cclass
class Lines:
    """See _tenet.pyi."""

    text: Text
    reads: Accesses
    writes: Accesses
    names: list
    replay: Replay
    sp_number: cython.int
    shown: uint64_t[16]
    pc = cython.declare(uint64_t, visibility="readonly")
    count = cython.declare(uint64_t, visibility="readonly")

    def __init__(self, program, write):
        self.replay = Replay(program.arch.word, program.functions)
        self.sp_number = program.arch.registers.index(program.arch.sp)
        names = *program.arch.registers, program.arch.pc
        self.names = [f"{name}=0x".encode() for name in names]
        self.reads, self.writes = Accesses(b",mr=0x"), Accesses(b",mw=0x")
        self.text = Text()
        self.text.write = write

    def feed(self, batch):
        count: cython.Py_ssize_t = self.replay.load(batch)
        rows: Rows = self.replay.rows
        row: cython.Py_ssize_t
        for row in range(count):
            self.replay.apply(row)
            address: uint64_t = rows.addr[row]
            if rows.kind[row] == m.WRITE:
                self.writes.add(address, rows.size[row], rows.value[row])
            elif rows.kind[row] == m.READ:
                self.reads.add(address, rows.size[row], rows.value[row])
            elif rows.kind[row] == m.STACK:
                self.writes.load(address, address + rows.value[row], bytes(batch.payload(row)))
            elif rows.kind[row] == m.STEP:
                self._line(rows.pc[row], self.replay.registers, self.replay.sp)
        self.text.flush()

    def add_line(self, pc, registers):
        values = cython.declare(uint64_t[16])
        for number, value in enumerate(registers):
            values[number] = value
        self._line(pc, values, values[self.sp_number])
        self.text.flush()

    @cython.cfunc
    def _line(self, pc: uint64_t, registers: cython.pointer[uint64_t], sp: uint64_t):
        number: cython.int
        for number in range(len(self.names) - 1):
            value: uint64_t = sp if number == self.sp_number else registers[number]
            if value != self.shown[number] or not self.count:
                self.shown[number] = value
                self.text.put_number(self.names[number], value)
                self.text.put(ord(","))
        self.text.put_number(self.names[len(self.names) - 1], pc)
        self.reads.drain(self.text)
        self.writes.drain(self.text)
        self.text.put(ord("\n"))
        self.pc, self.count = pc, self.count + 1
