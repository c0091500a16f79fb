from tracer.record._planner import Planner
from tracer.record.engine import Pointers

class Hooks:
    """Frames, functions and stacks are C structures, passed by their addresses."""

    steps: int
    limit: int
    largest_payload: int
    number: int
    """What goes with the last `Halt`: a vector, an access, a size or Unicorn's status."""
    def __init__(
        self,
        host: object,
        planner: Planner,
        detail: int,
        word: int,
        capacity: int,
        payload_capacity: int,
        pointers: Pointers,
    ) -> None: ...
    def callbacks(self) -> dict[str, int]:
        """The addresses of the hooks, and of the `data` that they take."""
    def run(self, deadline: int) -> int:
        """Run the engine, and return a `Halt`."""
    def abandon(self) -> None:
        """End the running segment at the instruction that stopped it."""
    def proceed(self) -> None:
        """Let Unicorn run the special instruction that stopped it."""
    def forget(self, start: int, end: int) -> None:
        """Drop the plans for a range of code."""
    def enter(self, via: int, place: int, owner: int) -> None:
        """Open a frame at the PC."""
    def return_from_handler(self) -> None: ...
    def chain(self) -> tuple[int, int]:
        """The running frame and stack pointer, for `select`."""
    def select(self, thread: int, top: int, sp: int) -> None: ...
    def leave_all(self, via: int) -> None: ...
    def note(self, kind: int, flag: int, addr: int, value: int, data: bytes) -> None:
        """Add an event with a payload."""
    def write(self, address: int, data: bytes, by: int) -> None:
        """Add the events for a store that Unicorn does not make, before it is made."""
    def flush(self) -> None: ...
    def new_function(self, index: int, user: bool, thunk: bool) -> int: ...
    def reach(self, function: int) -> int: ...
    def new_stack(self, grows: bool) -> int: ...
    def place_stack(self, stack: int, start: int, end: int) -> None: ...
    def take_suspended(self, stack: int) -> tuple[int, int, int]:
        """Detach the frames that wait on a stack, as the arguments of `select`."""
    def host_frame(self, start: int, end: int) -> int:
        """The id of the open frame that holds this range, whose leave is then reported; or 0."""
    def set_ranges(self, address: int, count: int) -> None:
        """The sorted starts and ends of all stack memory, as an array of 64-bit numbers."""
