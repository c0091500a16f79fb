"""/dev and /proc, neither of which is the host's."""

import errno
import os
import stat
from collections.abc import Callable
from functools import partial

from tracer.linux.fs.console import ConsoleStream, Terminal
from tracer.linux.fs.nodes import Directory, File, Node, Symlink
from tracer.linux.fs.open_files import OpenFile, OpenRegular, Special
from tracer.linux.fs.tree import Tree
from tracer.linux.process import Process
from tracer.linux.threads import PROCESSORS, Thread
from tracer.linux.userspace import failure


class _Device(OpenFile):
    def __init__(self, node: Node, flags: int, source: Callable[[int], bytes]) -> None:
        super().__init__(node, flags)
        self._source = source

    def read(self, size: int) -> bytes:
        return self._source(size)

    def write(self, data: bytes) -> int:
        if self.node.name == "full":
            raise failure(errno.ENOSPC)
        return len(data)

    def seek(self, offset: int, whence: int) -> int:
        return 0


def install_system_files(process: Process) -> None:
    """Those of the machine, and the descriptors of the first process."""
    put, tty = partial(_put, process.tree), process.kernel.world.tty
    terminal = Terminal() if tty else None
    for stream, name in enumerate(("stdin", "stdout", "stderr")):
        node = terminal or Special(stat.S_IFIFO | 0o600)
        flags = os.O_RDWR if tty else os.O_WRONLY if stream else os.O_RDONLY
        process.descriptors.install(
            stream, ConsoleStream(node, flags, process.console, stream or 1)
        )
        put(f"/dev/{name}", Symlink(f"/proc/self/fd/{stream}"))
    if terminal:
        terminal.open = lambda flags: ConsoleStream(terminal, flags, process.console, 1)
        put("/dev/pts/0", terminal)
    put("/dev/tty", (terminal and Symlink("/dev/pts/0")) or Special(stat.S_IFCHR | 0o666))
    for name, minor, source in (
        ("null", 3, lambda _: b""),
        ("zero", 5, bytes),
        ("full", 7, bytes),
        ("random", 8, process.random.read),
        ("urandom", 9, process.random.read),
    ):
        put(f"/dev/{name}", _device(minor, source))
    put("/dev/fd", Symlink("/proc/self/fd"))
    put(process.program.path, process.program.file)
    for name in ("online", "possible"):
        put(f"/sys/devices/system/cpu/{name}", _generated(process, lambda: f"0-{PROCESSORS - 1}\n"))


def install_process_files(process: Process) -> None:
    """Its directory in /proc, which is filled when it is first looked into."""
    tree, directory = process.tree, Directory()
    _put(tree, f"/proc/{process.pid}", directory)

    def identify(file: File) -> str:
        return f"08:01 {tree.number_of(file)} {tree.path_of(file)}"

    def descriptors() -> dict[str, Node]:
        files = process.descriptors.files.items()
        return {str(number): _descriptor_entry(process, file) for number, file in files}

    def tasks() -> dict[str, Node]:
        parent = directory.entries["task"]
        assert isinstance(parent, Directory)
        return {str(tid): _task(parent, thread) for tid, thread in process.threads.items()}

    def entries() -> dict[str, Node]:
        if process.outcome:
            return {}
        if not directory.entries:
            for name, supply in (("fd", descriptors), ("task", tasks)):
                directory.add(name, listing := Directory())
                listing.supply = supply
            for name, text in (
                ("maps", lambda: "".join(process.mappings.describe(identify))),
                ("cmdline", lambda: "\0".join((*process.program.arguments, ""))),
                ("environ", lambda: "\0".join((*process.program.environment, ""))),
            ):
                directory.add(name, _generated(process, text))
        directory.add("comm", _name(process.threads.get(process.pid, process.thread)))
        directory.add("exe", Symlink(tree.path_of(process.program.file)))
        return {name: node for name, node in sorted(directory.entries.items()) if node}

    directory.supply = entries


def _put(tree: Tree, path: str, node: Node) -> None:
    directory, (*parents, name) = tree.root, path.split("/")[1:]
    for parent in parents:
        if not isinstance(child := directory.entries.get(parent), Directory):
            directory.add(parent, child := Directory())
        directory = child
    directory.add(name, node)


def _device(minor: int, source: Callable[[int], bytes]) -> Special:
    node: Special = Special(stat.S_IFCHR | 0o666, lambda flags: _Device(node, flags, source))
    node.device = os.makedev(1, minor)
    return node


def _generated(process: Process, text: Callable[[], str]) -> Special:
    kernel = process.kernel

    def open(flags: int) -> OpenFile:
        file = File(0o444, kernel.tree.quota, data=os.fsencode(text()))
        return OpenRegular(kernel.current.mappings, kernel.tree, file, flags)

    return Special(stat.S_IFREG | 0o444, open)


class _ThreadName(OpenFile):
    """A `comm` file, through which pthread_setname_np(3) reaches another thread."""

    def __init__(self, node: Node, thread: Thread, flags: int) -> None:
        super().__init__(node, flags)
        self._thread = thread

    def read(self, size: int) -> bytes:
        data = (self._thread.attributes.name + b"\n")[self.position : self.position + size]
        self.position += len(data)
        return data

    def write(self, data: bytes) -> int:
        name = data.partition(b"\0")[0][:15]
        self._thread.attributes = self._thread.attributes._replace(name=name)
        return len(data)


def _name(thread: Thread) -> Special:
    node = Special(stat.S_IFREG | 0o644)
    node.open = partial(_ThreadName, node, thread)
    return node


def _task(parent: Directory, thread: Thread) -> Directory:
    directory = Directory()
    directory.name, directory.parent = str(thread.tid), parent
    directory.add("comm", _name(thread))
    return directory


def _descriptor_entry(process: Process, file: OpenFile) -> Node:
    if isinstance(file, ConsoleStream) and not isinstance(file.node, Terminal):
        return Special(file.node.mode, lambda _: file)
    if file.node.parent and file.node.links:
        return Symlink(process.tree.path_of(file.node))
    return file.node
