from typing import Never, final

import numpy as np
from numpy.typing import NDArray

@final
class Memo:
    """Three numbers for each key, for compiled code. It forgets everything when it is full."""

@final
class Log:
    """Rows that compiled code adds. Each column is kept in the narrowest type that holds it."""

    def __init__(self, *names: str) -> None: ...
    def take(self) -> dict[str, NDArray[np.int64]]:
        """The columns. It leaves the log unusable."""

@final
class Pool:
    """Numbers texts, or byte strings. 0 is the empty one, and another may get several numbers.

    Most texts differ only in their numbers, so each is kept as a form with blanks, and the numbers
    that fill them. Bytes are a text too, with a hexadecimal number for each eight.
    """

    def __init__(self, *args: Never) -> None: ...
    def __getitem__(self, item: str | bytes, /) -> int: ...
    def take(self) -> tuple[list[bytes], NDArray[np.int64], NDArray[np.int64]]:
        """The forms, each text's form, and the numbers: form by form, and blank by blank."""
