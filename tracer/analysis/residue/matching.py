"""Finds pieces of a secret among some bytes."""

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Mask = NDArray[np.bool_]

_PIECE = 4
"""A copy has at least this many bytes, unless it is the whole secret."""
_TELLING = {8: 6, 4: 4}
"""One run alone shows a copy of so many bytes, if they have so many values other than 0."""


def copies(data: Bytes, secret: bytes, other_data: Bytes, other_secret: bytes) -> Mask:
    """The bytes that hold the same piece of its own secret in each of two runs."""
    width = min(_PIECE, len(secret))

    def paired(one: Bytes, other: Bytes) -> NDArray[np.uint64]:
        return _windows(one, width) | _windows(other, width) << np.uint64(32)

    wanted = paired(np.frombuffer(secret, np.uint8), np.frombuffer(other_secret, np.uint8))
    return _covered(paired(data, other_data), wanted, width, len(data))


def lookalikes(data: Bytes, secret: bytes) -> Mask:
    """The bytes that equal a piece of the secret which is too varied to be there by chance."""
    width = 8 if len(secret) >= 8 else 4
    pieces = _windows(np.frombuffer(secret, np.uint8), width)
    values = np.sort(pieces.view(np.uint8).reshape(-1, 8))
    variety = (values[:, 0] != 0) + (values[:, 1:] != values[:, :-1]).sum(axis=1)
    return _covered(_windows(data, width), pieces[variety >= _TELLING[width]], width, len(data))


def _windows(data: Bytes, width: int) -> NDArray[np.uint64]:
    """The `width` bytes at each offset, as a number."""
    count = max(len(data) - width + 1, 0)
    words: NDArray[np.uint64] = np.ndarray(count, np.uint64, data.tobytes() + bytes(8), strides=1)
    return words & np.uint64(256**width - 1)


def _covered(
    windows: NDArray[np.uint64], wanted: NDArray[np.uint64], width: int, size: int
) -> Mask:
    found = np.zeros(size, np.bool_)
    if len(wanted):
        wanted = np.sort(wanted)
        nearest = wanted[np.searchsorted(wanted[:-1], windows)]
        found[np.flatnonzero(nearest == windows)[:, None] + np.arange(width)] = True
    return found
