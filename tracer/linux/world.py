"""What a guest is given, and how its run ends."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tracer.binary.libraries import LibrarySearch
from tracer.linux.entry.call import Entry
from tracer.linux.entry.returned import CallResult


@dataclass(frozen=True)
class World:
    """Everything outside the program that a run depends on."""

    arguments: tuple[str, ...] = ()
    """What follows argv[0]."""
    script: tuple[str, ...] = ()
    """For a script, what takes the place of argv[0]: the words of its `#!` line, and its path."""
    only_launches: bool = False
    """Whether the first program is the system's and is there to run others: it has no user code."""
    environment: Mapping[str, str] = field(default_factory=dict)
    entry: Entry | None = None
    stack_size: int = 8 << 20
    seed: int = 0
    tty: bool = False
    allow_read: tuple[Path, ...] = ()
    allow_write: tuple[Path, ...] = ()
    libraries: LibrarySearch = field(default_factory=LibrarySearch)


@dataclass(frozen=True)
class Console:
    """The host's side of descriptors 0 to 2."""

    wait: Callable[[float | None], bool]
    """Waits up to so many seconds, or for ever, until standard input has bytes or has ended."""
    read: Callable[[int], bytes]
    """Up to so many of those bytes; none at the end."""
    write: Callable[[int, bytes], None]
    """Takes a descriptor and its bytes. BrokenPipeError means that nobody reads them any more."""
    terminal: Callable[[], int | None] = lambda: None
    """The descriptor of the terminal that the input is typed at, if there is one."""


@dataclass(frozen=True)
class Outcome:
    """How a run ended: the `exit` record of a trace."""

    reason: str
    """`exited`, `signal`, `limit` or `error`. One execution may also end in an `exec`, or because
    it `outlived` the first process."""
    status: int
    """The exit status: 128+N for signal N, 124 for a limit, 125 for an error."""
    signal: int | None = None
    message: str = ""
    """What happened, in words; empty for a plain exit."""
    fix: str = ""
    address: int | None = None
    """The address whose access faulted."""
    result: int | None = None
    """What the entry function returned, as the whole accumulator register."""
    returned: CallResult | None = None
    """The same by its type, with the arguments as it left them."""
