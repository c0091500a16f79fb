"""The requests of ioctl_tty(2), answered as a pseudo-terminal does."""

import errno
import termios
from signal import SIGTTOU, SIGWINCH
from typing import Any

from tracer.linux import jobs
from tracer.linux.fs.console import Settings, Terminal
from tracer.linux.ids import PARENT
from tracer.linux.process import Process
from tracer.linux.syscalls.arguments import require, support
from tracer.linux.userspace import layout

_TCGETS2, _TIOCGSID = 0x802C_542A, 0x5429
_TERMIOS, _TERMIOS2 = layout("4IB19s", 4), layout("4IB19s2I", 4)
_GETS = {termios.TCGETS: _TERMIOS, _TCGETS2: _TERMIOS2}
# Output is never held back, and input counts as typed when it is read. So the forms that wait
# for the one or drop the other are the same.
_SETS = dict.fromkeys((termios.TCSETS, termios.TCSETSW, termios.TCSETSF), _TERMIOS)
_SETS |= dict.fromkeys((0x402C_542B, 0x402C_542C, 0x402C_542D), _TERMIOS2)
_NUMBERS = {_TIOCGSID: PARENT, termios.TIOCOUTQ: 0, termios.TIOCGETD: 0}
_SPEEDS = {
    code: int(name[1:])
    for name, code in vars(termios).items()
    if name[0] == "B" and name[1:].isdigit()
}


def control(process: Process, terminal: Terminal, request: int, argument: int) -> None:
    memory, user = process.memory, process.user
    if request in (termios.TIOCGPGRP, termios.TIOCSPGRP, _TIOCGSID):
        require(process.session == PARENT, errno.ENOTTY)
    if request in _SETS or request == termios.TIOCSPGRP:
        jobs.require_foreground(process, SIGTTOU)
    if request in _GETS:
        memory.write(argument, _TERMIOS2.pack(*terminal.settings)[: _GETS[request].size])
    elif request in _SETS:
        fields = _SETS[request].unpack(memory.read(argument, _SETS[request].size))
        _configure(process, terminal, fields)
    elif request in _NUMBERS:
        user.put(argument, "i", _NUMBERS[request])
    elif request == termios.TIOCGPGRP:
        user.put(argument, "i", process.console.foreground)
    elif request == termios.TIOCGWINSZ:
        user.put(argument, "4H", *terminal.window)
    elif request == termios.TIOCSWINSZ:
        old, terminal.window = terminal.window, user.get(argument, "4H")
        if terminal.window != old:
            jobs.send_to_group(process, process.console.foreground, SIGWINCH)
    elif request == termios.TIOCSPGRP:
        (group,) = user.get(argument, "i")
        require(group >= 0)
        members = jobs.members(process, group)
        require(members or group == PARENT, errno.ESRCH)
        require(all(member.session == PARENT for member in members), errno.EPERM)
        process.console.foreground = group
    elif request in (termios.TCFLSH, termios.TCXONC):
        require(
            argument % (1 << 32)
            <= (termios.TCION if request == termios.TCXONC else termios.TCIOFLUSH)
        )
        support(request == termios.TCFLSH or argument == termios.TCOON, "flow control")
    else:
        is_break = request in (termios.TCSBRK, termios.TCSBRKP)
        support(is_break, f"the terminal request {request:#x}", errno.ENOTTY)


def _configure(process: Process, terminal: Terminal, fields: tuple[Any, ...]) -> None:
    new = Settings(*fields, *terminal.settings[len(fields) :])
    support(new.local & termios.ICANON or new.characters[termios.VMIN] <= 1, "a VMIN above 1")
    output_code, input_code = new.control & termios.CBAUD, new.control >> 16 & termios.CBAUD
    # A code that names no speed is BOTHER, which stands for the number given.
    output_speed = _SPEEDS.get(output_code, new.output_speed)
    terminal.settings = new._replace(
        control=new.control & ~termios.PARENB | termios.CS8 | termios.CREAD,
        input_speed=_SPEEDS.get(input_code, new.input_speed) if input_code else output_speed,
        output_speed=output_speed,
    )
    process.console.configure(terminal.settings)
