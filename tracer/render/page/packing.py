"""Compact JSON for a page's tables. web/unpack.js reads it."""

import json
import zlib
from array import array
from base64 import b64encode
from dataclasses import dataclass, field
from enum import IntFlag

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tracer.render.page._stores import Pool

NONE = -1
"""A reference to nothing."""
FREE_WORDS = 6
"""How many words are shown below the innermost frame."""

Column = NDArray[np.int64]
"""A long one may have a narrower type."""
Columns = dict[str, Column]

_EXACT = 1 << 51
"""JavaScript's numbers hold the difference of two such values exactly. Stacks lie far below it."""
_SAMPLE = 1 << 13
_LEVEL = 4


class Stop(IntFlag):
    """The units of stepping that stop at a moment. web/cursor.js has the same numbers."""

    INSTRUCTION = 1
    WRITE = 2
    LINE = 4
    CALL = 8


@dataclass(frozen=True)
class Pools:
    texts: Pool = field(default_factory=Pool)
    data: Pool = field(default_factory=Pool)


class Table:
    """Rows of integers, added one at a time."""

    def __init__(self, *names: str) -> None:
        self._names = names
        self._cells = array("q")
        self.add = self._cells.fromlist

    def __len__(self) -> int:
        return len(self._cells) // len(self._names)

    def columns(self, *sort_by: str) -> Columns:
        """Rows that tie stay in the order in which they were added."""
        rows = np.array(self._cells, np.int64).reshape(-1, len(self._names))
        if sort_by:
            rows = rows[np.lexsort([rows[:, self._names.index(name)] for name in sort_by[::-1]])]
        return dict(zip(self._names, rows.T, strict=True))


def exact(value: int) -> int:
    """An address that the page can hold. One that is too large points at nothing anyway."""
    return value if -_EXACT < value < _EXACT else _EXACT if value > 0 else -_EXACT


def to_json(data: object) -> str:
    """JSON that cannot end the <script> element that holds it."""
    return json.dumps(data, default=_column, separators=(",", ":")).replace("<", "\\u003c")


def packed(pool: Pool) -> dict[str, object]:
    forms, chosen, numbers = pool.take()
    return {"$texts": _deflated(b"\1".join(forms)), "forms": chosen, **halves(numbers)}


def halves(values: Column) -> Columns:
    """JavaScript's numbers do not hold 64 bits."""
    low, high = values.astype("<i8", copy=False).view("<u4").reshape(-1, 2).T
    return {"low": low, "high": high}


def _column(cells: ArrayLike) -> dict[str, object]:
    """Values or their differences, whichever compress better, with like bytes together."""
    values = np.asarray(cells)
    base, top = (int(values.min()), int(values.max())) if len(values) else (0, 0)
    # Twice any difference fits this type, in which the work is quicker than in the widest.
    values = values.astype(np.min_scalar_type(min(-2 * (top - base) - 1, base, ~top)))
    sample = values[len(values) // 2 :][:_SAMPLE]
    plain, steps = _planes(sample - base), _planes(_zigzag(sample, sample[:1]))
    sizes = len(_deflated(plain)), len(_deflated(steps))
    deltas = sizes[1] < sizes[0]
    planes = _planes(_zigzag(values, np.array([base], values.dtype)) if deltas else values - base)
    # Compressing what looks random takes long, and gains next to nothing.
    level = 0 if min(sizes) > len(plain) > _SAMPLE else _LEVEL
    return {
        "$column": _deflated(planes, level),
        "length": len(values),
        "base": base,
        "deltas": deltas,
    }


def _zigzag(values: Column, first: Column) -> Column:
    steps = np.diff(values, prepend=first)
    return (steps << 1) ^ (steps >> 8 * steps.itemsize - 1)


def _planes(values: Column) -> bytes:
    """The lowest byte of every value, then the next, for as many as the largest needs."""
    width = (int(values.max(initial=0)).bit_length() + 7) // 8
    return b"".join((values >> 8 * n).astype(np.uint8).data for n in range(width))


def _deflated(data: bytes, level: int = _LEVEL) -> str:
    return b64encode(zlib.compress(data, level)).decode()
