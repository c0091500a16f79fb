"""Correct code that looks like a bug to the shadow machine."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tracer.analysis.check._machine import Shadow
from tracer.analysis.check.functions import FunctionFacts, scalar_size
from tracer.analysis.check.library import is_known
from tracer.analysis.check.mentions import statement_at
from tracer.analysis.check.model import Bug, Reason, Style
from tracer.record.events import Via
from tracer.record.recording import Function
from tracer.targets.effects import Instruction, Memory
from tracer.trace.program import Program

_NESTED = re.compile(r"\w+\.\d+(\..*)?")


class Run(NamedTuple):
    program: Program
    facts: Callable[[Function], FunctionFacts]
    shadow: Shadow


def is_exempt(run: Run, bug: Bug) -> bool:
    exemption = _EXEMPTIONS.get(bug.reason)
    return bool(exemption and exemption(run, bug))


def _redirects_on_purpose(run: Run, bug: Bug) -> bool:
    """The unwinder plants a landing pad's address, and a retpoline stores one and returns.

    A thread that is cancelled unwinds from within whatever call it waits in.
    """
    program = run.program
    if bug.library:
        unwinds = any(frame.function.name.startswith("_Unwind_") for frame in bug.frames)
        whole = bug.access.address == bug.detail and _is_code(program, bug.access.new)
        return whole and (unwinds or not is_known(bug.library.symbol))
    store = program.instruction_at(bug.pc)
    following = store and program.instruction_at(store.end)
    if not store or not following or not following.is_return:
        return False
    return _stores_on_top(program, store) and _is_code(program, bug.access.new)


def _reaches_past_by_design(run: Run, bug: Bug) -> bool:
    """A nested function reaches all its host's variables from the address of the first.

    The host builds its trampolines from that address too, on the line that declares it.
    """
    referent = bug.referent
    if referent is None or referent.variable is None or referent.frame is None:
        return False
    host = run.facts(referent.function).subprogram
    if referent.variable.parameter and host and host.variadic:
        # `&last + 1` is the oldest way to the variable arguments.
        return referent.base >= referent.frame.cfa
    if bug.users[0].function == referent.function:
        line = run.program.line_at(bug.pc)
        return bool(host and host.has_nested and line and line.line == host.line)
    return any(_NESTED.fullmatch(frame.function.name) for frame in bug.users)


def _may_be_a_cleanup(run: Run, bug: Bug) -> bool:
    """clang leaves the call of a destructor or a cleanup function out of the variable's block."""
    referent = bug.referent
    assert referent and referent.frame
    if run.facts(referent.function).is_from_gcc:
        return False
    is_inlined = run.program.source_calls(referent.function, referent.frame.pc)[0].inlined
    return bool(is_inlined) or bug.users[0].id != referent.frame.id


def _is_a_result_or_unused(run: Run, bug: Bug) -> bool:
    """A large result takes a second register, and a variadic function saves all that it may get."""
    program, callee = run.program, bug.writer and bug.writer.function
    reader = run.facts(bug.users[0].function).subprogram
    if reader and reader.variadic:
        return True
    register = program.arch.registers[bug.detail]
    if not callee or register not in program.target.second_result_registers:
        return False
    if not callee.user:
        return not is_known(callee.symbol) or callee.name.endswith("ll")
    facts = run.facts(callee)
    is_described = facts.style != Style.ASSEMBLY and facts.subprogram
    return not is_described or is_described.returns.size > program.arch.word


def _index_is_folded(run: Run, bug: Bug) -> bool:
    """The optimiser indexes `b[i - 8]` from within a neighbour, so the statement has to agree."""
    referent = bug.referent
    assert referent and referent.variable
    facts, array = run.facts(referent.function), referent.variable
    statement = statement_at(facts, bug.pc)
    inlined = run.program.source_calls(referent.function, bug.pc)[0].inlined
    if not statement or array.inlined != inlined or array.name not in statement.subscripted():
        return True
    rivals = (v for v in facts.model.variables if v is not array and v.name in statement.words)
    inside = referent.start <= bug.access.address < referent.end
    return inside or any(v.type.aggregate or v.type.plain.kind == "pointer" for v in rivals)


def _writes_an_argument(run: Run, bug: Bug) -> bool:
    frame, *callers = bug.frames
    program, address, word = run.program, bug.access.address, run.program.arch.word
    if frame.via in (Via.START, Via.SIGNAL) or not callers:
        return True
    facts, caller = run.facts(frame.function), callers[0]
    for each in bug.users:
        if run.facts(each.function).keeps(each, address):
            return each is frame
        if address < each.cfa:
            break
    if (limit := facts.argument_bytes()) is not None:
        return address < frame.cfa + limit
    if address >= caller.cfa:
        return False
    if facts.style != Style.ASSEMBLY:
        return True
    # Arguments lie in a row, and the caller puts them there without its frame pointer. It need
    # not write the home space that some conventions have.
    first = frame.cfa + max(each.home_bytes for each in program.target.conventions())
    for at in range(min(first, address), address + 1, word):
        writer = run.shadow.writer(at, caller.birth)
        if writer is None and first <= at <= address - word:
            return False
        store = program.instruction_at(writer.pc) if writer and writer.pc and caller.fp else None
        place = store and store.store and store.store.target
        if isinstance(place, Memory) and place.base == program.arch.fp and place.offset < 0:
            return False
    return True


def _copies_a_struct(run: Run, bug: Bug) -> bool:
    """Of the stores to other memory, only one that fills a global scalar is surely a use."""
    module, source = run.program.module_at(bug.detail), bug.referent
    symbols = module and run.program.symbols(module)
    target = module and symbols and symbols.object_at(bug.detail - module.bias)
    if not module or not target or not source or not source.variable:
        return True
    size, type = target.end - target.start, source.variable.type
    if size > 8:
        return True
    is_whole = type.aggregate and type.size == size
    if bug.access.size != scalar_size(type):
        return size < bug.access.size or is_whole
    # An element may be narrowed. A copy of the array leaves each at its offset.
    is_in_place = bug.detail - module.bias - target.start == bug.access.address - source.base
    return is_whole and is_in_place


def _jumps_by_returning(run: Run, bug: Bug) -> bool:
    """It pushes an address, and returns to that."""
    before = run.program.instruction_at(bug.detail)
    pushes = before and (before.pushes or _stores_on_top(run.program, before))
    is_saved = bug.access.address in bug.frames[0].saved
    return bool(pushes) and not is_saved and _is_code(run.program, bug.access.old)


def _register_is_global(run: Run, bug: Bug) -> bool:
    program, facts = run.program, run.facts(bug.frames[0].function)
    full = program.arch.registers[bug.detail]
    names = "|".join(program.target.register_part(full, size) for size in (program.arch.word, 4, 2))
    if re.search(rf"-f(?:fixed|call-used)-%?(?:{names})\b", facts.flags):
        return True
    info = facts.model.code.debug_info() if facts.style != Style.ASSEMBLY else None
    return bool(info and full in info.global_registers)


def _alignment_is_waived(run: Run, bug: Bug) -> bool:
    flags = (run.facts(frame.function).flags for frame in bug.users)
    return any(re.search(r"-mpreferred-stack-boundary=[23]|-mstack-alignment", f) for f in flags)


def _stores_on_top(program: Program, instruction: Instruction) -> bool:
    top = instruction.store and instruction.store.target
    return isinstance(top, Memory) and top.base == program.arch.sp and not top.offset


def _is_code(program: Program, address: int) -> bool:
    module = program.module_at(address)
    symbols = module and program.symbols(module)
    if not module or not symbols:
        return module is not None
    linked = address - module.bias
    return symbols.locate(linked) is not None or symbols.in_plt(linked)


_EXEMPTIONS: dict[Reason, Callable[[Run, Bug], bool]] = {
    Reason.RETURN_ADDRESS: _redirects_on_purpose,
    Reason.PAST_BOUNDS: _reaches_past_by_design,
    Reason.STRAY_INDEX: _index_is_folded,
    Reason.OUT_OF_SCOPE: _may_be_a_cleanup,
    Reason.STALE_REGISTER: _is_a_result_or_unused,
    Reason.ABOVE_FRAME: _writes_an_argument,
    Reason.UNDEFINED_STORED: _copies_a_struct,
    Reason.UNBALANCED: _jumps_by_returning,
    Reason.CLOBBERED: _register_is_global,
    Reason.MISALIGNED: _alignment_is_waived,
}
