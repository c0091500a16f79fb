from collections.abc import Callable

SPECIAL: int
ALIGNED: int
STORES_UNSEEN: int
OVERREADS: int

class Planner:
    seams: set[int]
    """Addresses at which a segment must start."""
    def __init__(
        self, word: int, function_named: Callable[[str], int], classify: Callable[[str], int]
    ) -> None: ...
    def identify(self, code: bytes) -> tuple[str, int]: ...
