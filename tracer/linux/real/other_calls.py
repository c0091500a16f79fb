"""The calls that may concern the host's machine, its other processes or its devices."""

import errno
import os
import termios

from tracer.linux.process import Process
from tracer.linux.real.host import call
from tracer.linux.real.open_files import HostStream
from tracer.linux.syscalls import control, groups, signals, sockets
from tracer.linux.syscalls.arguments import Int, support

SERVED = "uname kill getpgid getsid ioctl getpeername"

_UTSNAME = 6 * 65
_SOCKADDR_STORAGE = 128
_TERMIOS, _TERMIOS2 = 36, 44
_TCGETS2, _TIOCGSID, _TIOCGPTN, _TIOCSPTLCK = 0x802C_542A, 0x5429, 0x8004_5430, 0x4004_5431
_TIOCGPTPEER = 0x5441
# The requests of ioctl_tty(2) that the host can answer, with the bytes that each gives or takes.
_GIVES = {
    termios.TCGETS: _TERMIOS,
    _TCGETS2: _TERMIOS2,
    termios.TIOCGWINSZ: 8,
    **dict.fromkeys(
        (termios.TIOCGPGRP, termios.TIOCOUTQ, termios.TIOCGETD, _TIOCGSID, _TIOCGPTN), 4
    ),
}
_TAKES = {
    **dict.fromkeys((termios.TCSETS, termios.TCSETSW, termios.TCSETSF), _TERMIOS),
    **dict.fromkeys((0x402C_542B, 0x402C_542C, 0x402C_542D), _TERMIOS2),
    termios.TIOCSWINSZ: 8,
    _TIOCSPTLCK: 4,
}
_BY_VALUE = termios.TCFLSH, termios.TCXONC, termios.TCSBRK, termios.TCSBRKP
_OF_ANY_FILE = (
    termios.FIONREAD,
    termios.FIONBIO,
    termios.FIOASYNC,
    termios.FIOCLEX,
    termios.FIONCLEX,
)


def uname(process: Process, result: int) -> int:
    call("uname", names := bytearray(_UTSNAME))
    process.memory.write(result, bytes(names))
    return 0


def kill(process: Process, pid: Int, number: Int) -> int:
    """A signal to every process, or to the test's own group, stays among the test's processes."""
    if pid in (0, -1, -process.ids.group) or abs(pid) in process.ids.given:
        return signals.kill(process, pid, number)
    return call("kill", pid, number)


def getpgid(process: Process, pid: Int) -> int:
    return groups.getpgid(process, pid) if _is_inside(process, pid) else os.getpgid(pid)


def getsid(process: Process, pid: Int) -> int:
    return groups.getsid(process, pid) if _is_inside(process, pid) else os.getsid(pid)


def ioctl(process: Process, descriptor: Int, request: Int, argument: int) -> int:
    file, request = process.descriptors.usable(descriptor), request % (1 << 32)
    if not isinstance(file, HostStream) or request in _OF_ANY_FILE:
        return control.ioctl(process, descriptor, request, argument)
    if request in _GIVES:
        call("ioctl", file.descriptor, request, answer := bytearray(_GIVES[request]))
        process.memory.write(argument, bytes(answer))
        return 0
    if request in _TAKES:
        return call(
            "ioctl", file.descriptor, request, process.memory.read(argument, _TAKES[request])
        )
    if request in _BY_VALUE:
        return call("ioctl", file.descriptor, request, argument)
    # Without TIOCGPTPEER, the C library opens a new terminal by its name.
    is_harmless = request == _TIOCGPTPEER or not os.isatty(file.descriptor)
    support(is_harmless, f"the terminal request {request:#x}", errno.ENOTTY)
    return control.ioctl(process, descriptor, request, argument)


def getpeername(process: Process, descriptor: Int, address: int, size: int) -> int:
    """bash asks this of its standard input."""
    if not isinstance(file := process.descriptors.usable(descriptor), HostStream):
        return sockets.getpeername(process, descriptor, address, size)
    name, length = bytearray(_SOCKADDR_STORAGE), bytearray(_SOCKADDR_STORAGE.to_bytes(4, "little"))
    call("getpeername", file.descriptor, name, length)
    (room,), whole = process.user.get(size, "I"), int.from_bytes(length, "little")
    process.memory.write(address, bytes(name[: min(room, whole)]))
    process.user.put(size, "I", whole)
    return 0


def _is_inside(process: Process, pid: int) -> bool:
    return not pid or pid in process.ids.given
