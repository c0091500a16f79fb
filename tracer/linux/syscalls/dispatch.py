"""Takes a system call from the registers to its function, and its result back."""

import errno
from collections.abc import Callable
from typing import Any

from tracer.arch import I386, X86_64, Arch
from tracer.errors import TracerError
from tracer.linux.process import Process
from tracer.linux.syscalls import numbers, table
from tracer.linux.syscalls.arguments import Halves, Int, Long, Offset, Path
from tracer.linux.threads import Wait
from tracer.linux.userspace import Unsupported
from tracer.machine.memory import BadAddress
from tracer.notices import Topic

_ARGUMENT_REGISTERS = {
    I386: ("ebx", "ecx", "edx", "esi", "edi", "ebp"),
    X86_64: ("rdi", "rsi", "rdx", "r10", "r8", "r9"),
}
_RAX, _RCX, _R11 = 0, 1, 11
_INSTRUCTION_SIZE = 2

Call = Callable[[], int]


class Dispatcher:
    def __init__(self, process: Process) -> None:
        self._process, self._cpu = process, process.cpu
        self._registers = process.cpu.state.regs
        self._calls: dict[Arch, dict[int, Call]] = {I386: {}, X86_64: {}}
        self._native = self._calls[process.arch]
        process.repeat_call = lambda: self._bind(process.arch)()

    def system_call(self) -> None:
        """The `syscall` instruction."""
        cpu, registers = self._cpu, self._registers
        if cpu.arch is not X86_64:
            raise TracerError(
                "a 32-bit program ran the `syscall` instruction", "Use `int $0x80`, or -m64."
            )
        registers[_RCX], registers[_R11] = cpu.state.eip, cpu.state.eflags
        self._complete(self._native.get(registers[_RAX]) or self._bind(X86_64), X86_64)

    def interrupt(self) -> None:
        """`int $0x80`, which means i386's numbers and registers even in a 64-bit program."""
        self._complete(self._calls[I386].get(self._registers[_RAX]) or self._bind(I386), I386)

    def finish_wait(self) -> None:
        thread = self._process.thread
        assert thread.wait is not None
        finish, thread.wait = thread.wait.finish, None
        self._complete(finish, self._cpu.arch)
        if thread.wait is None and thread.saved_mask is not None:
            thread.mask, thread.saved_mask = thread.saved_mask, None

    def abandon_wait(self, restart: bool) -> None:
        """A handler is about to run. The call's number and arguments are still in the registers."""
        thread = self._process.thread
        assert thread.wait is not None
        wait, thread.wait = thread.wait, None

        def interrupted() -> int:
            return (wait.abandon and wait.abandon()) or -errno.EINTR

        number = self._registers[_RAX]
        self._complete(interrupted, self._cpu.arch)
        if wait.always_restarts or (restart and wait.restartable):
            self._registers[_RAX] = number
            self._cpu.pc -= _INSTRUCTION_SIZE

    def _complete(self, call: Call, arch: Arch) -> None:
        try:
            result = call()
        except Wait as wait:
            self._process.thread.wait = wait.with_traceback(None)
            return
        except BadAddress:
            result = -errno.EFAULT
        except Unsupported as refusal:
            result, name = -refusal.number, refusal.call or self._name(arch)
            cause = f"system call {name} failed with {errno.errorcode[refusal.number]}"
            cause += f": tracer does not support {refusal.what}"
            self._process.note(Topic.SYSTEM_CALL, name, cause, refusal.fix)
        except OSError as error:
            result = -(error.errno or errno.EIO)
        except OverflowError:
            # The host's own call could not even take the number.
            result = -errno.EINVAL
        self._registers[_RAX] = result & self._cpu.arch.mask

    def _name(self, arch: Arch) -> str:
        number = self._registers[_RAX] & 0xFFFF_FFFF
        return numbers.names(arch).get(number, str(number))

    def _bind(self, arch: Arch) -> Call:
        process, number = self._process, self._registers[_RAX] & 0xFFFF_FFFF
        function = table.function(name := self._name(arch), process.kernel.calls)
        if arch is not process.arch and name not in table.WORD_FREE:
            raise TracerError(
                f"a 64-bit program made the 32-bit system call {name} with `int $0x80`",
                "Use the `syscall` instruction, or -m32.",
            )
        if function is None:
            return lambda: table.fail(name)
        readers = self._readers(getattr(function, "func", function), arch)

        def call() -> int:
            return function(process, *[read() for read in readers])

        self._calls[arch][number] = call
        return call

    def _readers(self, function: Any, arch: Arch) -> list[Callable[[], int | str]]:
        """A function for each positional parameter that reads it as its annotation says."""
        registers, user = self._registers, self._process.user
        unused = [arch.registers.index(name) for name in reversed(_ARGUMENT_REGISTERS[arch])]

        def reader(kind: object) -> Callable[[], int | str]:
            first, mask = unused.pop(), 0xFFFF_FFFF if kind == Int else arch.mask
            sign = (mask + 1) >> 1
            if kind == Path:
                return lambda: user.path(registers[first] & mask)
            if kind == Halves and arch is X86_64:
                unused.pop()
            if kind in (Offset, Halves) and arch is I386:
                high = unused.pop()
                return lambda: (
                    ((registers[high] & mask ^ sign) - sign) << 32 | registers[first] & mask
                )
            if kind in (Int, Long, Offset, Halves):
                return lambda: (registers[first] & mask ^ sign) - sign
            return lambda: registers[first] & mask

        names = function.__code__.co_varnames[1 : function.__code__.co_argcount]
        return [reader(function.__annotations__[name]) for name in names]
