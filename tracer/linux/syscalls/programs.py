"""execve(2): all that can fail while the old program can still be told."""

import errno
import os
import stat
from mmap import PROT_READ
from pathlib import Path as HostPath

from tracer.binary.debugfiles import with_debug_files
from tracer.binary.elf import MAGIC, Image
from tracer.errors import TracerError
from tracer.linux import scripts
from tracer.linux.fs.nodes import File, Node, Symlink
from tracer.linux.fs.policy import is_system_program
from tracer.linux.loader import image_of
from tracer.linux.monitor import Program
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import Int, Path, require, support
from tracer.linux.syscalls.paths import AT_EMPTY_PATH, AT_FDCWD, AT_SYMLINK_NOFOLLOW, find
from tracer.linux.userspace import Unsupported, failure
from tracer.machine.memory import PAGE

_LONGEST_STRING = 32 * PAGE
_MOST_PROGRAMS = 64
"""Each takes an engine of its own, of several megabytes, which its forks share."""


def execve(process: Process, path: Path, arguments: int, environment: int) -> int:
    return execveat(process, AT_FDCWD, path, arguments, environment, 0)


def execveat(
    process: Process, at: Int, path: Path, arguments: int, environment: int, flags: Int
) -> int:
    require(not flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW))
    file = _runnable(find(process, at, path, flags))
    if at != AT_FDCWD and not path.startswith("/"):
        path = f"/dev/fd/{at}/{path}".removesuffix("/")
    words, variables = _read_strings(process, arguments, environment)
    words, name = words or ("",), path
    for depth in range(scripts.MOST_NESTED + 1):
        if not (interpreter := scripts.interpreter_of(file.read(0, scripts.HEAD))):
            break
        require(depth < scripts.MOST_NESTED, errno.ELOOP)
        words, name = (*interpreter, name, *words[1:]), interpreter[0]
        file = _runnable(process.tree.find(name))
    image, user = _image(process, file)
    engines = {other.cpu for other in process.kernel.living.values() if other is not process}
    support(len(engines) < _MOST_PROGRAMS, f"over {_MOST_PROGRAMS} programs at once", errno.ENOMEM)
    process.successor, process.turn_ends = Program(image, file, path, words, variables, user), 0
    return 0


def _runnable(node: Node) -> File:
    require(not isinstance(node, Symlink), errno.ELOOP)
    if not isinstance(node, File):
        raise failure(errno.EACCES)
    node.require_rights(os.X_OK)
    support(not node.mode & stat.S_ISUID, "programs that change their user", errno.EPERM)
    return node


def _image(process: Process, file: File) -> tuple[Image, bool]:
    """Also whether it has user code."""
    first = process.kernel.first_program
    if file is first.file:
        return first.image, first.user
    require(file.read(0, len(MAGIC)) == MAGIC, errno.ENOEXEC)
    try:
        image = image_of(file).require_runnable()
    except TracerError as error:
        raise Unsupported(f"this program, since {error.cause}", errno.ENOEXEC) from error
    if image.interpreter:
        _runnable(process.tree.find(image.interpreter))
    if file.host is None:
        return image, True
    process.tree.libraries.loaded(image, file.host)
    if is_system_program(file.host):
        return image, False
    image, notices = with_debug_files(image, HostPath(file.host))
    for notice in notices:
        process.kernel.keep(notice)
    return image, True


def _read_strings(process: Process, *vectors: int) -> list[tuple[str, ...]]:
    """As in Linux, they and their pointers may take a quarter of the stack."""
    memory, word, found = process.memory, process.arch.word, []
    room = process.kernel.world.stack_size // 4
    for vector in vectors:
        strings: list[str] = []
        while vector and (address := memory.read_word(vector + word * len(strings))):
            text = _string(process, address)
            room -= len(text) + 1 + word
            require(room >= 0, errno.E2BIG)
            strings.append(os.fsdecode(text))
        found.append(tuple(strings))
    return found


def _string(process: Process, address: int) -> bytes:
    for most in (PAGE, _LONGEST_STRING):
        readable = process.memory.extent(address, most, PROT_READ)
        text, ended, _ = process.memory.peek(address, readable).partition(b"\0")
        if ended:
            return text
        require(readable == most, errno.EFAULT)
    raise failure(errno.E2BIG)
