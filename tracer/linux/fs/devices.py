"""/dev and /proc, neither of which is the host's."""

import errno
import os
import stat
from collections.abc import Callable
from functools import partial

from tracer.linux.fs.console import ConsoleStream, Terminal
from tracer.linux.fs.nodes import Directory, File, Node, Symlink
from tracer.linux.fs.open_files import OpenFile, OpenRegular, Special
from tracer.linux.ids import PID
from tracer.linux.process import Process
from tracer.linux.threads import PROCESSORS, Thread
from tracer.linux.userspace import failure
from tracer.linux.world import World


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


def install_system_files(process: Process, world: World) -> None:
    tree, tty = process.tree, world.tty

    def put(path: str, node: Node) -> None:
        directory, (*parents, name) = tree.root, path.split("/")[1:]
        for parent in parents:
            if not isinstance(child := directory.entries.get(parent), Directory):
                directory.add(parent, child := Directory())
            directory = child
        directory.add(name, node)

    def identify(file: File) -> str:
        return f"08:01 {tree.number_of(file)} {tree.path_of(file)}"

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
    put(process.arguments[0], process.executable)
    put("/proc/self", Symlink(str(PID)))
    put(f"/proc/{PID}/exe", Symlink(process.arguments[0]))
    put(f"/proc/{PID}/fd", descriptors := Directory())
    descriptors.supply = lambda: {
        str(number): _descriptor_entry(process, file)
        for number, file in process.descriptors.files.items()
    }
    put(f"/proc/{PID}/task", tasks := Directory())
    tasks.supply = lambda: {
        str(tid): _task(tasks, thread) for tid, thread in process.scheduler.threads.items()
    }
    put(f"/proc/{PID}/comm", _name(process.thread))
    environment = "".join(f"{name}={value}\0" for name, value in world.environment.items())
    for path, text in (
        (f"/proc/{PID}/maps", lambda: "".join(process.mappings.describe(identify))),
        (f"/proc/{PID}/cmdline", lambda: "\0".join((*process.arguments, ""))),
        (f"/proc/{PID}/environ", lambda: environment),
        ("/sys/devices/system/cpu/online", lambda: f"0-{PROCESSORS - 1}\n"),
        ("/sys/devices/system/cpu/possible", lambda: f"0-{PROCESSORS - 1}\n"),
    ):
        put(path, _generated(process, text))


def _device(minor: int, source: Callable[[int], bytes]) -> Special:
    node: Special = Special(stat.S_IFCHR | 0o666, lambda flags: _Device(node, flags, source))
    node.device = os.makedev(1, minor)
    return node


def _generated(process: Process, text: Callable[[], str]) -> Special:
    def open(flags: int) -> OpenFile:
        file = File(0o444, process.tree.quota, data=os.fsencode(text()))
        return OpenRegular(process.mappings, process.tree, file, flags)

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
