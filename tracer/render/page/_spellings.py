# cython: boundscheck=False, wraparound=False, cdivision=True
"""Keys for the texts of values, so that Python spells each only once.

A key is a digest of all that a text depends on: a subject, its bytes, and what they point to.
"""

import cython
from cython.cimports.libc.stdint import int32_t, int64_t, uint8_t, uint64_t
from cython.cimports.libc.string import memchr, memcmp, memcpy, memset
from cython.cimports.tracer.render.page._calls import Call
from cython.cimports.tracer.render.page._spellings import Writer
from cython.cimports.tracer.render.page._stores import Entry, Memo, mix
from cython.cimports.tracer.trace._pages import Page

from tracer.analysis.literals import scalar_text

# An array's text has fewer items than this, and an item is at most a run of like elements.
_MOST_RUNS = cython.declare(cython.int, 23)
_LONGEST_STRING = cython.declare(cython.int, 256)
_MOST_LABELS = cython.declare(cython.Py_ssize_t, 1 << 14)


class Spellings:
    def __init__(self, speller, calls, pools):
        self.speller, state = speller, speller.state
        self.state, self.calls, self.word = state, calls, state.arch.word
        self.memo, self.texts, self.pool, self.labels = Memo(), pools.texts, pools.data, {}
        self.read_outside, self.heap_start = state.read_outside, ~cython.cast(uint64_t, 0)

    # Values

    def load(self, subject, address, since):
        """Read as much of a subject as its text can depend on."""
        stride: cython.Py_ssize_t = subject.stride
        self.size = min(subject.size, max(_MOST_RUNS * stride, 32)) if stride else subject.size
        self.read(address, 0, self.size, since)
        runs: cython.int = 1
        at: cython.Py_ssize_t = stride
        while self.size < subject.size:
            while at + stride <= self.size:
                runs += _begins_run(self.data + at, self.marks + at, stride)
                at += stride
            if runs >= _MOST_RUNS:
                break
            end: cython.Py_ssize_t = min(self.size + max(self.size >> 2, stride), subject.size)
            self.read(address, self.size, end, since)
            self.size = end
        return 0

    def is_scalar(self, subject):
        """Whether what was loaded is a plain number, of which some has been written."""
        if subject.scalar is None or not memchr(self.marks, 1, self.size):
            return False
        return self.size != self.word or not self.is_on_a_stack(self.word_at(0))

    def scalar(self, subject):
        key: uint64_t = mix(mix(1, subject.scalar_key), self.word_at(0))
        entry: cython.pointer[Entry] = self.memo.find(key)
        if not entry:
            text = scalar_text(subject.scalar, self.data[: self.size])
            entry = self.memo.put(key, self.texts.add(text), 0, 0)
        return entry.first

    def is_link(self, subject, call):
        """Whether it is the caller's frame pointer, whose text is the same at any depth."""
        parent: Call = call.parent
        if not subject.is_linkage or parent is None or not parent.kind.fp_offset:
            return False
        return self.size == self.word and self.word_at(0) == parent.held.cfa + parent.kind.fp_offset

    def key(self, subject, call):
        key: uint64_t = mix(mix(2, subject.key), call.held.caller_pc if subject.is_linkage else 0)
        is_link: cython.bint = self.is_link(subject, call)
        at: cython.Py_ssize_t
        for at in range(0, self.size, self.word):
            marks: uint64_t = 0
            memcpy(cython.address(marks), self.marks + at, 8)
            word: uint64_t = call.parent.held.function if is_link else self.address_at(at)
            key = mix(mix(key, marks & _mask(min(self.word, self.size - at))), word)
            if self.may_change(word):
                key = mix(key, self.context(word))
        return mix(key, is_link)

    def change_heap(self, start, end):
        """A block has been allocated or freed."""
        self.heap_start, self.heap_end = min(self.heap_start, start), max(self.heap_end, end)
        at: uint64_t
        for at in range(start >> 4, min(end >> 4, (start >> 4) + 0xFFFF) + 1):
            self.heap_changes[at & 0xFFFF] += 1

    def may_change(self, address):
        """Whether a pointer to an address may have another text at another time."""
        return self.heap_start <= address <= self.heap_end or self.is_on_a_stack(address)

    def context(self, address):
        """A digest of what is at such an address."""
        if not self.is_on_a_stack(address):
            return mix(address, self.heap_changes[address >> 4 & 0xFFFF])
        owner: Call = self.calls.owner(self.running, address)
        key: uint64_t
        if owner is not None:
            key = mix(mix(_identity(owner.kind), _identity(owner.shape)), owner.pc)
            key = mix(mix(key, owner.held.cfa - owner.sp), address - owner.held.cfa)
            return mix(key, owner is self.running)
        key = mix(mix(address, self.state.thread), address < self.state.sp)
        # It may be shown as a string.
        at: uint64_t
        for at in range(address, address + _LONGEST_STRING):
            page: cython.pointer[Page] = self._page(at)
            if not page or not page.data[at & 4095]:
                break
            key = mix(key, page.data[at & 4095])
        return key

    def word_at(self, offset):
        """Eight of the bytes that were loaded, or as many as there are."""
        number: uint64_t = 0
        memcpy(cython.address(number), self.data + offset, 8)
        return number & _mask(min(8, self.size - offset))

    def address_at(self, offset):
        return self.word_at(offset) & _mask(self.word)

    def bytes_number(self, size):
        """The pool's number for the first of the bytes that were loaded."""
        key: uint64_t = mix(3, size)
        at: cython.Py_ssize_t
        for at in range(0, size, 8):
            key = mix(key, self.word_at(at))
        entry: cython.pointer[Entry] = self.memo.find(key)
        if not entry:
            entry = self.memo.put(key, self.pool.add_bytes(self.data, size), 0, 0)
        return entry.first

    # The replay's memory

    def read(self, address, start, end, since):
        while start < end:
            first: cython.Py_ssize_t = (address + start) & 4095
            count: cython.Py_ssize_t = min(end - start, 4096 - first)
            page: cython.pointer[Page] = self._page(address + start)
            n: cython.Py_ssize_t
            if page:
                for n in range(count):
                    self.data[start + n] = page.data[first + n]
                    self.marks[start + n] = page.fresh[first + n] & (page.steps[first + n] >= since)
            else:
                memset(self.data + start, 0, count)
                memset(self.marks + start, 0, count)
            start += count
        return 0

    def writer(self, address, size):
        """As `State.last_write`."""
        last: Writer = Writer(0, -1)
        offset: cython.Py_ssize_t
        for offset in range(0, size, 4):
            page: cython.pointer[Page] = self._page(address + offset)
            at: cython.int = (address + offset) & 4095
            if page and page.steps[at] > last.step:
                last = Writer(page.steps[at], page.functions[at])
        return last

    def is_on_a_stack(self, address):
        return self.bottom_of(address, 0) >= 0

    def bottom_of(self, address, reach):
        """The start of the innermost stack around an address, or -1. Ends go `reach` further."""
        if self.stack_count != len(self.state.stacks):
            edges = [edge for stack in dict.fromkeys(self.state.stacks) for edge in stack]
            self.stacks = b"".join([edge.to_bytes(8, "little") for edge in edges])
            self.stack_count, self.lowest, self.highest = (
                len(self.state.stacks),
                min(edges),
                max(edges),
            )
        if not self.stack_count or not self.lowest <= address <= self.highest:
            return -1
        stacks = cython.cast(cython.pointer[uint64_t], cython.cast(cython.p_char, self.stacks))
        bottom: int64_t = -1
        n: cython.Py_ssize_t
        for n in range(0, len(self.stacks) >> 3, 2):
            if stacks[n] <= address < stacks[n + 1] + reach:
                bottom = max(bottom, cython.cast(int64_t, stacks[n]))
        return bottom

    def _page(self, address):
        if address >> 12 != self.page_number or not self.page:
            self.page_number = address >> 12
            self.page = cython.cast(
                cython.pointer[Page], self.state._find_page(address >> 12, False)
            )
        return self.page

    # Calls

    def name_call(self, call):
        """The state stands just after the call was entered."""
        if call.kind.passing is None:
            call.kind.passing = self.speller.passing(call)
        places: tuple = call.kind.passing.arguments
        key: uint64_t = 0 if places is None else mix(self._passed(call, places, None), 4)
        found: tuple = self.labels.get(key)
        if found is None:
            datas: list = []
            self._passed(call, places or (), datas)
            del self.read_outside[:]
            label = self.speller.label(call, call.kind.passing, datas)
            found = self._remember(key, label, label)
        call.label, call.label_text = found
        return 0

    def name_result(self, call):
        """The state stands just after the call has returned."""
        if call.kind.passing is None:
            call.kind.passing = self.speller.passing(call)
        places: tuple = call.kind.passing.result
        key: uint64_t = 0 if places is None else mix(self._passed(call, places, None), 5)
        found: tuple = self.labels.get(key)
        if found is None:
            datas: list = []
            self._passed(call, places or (), datas)
            del self.read_outside[:]
            value, place = self.speller.result(call, call.kind.passing, datas)
            found = self._remember(key, f"{value} {place}".strip(), value and f"→ {value}")
        call.result, call.result_text = found
        return 0

    def _passed(self, call, places, datas):
        """The key of some values that a call takes or gives. Their bytes go to `datas`."""
        key: uint64_t = mix(6, call.held.function)
        place: tuple
        for place in places:
            slot: int32_t = place[0]
            self.size = place[2]
            if slot < 0:
                self.read(call.held.cfa + cython.cast(int64_t, place[1]), 0, self.size, 0)
            else:
                memcpy(self.data, self.state.registers + slot, 8)
            word: uint64_t = self.word_at(0)
            key = mix(mix(key, word), self.context(word) if self.may_change(word) else 0)
            if datas is not None:
                datas.append(self.data[: self.size])
        return key

    def _remember(self, key, text, shown):
        if not key or self.read_outside:
            return text, self.texts[shown]
        if len(self.labels) > _MOST_LABELS:
            self.labels.clear()
        found = self.labels[key] = text, self.texts.add(shown)
        return found


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _mask(size: cython.Py_ssize_t) -> uint64_t:
    return ~cython.cast(uint64_t, 0) >> 64 - 8 * size


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _identity(kept: object) -> uint64_t:
    return cython.cast(uint64_t, cython.cast(cython.p_void, kept))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _begins_run(
    data: cython.pointer[uint8_t], marks: cython.pointer[uint8_t], size: cython.Py_ssize_t
) -> cython.bint:
    """Whether an element is unlike the one before. All that are unwritten are alike."""
    if memcmp(marks, marks - size, size):
        return True
    return memcmp(data, data - size, size) != 0 and memchr(marks, 1, size) != cython.NULL
