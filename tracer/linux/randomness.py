"""The random bytes that the guest gets."""


class Randomness:
    """The same bytes in every run."""

    def __init__(self) -> None:
        self._draws = 0

    def read(self, size: int) -> bytes:
        self._draws += 1
        if self._draws == 1:
            # AT_RANDOM, which every run needs, without the import.
            return bytes.fromhex("5ac3e917b2640f8d3b71d6a4c9f8152e")[:size]
        from random import Random

        return Random(self._draws).randbytes(size)
