"""The digest of a long series of writes, which also tells where two series part."""

import base64
from collections.abc import Iterable
from itertools import zip_longest
from typing import NamedTuple

_SUM_BYTES = 5
_MODULUS = 1 << 8 * _SUM_BYTES


class Digest(NamedTuple):
    """Sums over the hashes h(i) of a series' writes. Those of several threads add up."""

    check: int
    """Of a hash of i and h(i), so that any change shows."""
    plain: int
    """Of h(i)."""
    weighted: int
    """Of i × h(i). If only write k changes, this moves k times as far as `plain`."""
    marks: bytes
    """One byte of `check` for each stretch 0, 1, 2-3, 4-7, 8-15…"""

    @classmethod
    def total(cls, parts: "Iterable[Digest]") -> "Digest":
        *sums, marks = zip(*parts, strict=True)
        check, plain, weighted = (sum(terms) % _MODULUS for terms in sums)
        stretches = zip_longest(*marks, fillvalue=0)
        return cls(check, plain, weighted, bytes(sum(stretch) & 255 for stretch in stretches))

    @classmethod
    def parse(cls, text: str) -> "Digest | None":
        try:
            data = base64.b32decode(text + "=" * (-len(text) % 8), casefold=True)
        except ValueError:
            return None
        check, plain, weighted = (
            int.from_bytes(data[n * _SUM_BYTES : (n + 1) * _SUM_BYTES]) for n in range(3)
        )
        return cls(check, plain, weighted, data[3 * _SUM_BYTES :])

    def __str__(self) -> str:
        sums = b"".join(number.to_bytes(_SUM_BYTES) for number in self[:3])
        return _letters(sums + self.marks)

    @property
    def brief(self) -> str:
        """Enough to tell that two series differ, but not where."""
        return _letters(self.check.to_bytes(_SUM_BYTES))

    def only_change(self, other: "Digest", length: int) -> int | None:
        """The index of the one write in which two series of this length differ, if it is one."""
        moved = (other.plain - self.plain) % _MODULUS
        leverage = (other.weighted - self.weighted) % _MODULUS
        # Only odd numbers have an inverse modulo a power of two.
        twos = moved & -moved
        if not moved or leverage % twos:
            return None
        modulus = _MODULUS // twos
        index = leverage // twos * pow(moved // twos, -1, modulus) % modulus
        elsewhere = any(index not in stretch for stretch in self._changed_stretches(other))
        return index if index < length and not elsewhere else None

    def first_stretch(self, other: "Digest") -> range | None:
        """The first stretch of indices whose mark differs."""
        return next(iter(self._changed_stretches(other)), None)

    def _changed_stretches(self, other: "Digest") -> list[range]:
        pairs = enumerate(zip(self.marks, other.marks, strict=False))
        return [range(1 << n >> 1, 1 << n) for n, (one, two) in pairs if one != two]


def _letters(data: bytes) -> str:
    """Base 32, which no reader takes for an address."""
    return base64.b32encode(data).decode().rstrip("=").lower()
