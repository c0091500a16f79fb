"""Correct code that looks like a bug to the machine."""

import re
from collections.abc import Callable

from tracer.analysis.check.forms import decoded
from tracer.analysis.check.library import is_known
from tracer.analysis.check.model import Reason, Style, Suspicion
from tracer.analysis.check.scene import Scene
from tracer.record.events import Via
from tracer.targets.x86.decoding import Instruction, register_part

_HOME_SPACE = 32
"""What a caller in Microsoft's x64 convention reserves, and need not write."""
_NESTED = re.compile(r"\w+\.\d+(\..*)?")


def is_excused(scene: Scene, suspicion: Suspicion) -> bool:
    excuse = _EXCUSES.get(suspicion.reason)
    return bool(excuse and excuse(scene, suspicion))


def _redirects_on_purpose(scene: Scene, suspicion: Suspicion) -> bool:
    """The unwinder plants a landing pad's address, and a retpoline is `mov %rax,(%rsp); ret`."""
    if suspicion.library is not None:
        write = suspicion.access
        whole = write.address == suspicion.detail and _is_code(scene, write.new)
        return whole and not is_known(scene.name(suspicion.library))
    store = decoded(scene.program, suspicion.pc)
    following = store and decoded(scene.program, store.end)
    if not store or not following or following.mnemonic != "ret":
        return False
    return _stores_on_top(scene, store) and _is_code(scene, suspicion.access.new)


def _reaches_past_by_design(scene: Scene, suspicion: Suspicion) -> bool:
    """A nested function reaches all its host's variables from the address of the first.

    The host builds its trampolines from that address too, on the line that declares it.
    """
    referent, user = suspicion.referent, next(scene.user_frames(suspicion))
    if referent is None or referent.variable < 0:
        return False
    facts = scene.facts(referent.function)
    local = facts.variables[referent.variable]
    if local.variable.parameter and facts.subprogram and facts.subprogram.variadic:
        # `&last + 1` is the oldest way to the variable arguments.
        return local.offset >= 0
    if user.function == referent.function:
        host, line = facts.subprogram, scene.program.line_at(suspicion.pc)
        return bool(host and host.has_nested and line and line.line == host.line)
    names = (scene.name(frame.function) for frame in scene.user_frames(suspicion))
    return any(map(_NESTED.fullmatch, names))


def _index_is_folded(scene: Scene, suspicion: Suspicion) -> bool:
    """The optimiser indexes `b[i - 8]` from within a neighbour, so the source has to agree."""
    referent = suspicion.referent
    assert referent is not None
    facts = scene.facts(referent.function)
    array = facts.variables[referent.variable].variable
    inlined = facts.subprogram.inlined_at(suspicion.pc - facts.bias) if facts.subprogram else []
    code = scene.subscripts.code(scene.program.line_at(suspicion.pc))
    indexed = set(re.findall(r"(?<![\w.>])(\w+)\s*\[", code))
    if array.inlined != (inlined[-1] if inlined else None) or array.name not in indexed:
        return True
    words = set(re.findall(r"\w+", code))
    variables = facts.subprogram.variables if facts.subprogram else ()
    rivals = (v for v in variables if v is not array and v.name in words)
    inside = referent.start <= suspicion.access.address < referent.end
    return inside or any(v.type.aggregate or v.type.plain.kind == "pointer" for v in rivals)


def _writes_an_argument(scene: Scene, suspicion: Suspicion) -> bool:
    frame, *callers = suspicion.frames
    address, word = suspicion.access.address, scene.arch.word
    if frame.via in (Via.START, Via.SIGNAL) or not callers:
        return True
    owner = scene.owner(suspicion.frames, address)
    if owner and owner[1]:
        return owner[0] is frame
    facts, caller = scene.facts(frame.function), callers[0]
    if (limit := facts.argument_bytes()) is not None:
        return address < frame.cfa + limit
    if address >= caller.cfa:
        return False
    if facts.style != Style.ASSEMBLY:
        return True
    # Arguments lie in a row, and the caller puts them there without its frame pointer.
    first = frame.cfa + (_HOME_SPACE if word == 8 else 0)
    for at in range(min(first, address), address + 1, word):
        writer = scene.shadow.writer(at, caller.birth)
        if writer is None and first <= at <= address - word:
            return False
        store = decoded(scene.program, writer.pc) if writer and writer.pc else None
        place = store.memory if store and caller.fp else None
        if place and place.written and place.register == scene.arch.fp and place.value < 0:
            return False
    return True


def _copies_a_struct(scene: Scene, suspicion: Suspicion) -> bool:
    """Of the stores to other memory, only one that fills a global scalar is surely a use."""
    module, referent = scene.program.module_at(suspicion.detail), suspicion.referent
    symbols = module and scene.program.symbols(module)
    target = module and symbols and symbols.object_at(suspicion.detail - module.bias)
    if not target or not referent or referent.variable < 0:
        return True
    type = scene.facts(referent.function).variables[referent.variable].variable.type
    size = target.end - target.start
    return size > 8 or size < suspicion.access.size or (type.aggregate and type.size == size)


def _jumps_by_returning(scene: Scene, suspicion: Suspicion) -> bool:
    """`push target; ret`."""
    before = decoded(scene.program, suspicion.detail)
    pushes = before and (before.mnemonic == "push" or _stores_on_top(scene, before))
    is_saved = any(slot == suspicion.access.address for _, slot in suspicion.frames[0].saved)
    return bool(pushes) and not is_saved and _is_code(scene, suspicion.access.old)


def _register_is_global(scene: Scene, suspicion: Suspicion) -> bool:
    facts = scene.facts(suspicion.frames[0].function)
    full = scene.arch.registers[suspicion.detail]
    names = "|".join({full, register_part(full, 4), register_part(full, 2)})
    if re.search(rf"-f(?:fixed|call-used)-%?(?:{names})\b", facts.flags):
        return True
    declaration = re.compile(rf'^register\b.*asm_*\s*\(\s*"%?(?:{names})"'.encode(), re.MULTILINE)
    compiled = facts.style != Style.ASSEMBLY
    return compiled and any(map(declaration.search, scene.program.header.sources.values()))


def _alignment_is_waived(scene: Scene, suspicion: Suspicion) -> bool:
    flags = (scene.facts(frame.function).flags for frame in scene.user_frames(suspicion))
    return any(re.search(r"-mpreferred-stack-boundary=[23]|-mstack-alignment", f) for f in flags)


def _stores_on_top(scene: Scene, instruction: Instruction) -> bool:
    top = instruction.memory
    return bool(top and top.written and top.register == scene.arch.sp and not top.value)


def _is_code(scene: Scene, address: int) -> bool:
    module = scene.program.module_at(address)
    symbols = module and scene.program.symbols(module)
    if not module or not symbols:
        return module is not None
    linked = address - module.bias
    return symbols.locate(linked) is not None or symbols.in_plt(linked)


_EXCUSES: dict[Reason, Callable[[Scene, Suspicion], bool]] = {
    Reason.RETURN_ADDRESS: _redirects_on_purpose,
    Reason.PAST_BOUNDS: _reaches_past_by_design,
    Reason.STRAY_INDEX: _index_is_folded,
    Reason.ABOVE_FRAME: _writes_an_argument,
    Reason.UNDEFINED_STORED: _copies_a_struct,
    Reason.UNBALANCED: _jumps_by_returning,
    Reason.CLOBBERED: _register_is_global,
    Reason.MISALIGNED: _alignment_is_waived,
}
