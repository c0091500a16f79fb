class Journal:
    """Frames, functions and stacks are C structures, passed by their addresses."""

    largest_payload: int
    def __init__(self, host: object, detail: int) -> None: ...
    def save(self) -> bytes:
        """All that belongs to one process. The log must have been flushed."""
    def restore(self, saved: bytes, host: object) -> None:
        """`host` answers the questions that need Python."""
    def frames(self, top: int) -> list[tuple[int, int, int]]:
        """A frame and those around it, outermost first, each with its id and its stack."""
    def inherit(self, original: int, stack: int) -> int:
        """Open a copy of another process's frame, and give its id."""
    def stand_as(self, saved: bytes) -> None:
        """Take the PC and the stack pointer of another process."""
    def suspend(self, sp: int) -> None:
        """Leave the running frames to wait on their stack, as a coroutine's do."""
    def suspended(self, stack: int) -> tuple[int, int]:
        """The innermost frame that waits on a stack, or 0, and its stack pointer."""
    def chain(self) -> tuple[int, int]:
        """The running frame and stack pointer, for `select`."""
    def library_calls(self) -> list[int]:
        """The functions of the open frames below the innermost user frame, innermost first."""
    def select(self, thread: int, top: int, sp: int) -> None: ...
    def leave_all(self, via: int) -> None: ...
    def note(self, kind: int, flag: int, addr: int, value: int, data: bytes, old: int = 0) -> None:
        """Add an event with a payload."""
    def flush(self) -> None: ...
    def new_function(self, index: int, user: bool, thunk: bool) -> int: ...
    def reach(self, function: int) -> int: ...
    def new_stack(self, grows: bool) -> int: ...
    def place_stack(self, stack: int, start: int, end: int) -> None: ...
    def take_suspended(self, stack: int) -> tuple[int, int, int]:
        """Detach the frames that wait on a stack, as the arguments of `select`."""
    def host_frame(self, start: int, end: int) -> int:
        """The id of the open frame that holds this range, whose leave is then reported; or 0."""
