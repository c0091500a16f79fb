"""The frame that Linux pushes for a signal handler (arch/x86/include/asm/sigframe.h)."""

from tracer.arch import X86_64
from tracer.linux.signals import (
    SA_ONSTACK,
    SA_RESTORER,
    SA_SIGINFO,
    SIGINFO_SIZE,
    SS_AUTODISARM,
    SS_DISABLE,
    SS_ONSTACK,
    Action,
    Pending,
)
from tracer.linux.threads import Thread
from tracer.linux.userspace import Userspace, layout
from tracer.machine.cpu import Cpu
from tracer.machine.memory import BadAddress

STACK_T = "WwW"
"""`stack_t`: the start, the flags (an int, padded to a word) and the size."""

_DIRECTION_FLAG = 0x400
_FXSAVE_SIZE = 512
# i386 keeps the older FSAVE image before the FXSAVE one, and an unused copy in its plain frame.
_FSAVE_SIZE, _UNUSED_FPSTATE = 112, 624
_SAVED_64 = (*(f"r{n}" for n in range(8, 16)), *"rdi rsi rbp rbx rdx rax rcx rsp".split())  # noqa: SIM905
_SAVED_32 = ("edi", "esi", "ebp", "esp", "ebx", "edx", "ecx", "eax")
_SIGCONTEXT = {8: layout("16Q QQ 4H 5Q 64x", 8), 4: layout("4I 8I 10I", 4)}
# `mov $__NR_rt_sigreturn, %eax; int $0x80`, and the same for sigreturn after a `pop`.
_RETURN_CODE = {True: b"\xb8\xad\0\0\0\xcd\x80\0", False: b"\x58\xb8\x77\0\0\0\xcd\x80"}


def signal_stack_of(thread: Thread, sp: int = 0) -> tuple[int, int, int]:
    """The fields of `STACK_T`. A signal frame does not say whether the stack was in use."""
    start, size = thread.signal_stack
    flags = SS_ONSTACK * thread.is_on_signal_stack(sp) if size else SS_DISABLE
    return start, flags - SS_AUTODISARM * thread.disarms_signal_stack, size


def saved_signal_stack(cpu: Cpu) -> int:
    """The address of `uc_stack`, in the real-time frame of a handler that has returned."""
    return cpu.sp + 2 * cpu.arch.word + (0 if cpu.arch is X86_64 else 12 + SIGINFO_SIZE)


def push(cpu: Cpu, thread: Thread, pending: Pending, action: Action, mask: int) -> None:
    """Write the frame and turn the CPU to the handler. Raises BadAddress if there is no room."""
    word, top = cpu.arch.word, cpu.sp - cpu.arch.red_zone
    is_free = thread.signal_stack[1] and not thread.is_on_signal_stack(top)
    if switches := action.flags & SA_ONSTACK and is_free:
        top = sum(thread.signal_stack)
    floats = cpu.fxsave() if word == 8 else _with_fsave(cpu.fxsave())
    floats_at = ((top - _FXSAVE_SIZE) & -64) - (len(floats) - _FXSAVE_SIZE)
    context = _sigcontext(cpu, pending, mask, floats_at)
    ucontext = layout("WW" + STACK_T, word).pack(0, 0, *signal_stack_of(thread))
    ucontext += context + mask.to_bytes(8, "little")
    if cpu.arch is X86_64:
        sp, parts, arguments = _frame_64(floats_at, pending, action, ucontext)
    elif action.flags & SA_SIGINFO:
        sp, parts, arguments = _frame_32(floats_at, pending, action, ucontext)
    else:
        sp, parts, arguments = _plain_frame_32(floats_at, pending, action, context, mask)
    if (switches or thread.is_on_signal_stack(top)) and sp <= thread.signal_stack[0]:
        raise BadAddress(sp)
    for address, data in ((floats_at, floats), *parts.items()):
        cpu.memory.write(address, data)
    for register, value in arguments.items():
        cpu[register] = value
    cpu.sp, cpu.pc = sp, action.handler
    cpu.flags &= ~_DIRECTION_FLAG
    cpu.reset_fpu()
    if thread.disarms_signal_stack:
        thread.signal_stack, thread.disarms_signal_stack = (0, 0), False


def pop(cpu: Cpu, real_time: bool) -> int:
    """Restore the registers from the frame of a handler that has returned. Gives the old mask."""
    word, user = cpu.arch.word, Userspace(cpu.memory)
    shape, ucontext_head = _SIGCONTEXT[word], 5 * word
    if cpu.arch is X86_64:
        at = cpu.sp + ucontext_head
    else:
        at = cpu.sp + 12 + SIGINFO_SIZE + ucontext_head if real_time else cpu.sp
    fields = shape.unpack(cpu.memory.read(at, shape.size))
    if cpu.arch is X86_64:
        saved, (pc, flags), floats_at = (
            zip(_SAVED_64, fields, strict=False),
            fields[16:18],
            fields[26],
        )
    else:
        saved, pc, flags = zip(_SAVED_32, fields[4:], strict=False), fields[14], fields[16]
        floats_at = fields[19] and fields[19] + _FSAVE_SIZE
    if real_time:
        (mask,) = user.get(at + shape.size, "Q")
    else:
        mask = fields[20] | user.get(at + shape.size + _UNUSED_FPSTATE, "I")[0] << 32
    if floats_at:
        cpu.fxrstor(cpu.memory.read(floats_at, _FXSAVE_SIZE))
    for register, value in saved:
        cpu[register] = value
    cpu.pc, cpu.flags = pc, flags
    return mask


_Frame = tuple[int, dict[int, bytes], dict[str, int]]
"""The handler's stack pointer, the bytes to write by address, and its registers."""


def _frame_64(top: int, pending: Pending, action: Action, ucontext: bytes) -> _Frame:
    sp = ((top - 8 - len(ucontext) - SIGINFO_SIZE) & -16) - 8
    info_at = sp + 8 + len(ucontext)
    parts = {sp: action.restorer.to_bytes(8, "little") + ucontext}
    if action.flags & SA_SIGINFO:
        parts[info_at] = pending.siginfo(8)
    return sp, parts, {"rdi": pending.number, "rsi": info_at, "rdx": sp + 8, "rax": 0}


def _frame_32(top: int, pending: Pending, action: Action, ucontext: bytes) -> _Frame:
    body = pending.siginfo(4) + ucontext + _RETURN_CODE[True]
    sp = _aligned_32(top - 16 - len(body))
    info_at, ucontext_at = sp + 16, sp + 16 + SIGINFO_SIZE
    restorer = _restorer(action, info_at + len(body))
    head = layout("4W", 4).pack(restorer, pending.number, info_at, ucontext_at)
    return sp, {sp: head + body}, {"eax": pending.number, "edx": info_at, "ecx": ucontext_at}


def _plain_frame_32(
    top: int, pending: Pending, action: Action, context: bytes, mask: int
) -> _Frame:
    tail = (mask >> 32).to_bytes(4, "little") + _RETURN_CODE[False]
    tail_offset = 8 + len(context) + _UNUSED_FPSTATE
    sp = _aligned_32(top - tail_offset - len(tail))
    head = layout("2W", 4).pack(_restorer(action, sp + tail_offset + len(tail)), pending.number)
    parts = {sp: head + context, sp + tail_offset: tail}
    return sp, parts, {"eax": pending.number, "edx": 0, "ecx": 0}


def _aligned_32(sp: int) -> int:
    if sp < 16:
        raise BadAddress(sp)
    return ((sp + 4) & -16) - 4


def _restorer(action: Action, frame_end: int) -> int:
    return action.restorer if action.flags & SA_RESTORER else frame_end - 8


def _sigcontext(cpu: Cpu, pending: Pending, mask: int, floats_at: int) -> bytes:
    (vector, error), address = pending.trap, pending.address or 0
    floats_at &= cpu.arch.mask
    if cpu.arch is X86_64:
        fields = (*map(cpu.__getitem__, _SAVED_64), cpu.pc, cpu.flags, 0x33, 0, 0, 0x2B)
        return _SIGCONTEXT[8].pack(*fields, error, vector, mask, address, floats_at)
    fields = (0x63, 0, 0x2B, 0x2B, *map(cpu.__getitem__, _SAVED_32), vector, error, cpu.pc, 0x23)
    rest = cpu.flags, cpu.sp, 0x2B, floats_at, mask & cpu.arch.mask, address
    return _SIGCONTEXT[4].pack(*fields, *rest)


def _with_fsave(fxsave: bytes) -> bytes:
    """`struct _fpstate_32`: the control, status and tag words, st0-7, and then the FXSAVE image."""
    control, status, in_use = layout("HHB", 4).unpack_from(fxsave)
    tags = sum(3 << 2 * number for number in range(8) if not in_use >> number & 1)
    registers = b"".join(fxsave[32 + 16 * number :][:10] for number in range(8))
    words = (value | 0xFFFF0000 for value in (control, status, tags))
    return layout("3I16x80sHH", 4).pack(*words, registers, status, 0) + fxsave
