"""The page table agrees with a plain dictionary of pages."""

from mmap import PROT_READ, PROT_WRITE

from hypothesis import given, settings
from hypothesis import strategies as st

from tracer.arch import I386
from tracer.machine.memory import LOWEST_ADDRESS, PAGE, Memory

FIRST, COUNT = LOWEST_ADDRESS // PAGE, 40
spans = st.tuples(st.integers(FIRST, FIRST + COUNT), st.integers(1, 12))
protections = st.sampled_from([None, 0, PROT_READ, PROT_READ | PROT_WRITE])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(spans, protections), max_size=12), spans)
def test_mapping_and_searching(changes, probe):
    memory, pages = Memory(I386), {}
    for (first, count), protection in changes:
        if protection is None:
            memory.unmap(first * PAGE, count * PAGE)
        else:
            memory.map(first * PAGE, count * PAGE, protection)
        pages |= dict.fromkeys(range(first, first + count), protection)
    writable = {page for page, protection in pages.items() if (protection or 0) & PROT_WRITE}
    assert memory.writable_pages == len(writable)

    start, count = probe
    usable = next((n for n in range(count) if start + n not in writable), count)
    assert memory.extent(start * PAGE + 1, count * PAGE - 1, PROT_WRITE) == max(
        usable * PAGE - 1, 0
    )
    gaps = [
        first * PAGE
        for first in range(FIRST, start - count + 1)
        if all(pages.get(page) is None for page in range(first, first + count))
    ]
    assert memory.find_free(count * PAGE, start * PAGE) == max(gaps, default=None)
