"""Tells an x86 function's convention from its code alone."""

from tracer.targets.conventions import Habits
from tracer.targets.x86.conventions import MS_HOME_BYTES


def i386_names(habits: Habits) -> list[str]:
    """A register that is only pushed joins `habits.reads` if the callers fill it."""
    if habits.pushes - habits.reads.keys() or {"ecx", "edx"} & habits.reads.keys():
        for _, unread in habits.preparations():
            habits.reads |= {r: 4 for r in ("eax", "ecx", "edx") if r in unread - {*habits.reads}}
    used = habits.reads.keys() & {"eax", "ecx", "edx"}
    if "eax" in used or (used and habits.stack and habits.pops == 0):
        return ["regparm"] if used != {"ecx"} else []
    if used == {"ecx"}:
        return ["thiscall"] if habits.pops else ["fastcall", "thiscall"]
    if used:
        return ["fastcall"] if "ecx" in used or habits.pops else ["fastcall", "regparm"]
    has_more = any(offset >= 4 for offset in habits.stack)
    pops_hidden_pointer = habits.pops == 4 and (has_more or habits.returns_memory)
    return ["stdcall"] if habits.pops and not pops_hidden_pointer else ["cdecl"]


def x86_64_names(habits: Habits) -> list[str]:
    used = habits.reads.keys()
    if any(offset < MS_HOME_BYTES for offset in habits.homes - habits.stack.keys()):
        return ["ms64"]
    if used & {"rdi", "rsi"} or any(offset < MS_HOME_BYTES for offset in habits.stack):
        return ["sysv64"]
    if not used & {"rcx", "rdx", "r8", "r9"}:
        return ["sysv64"]
    # These four serve both conventions, so it matters what else the callers fill.
    filled = habits.preparations()
    if any(unread & {"rdi", "rsi"} for _, unread in filled):
        return ["sysv64"]
    if any("rcx" in written for written, _ in filled) or {"rdi", "rsi"} & habits.pushes:
        return ["ms64"]
    if "rcx" not in used:
        return ["sysv64"]
    return ["ms64"] if habits.stack else ["sysv64", "ms64"]
