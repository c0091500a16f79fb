from typing import final

from tracer.record._journal import Journal
from tracer.record._planner import Planner
from tracer.record.engine import Pointers

@final
class Hooks(Journal):
    steps: int
    limit: int
    hot_after: int
    has_full_steps: bool
    """Whether a step has the flags and the vector registers."""
    number: int
    """What goes with the last `Halt`: a vector, an access, a size or Unicorn's status."""
    overflow_pc: int
    """The instruction that goes with the last `on_overflow`."""
    def __init__(self, planner: Planner, detail: int, word: int, pointers: Pointers) -> None: ...
    def use_memory(self, arena: int, page_flags: int, page_tags: int) -> None: ...
    def go_on_from(self, steps: int, last_id: int, columns: int) -> None:
        """Take up what the whole run shares: its counts, and the buffer that is being filled."""
    def progress(self) -> tuple[int, int]:
        """The steps, and the last frame's id."""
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
    def write(self, address: int, data: bytes, by: int) -> None:
        """Add the events for a store that Unicorn does not make, before it is made."""
    def set_ranges(self, address: int, count: int) -> None:
        """The sorted starts and ends of all stack memory, as an array of 64-bit numbers."""
    def set_objects(self, starts: int, ends: int, states: int, count: int) -> None:
        """The addresses of the columns of `objects.Objects`."""
