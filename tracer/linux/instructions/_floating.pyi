from collections.abc import Callable

def connect(fpu_offset: int, function_named: Callable[[str], int]) -> tuple[int, int]:
    """Learn where Unicorn keeps things. Gives the addresses of the x87 and the SSE runner."""
