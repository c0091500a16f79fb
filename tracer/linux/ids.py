"""The numbers by which the guest knows its processes and its user."""

from collections.abc import Callable

PID, PARENT = 1000, 999
"""Those of the first process, and of the shell that it seems to come from."""
INIT = 1
UID = 1000


class Ids:
    """The same, whoever runs tracer. The first process leads a group, as a shell's command does."""

    first, parent, group, session = PID, PARENT, PID, PARENT
    user = user_group = UID
    other_groups: tuple[int, ...] = ()

    def __init__(self) -> None:
        self.given: set[int] = set()

    def give(self, is_in_use: Callable[[int], bool]) -> int:
        """The id of a new thread, or of the process that it is the first of."""
        self.given.add(number := self._unused(is_in_use) if self.given else self.first)
        return number

    def _unused(self, is_in_use: Callable[[int], bool]) -> int:
        return self.first + len(self.given)
