"""The guest's time, which depends on nothing but what it has run."""

from collections.abc import Callable

SECOND = 1_000_000_000
EPOCH = 1_704_067_200 * SECOND
"""Every run starts at 2024-01-01 00:00:00 UTC."""

_STEP = 4
# Reading the clock takes long, so that a loop which watches it soon ends.
_READING = 20_000


class Clock:
    """Nanoseconds since the run began."""

    def __init__(self, steps: Callable[[], int]) -> None:
        self._steps = steps
        self._in_kernel = 0
        self._asleep = 0

    @property
    def epoch(self) -> int:
        """The time of day at which `now` gave 0."""
        return EPOCH

    def busy(self) -> int:
        """The processor time used."""
        return self._steps() * _STEP + self._in_kernel

    def now(self) -> int:
        return self.busy() + self._asleep

    def charge_reading(self) -> None:
        self._in_kernel += _READING

    def sleep(self, duration: int) -> None:
        """Skip time in which no thread can run."""
        self._asleep += max(duration, 0)

    def step_after(self, duration: int) -> int:
        return self._steps() + max(-(-duration // _STEP), 0)


class Timer:
    """Calls `ring` at `due`, and then at every `interval`, with how many of those have passed."""

    def __init__(
        self, read: Callable[[], int], ring: Callable[[int], None], origin: int = 0
    ) -> None:
        self.read = read
        self.origin = origin
        """What its clock showed when `read` gave 0."""
        self.due: int | None = None
        self.interval = 0
        self.overruns = 0
        """The expiries that its latest signal stands for, besides the first."""
        self._ring = ring

    def left(self) -> int:
        """The time until it rings; 0 if it is not set."""
        return 0 if self.due is None else max(self.due - self.read(), 1)

    def set(self, delay: int, interval: int) -> None:
        self.due = self.read() + delay if delay else None
        self.interval = interval

    def check(self) -> None:
        if self.due is None or (late := self.read() - self.due) < 0:
            return
        expiries = late // self.interval + 1 if self.interval else 1
        self.due = self.due + expiries * self.interval if self.interval else None
        self._ring(expiries)
