"""Finds the whole block that a C library set aside for a thread's stack."""

from itertools import pairwise
from mmap import PROT_WRITE

from tracer.machine.memory import PAGE, Memory

_DESCRIPTOR = PAGE
"""Neither glibc's nor musl's `struct pthread` is larger."""
_ALIGNMENT = 64


def stack_block(memory: Memory, given: range, tls: int) -> range:
    """The stack without its guard pages, and with the thread-local storage above it.

    `clone3` is given the part below that storage, and `clone` only its top. The thread pointer
    leads to the library's record of the thread, which has the block as an address and a size.
    """
    block = next((b for b in _recorded_blocks(memory, given.stop, tls) if _fits(b, given)), given)
    if not block or not memory.allows(block.start, len(block), 0):
        return range(0)
    pages = (at for at in block[::PAGE] if memory.allows(at, 1, PROT_WRITE))
    return range(next(pages, block.stop), block.stop)


def _recorded_blocks(memory: Memory, top: int, tls: int) -> list[range]:
    word = memory.arch.word
    record = memory.peek(tls, memory.extent(tls, _DESCRIPTOR, PROT_WRITE) & -word)
    pairs = list(pairwise(memoryview(record).cast("Q" if word == 8 else "I"))) if record else []
    whole = [range(at, at + size) for at, size in pairs if at < top < tls < at + size]
    # Of a stack that the program gave it, musl keeps the top and the size.
    given = [range(at - size, at) for at, size in pairs if 0 <= at - top <= _ALIGNMENT < size < at]
    return [block for block in whole if block.stop - tls <= 2 * _DESCRIPTOR] + given


def _fits(block: range, given: range) -> bool:
    return block.start == given.start or not given
