"""Compact JSON for a page's tables. web/unpack.js reads it."""

import json
import re
import zlib
from array import array
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntFlag
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tracer.text import printable

NONE = -1
"""A reference to nothing."""

Column = NDArray[np.int64]
Columns = dict[str, Column]
Item = TypeVar("Item", str, bytes)

_EXACT = 1 << 51
"""JavaScript's numbers hold the difference of two such values exactly. Stacks lie far below it."""
_SAMPLE = 1 << 14
_NUMBER = re.compile("((?<=0x)[1-9a-f][0-9a-f]{0,15}|[1-9][0-9]{0,18})(?!x)")
"""It never takes the 0 of a following 0x, so the text before it tells its base."""
_BLANK, _END = "\0", "\1"


class Stop(IntFlag):
    """The units of stepping that stop at a moment. web/cursor.js has the same numbers."""

    INSTRUCTION = 1
    WRITE = 2
    LINE = 4
    CALL = 8


class Pool(dict[Item, int], Generic[Item]):
    """Numbers each distinct text or byte string as it is first looked up. 0 is the empty one."""

    def __init__(self, empty: Item) -> None:
        self[empty] = 0

    def __missing__(self, item: Item) -> int:
        self[item] = number = len(self)
        return number


@dataclass(frozen=True)
class Pools:
    texts: Pool[str] = field(default_factory=lambda: Pool(""))
    data: Pool[bytes] = field(default_factory=lambda: Pool(b""))


class Table:
    """Rows of integers, added one at a time."""

    def __init__(self, *names: str) -> None:
        self._names = names
        self._cells = array("q")
        self.add = self._cells.fromlist

    def __len__(self) -> int:
        return len(self._cells) // len(self._names)

    def get(self, row: int, name: str) -> int:
        return self._cells[row * len(self._names) + self._names.index(name)]

    def set(self, row: int, name: str, value: int) -> None:
        self._cells[row * len(self._names) + self._names.index(name)] = value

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


def packed_texts(texts: Iterable[str]) -> dict[str, object]:
    """Most texts differ only in their numbers, which compress far better as columns."""
    forms, chosen = Pool(""), array("q")
    fillings: dict[int, array[int]] = defaultdict(lambda: array("Q"))
    for text in texts:
        pieces = _NUMBER.split(text if text.isprintable() else plain_text(text))
        words, numbers = pieces[::2], pieces[1::2]
        chosen.append(form := forms[_BLANK.join(words)])
        bases = [16 if before.endswith("0x") else 10 for before in words]
        fillings[form].extend(map(int, numbers, bases))
    # Form by form, and within a form blank by blank.
    blocks = [
        np.array(fillings[form], "<u8").reshape(-1, text.count(_BLANK) or 1).T.ravel()
        for text, form in forms.items()
    ]
    low, high = np.concatenate(blocks).view("<u4").reshape(-1, 2).T
    listed = _deflated(_END.join(forms).encode())
    return {"$texts": listed, "forms": chosen, "low": low, "high": high}


def packed_bytes(items: Iterable[bytes]) -> dict[str, object]:
    """As texts: a hexadecimal number for each eight bytes."""

    def spelled(data: bytes) -> str:
        words = (data[start : start + 8] for start in range(0, len(data), 8))
        return " ".join([hex(int.from_bytes(word, "little")) for word in words])

    return packed_texts(map(spelled, items))


def plain_text(text: str) -> str:
    """`printable`, with tabs and line breaks left as they are."""
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in text.split("\n"))


def _column(cells: ArrayLike) -> dict[str, object]:
    """Values or their differences, whichever compress better, with like bytes together."""
    values = np.asarray(cells, np.int64)
    base = int(values.min()) if len(values) else 0
    steps = np.diff(values, prepend=base)
    plain, zigzag = values - base, (steps << 1) ^ (steps >> 63)
    middle = slice(len(values) // 2, len(values) // 2 + _SAMPLE)
    deltas = len(_deflated(_planes(zigzag[middle]))) < len(_deflated(_planes(plain[middle])))
    packed = _deflated(_planes(zigzag if deltas else plain))
    return {"$column": packed, "length": len(values), "base": base, "deltas": deltas}


def _planes(values: Column) -> bytes:
    """The lowest byte of every value, then the next, for as many as the largest needs."""
    width = (int(values.max(initial=0)).bit_length() + 7) // 8
    return values.astype("<u8").view(np.uint8).reshape(-1, 8)[:, :width].T.tobytes()


def _deflated(data: bytes) -> str:
    return b64encode(zlib.compress(data, 5)).decode()
