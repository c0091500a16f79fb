"""The sentence that says what has just happened, and why."""

from collections.abc import Callable, Hashable, Iterator
from functools import cache
from signal import Signals
from typing import Protocol

from tracer.analysis.addresses import CallStack, Owner
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.analysis.objects.table import Objects
from tracer.record.events import Via
from tracer.record.recording import Function
from tracer.render.listing.reasons import Reason, Reasons
from tracer.render.names import label_text, slot_text
from tracer.render.page._calls import Call, Subject
from tracer.render.values import Values
from tracer.targets.effects import Flow, Op
from tracer.text import counted
from tracer.trace.state import State

_MOST_NAMED = 3
_MOST_SPANS = 64
_LONGEST_VALUE = 256
_WIDEST_VALUE = 40
_FAULTS = Signals.SIGSEGV, Signals.SIGBUS, Signals.SIGFPE, Signals.SIGILL


class Act(Protocol):
    """What happens between two moments: one user instruction, or all that runs between two."""

    step: int
    sp: int
    """The stack pointer beforehand."""
    spans: list[tuple[int, int]]
    """The bytes that were written."""
    old: int
    """What the last write replaced."""
    entered: list[Call]
    left: list[tuple[Call, int]]
    switched: bool
    is_first: bool

    @property
    def loaded(self) -> tuple[int, int] | None:
        """The address and size of a load from a stack."""


class Captions:
    """The timeline remembers what these give, for all moments that are alike."""

    def __init__(
        self, layouts: Layouts, state: State, running: Callable[[], CallStack], objects: Objects
    ) -> None:
        self._program, self._state, self._running = layouts.program, state, running
        self._reasons, self._stack = Reasons(layouts), CallStack((), 0, 0)
        self._values = Values(layouts, state, lambda: self._stack, _WIDEST_VALUE, objects)
        self._by_code = cache(self._from_code)
        self._writes: dict[Hashable, str] = {}
        self._subjects: dict[Hashable, Subject] = {}

    def plain(self, act: Act, call: Call, pc: int, next_pc: int | None) -> str:
        """For an instruction that leaves the stack alone."""
        if told := self._by_code(call.frame.function, pc, next_pc):
            return told
        self._stack = CallStack(call.chain, act.sp, pc)
        if act.loaded and (owner := self._values.describe(*act.loaded).owner):
            return f"Reads {_slot_name(owner, call)}."
        return "Leaves the stack as it is."

    def _from_code(self, function: Function, pc: int, next_pc: int | None) -> str:
        """What the instruction alone tells, if anything."""
        reason = self._reasons.instruction(function, pc)
        instruction = self._program.instruction_at(pc)
        if reason.text or instruction is None:
            return _sentence(reason)
        if instruction.is_jump and next_pc is not None:
            if next_pc == instruction.end:
                return "Does not jump."
            return f"Jumps to {self._program.name_at(next_pc) or hex(next_pc)}."
        if instruction.flow is Flow.SYSTEM_CALL:
            return "Calls the kernel, which has a stack of its own."
        if any(effect.op in (Op.COMPARE, Op.TEST) for effect in instruction.effects):
            return "Compares, and sets the flags."
        if instruction.store:
            return "Writes memory outside the stack."
        return ""

    def thunk(self, call: Call, pc: int) -> str:
        return self._by_code(call.frame.function, pc, None)

    def move(self, act: Act, call: Call, pc: int) -> str:
        """For an instruction that only moves the stack pointer."""
        function, cfa = call.frame.function, call.frame.cfa
        return _sentence(self._reasons.move(function, pc, act.sp - cfa, self._state.sp - cfa, cfa))

    def write(self, act: Act, call: Call, pc: int) -> tuple[str, str, Subject | None]:
        """The sentence, the place, and how the bytes are spelled; None if that may vary."""
        (low, high), owner = act.spans[0], self._owner(act, call, pc)
        label, size = owner.label if owner else None, min(high - low, _LONGEST_VALUE)
        if owner and owner.frame is not call.frame:
            place = f"{owner.frame.function.name}'s {owner.activation.place(low)}"
        else:
            place = self._values.addresses.activation(call.frame, self._state.sp, pc).place(low)
        sentence, offset = self._write(act, call, pc, owner), low - owner.frame.cfa if owner else 0
        if label and label.fields:
            return sentence, place, None
        key = size, label and (label.role, label.type, label.start - offset, label.out_of_scope)
        if key not in self._subjects:
            self._subjects[key] = Subject(label, offset, size)
        return sentence, place, self._subjects[key]

    def stored(self, act: Act, call: Call, pc: int) -> str:
        low, high = act.spans[0]
        return self._values.stored(self._owner(act, call, pc), low, min(high - low, _LONGEST_VALUE))

    def _owner(self, act: Act, call: Call, pc: int) -> Owner | None:
        (low, high), self._stack = act.spans[0], CallStack(call.chain, self._state.sp, pc)
        return self._values.addresses.describe_write(self._stack, low, high - low, act.old).owner

    def _write(self, act: Act, call: Call, pc: int, owner: Owner | None) -> str:
        (low, high), function = act.spans[0], call.frame.function
        if owner and owner.frame is not call.frame:
            verb = "Overwrites" if owner.label.is_linkage else "Writes"
            return f"{verb} {_slot_name(owner, call)}."
        if owner and owner.label.slot and high > call.frame.cfa + owner.label.slot.end:
            return f"Writes {counted(high - low, 'byte')} of its frame."
        verb = "pushes " if self._state.sp == low < act.sp else "writes "
        label = owner.label if owner else None
        if (site := (function, pc, verb, label)) not in self._writes:
            reason = self._reasons.write(function, pc, label)
            # Where the slot's name is reason enough, that is all there is.
            lead = verb + _article(label) if label and reason.names_slot else ""
            # A stray jump may lead to code that is not the function's, where no reason is known.
            plain = as_sentence(verb + counted(high - low, "byte"))
            self._writes[site] = _sentence(reason, lead) or plain
        return self._writes[site]

    def fault(self, handler: Call, pc: int) -> str:
        """If the signal that a handler is given is the doing of the instruction at `pc`."""
        convention = self._program.target.conventions()[0]
        instruction, integers = self._program.instruction_at(pc), convention.integers
        pushed = int.from_bytes(self._state.read(handler.frame.cfa, 4), "little")
        number = self._state.register(integers[0]) if integers else pushed
        if number not in _FAULTS or (instruction and instruction.flow is Flow.SYSTEM_CALL):
            return ""
        return f"Faults, and does not complete: the kernel sends {Signals(number).name}."

    def between(self, act: Act, top: Call | None, steps: int, is_last: bool) -> tuple[str, bool]:
        """For library code and the kernel; and whether they wrote to a user's frame.

        `top` is the innermost call afterwards.
        """
        chain = top.chain if top else None
        returned = [call for call, via in act.left if via == Via.RET and call.chain is chain]
        dropped = [call for call, via in act.left if via == Via.UNWIND and call.is_user]
        unwound = [call.name for call in dropped if call.chain is chain]
        sentences = list(_elsewhere(act, [call for call in dropped if call.chain is not chain]))
        sentences += [f"Thread {self._state.thread} runs now."] * act.switched
        if top and top in act.entered and top.frame.function.user:
            sentences.append(_entry(top))
        elif top and unwound:
            names = _listed(unwound)
            sentences.append(f"Control jumps out of {names}, with no return, to {top.name}.")
        elif returned and not is_last:
            result = f" {returned[-1].result}".rstrip()
            ran = "" if act.switched else f" runs {counted(steps, 'instruction')} and"
            sentences.append(f"{returned[-1].name}{ran} returns{result}.")
        elif act.is_first:
            sentences.append("The page begins here, in the middle of the run.")
        elif not sentences:
            library = f"Library code runs {counted(steps, 'instruction')}."
            sentences.append(library if steps > 0 else "The kernel acts.")
        if victims := self._victims(act):
            sentences.append(f"It wrote {_listed(victims)}.")
        return " ".join(sentences), bool(victims)

    def transfer(self, act: Act) -> str:
        if act.entered:
            callee = act.entered[-1]
            if callee.via == Via.TAIL:
                return f"Tail call: jumps to {callee.label}, which takes over the frame."
            return f"Calls {callee.label}: pushes the return address and jumps."
        call, via = act.left[-1]
        if via != Via.RET:
            return f"Leaves {_listed([call.name for call, _ in act.left])}, with no return."
        result = f" {call.result}".rstrip()
        return f"{call.name} returns{result}: pops the return address and jumps there."

    def _victims(self, act: Act) -> list[str]:
        """The slots of user frames that a library wrote."""
        self._stack = self._running()
        names, new = [], {call.frame.id for call in act.entered}
        for low, high in act.spans[:_MOST_SPANS]:
            while low < high and (owner := self._values.describe(low).owner) and owner.label.slot:
                slot = owner.label.slot
                if owner.frame.id not in new and low >= self._state.sp:
                    names.append(f"{owner.frame.function.name}'s {slot_text(slot)}")
                low = owner.frame.cfa + slot.end
        return names


def _sentence(reason: Reason, verb: str = "") -> str:
    return as_sentence(str(Reason(reason.phase, verb + reason.text)))


def _article(label: Label) -> str:
    """What a slot with no name of its own needs, to fit in a sentence."""
    if label.use:
        return "an " * (label.use.purpose == "argument" and not label.use.name)
    if label.name:
        return "the " * label.out_of_scope
    return {"dynamic": "memory ", "local": "a ", "temporary": "a "}.get(label.role, "")


def as_sentence(text: str) -> str:
    return text and f"{text[0].upper()}{text[1:]}."


def _slot_name(owner: Owner, running: Call) -> str:
    whose = "" if owner.frame is running.frame else f"{owner.frame.function.name}'s "
    return whose + label_text(owner.label)


def _entry(call: Call) -> str:
    if call.frame.via == Via.SIGNAL:
        where = " on another stack" * call.is_apart
        return f"A signal arrives: the kernel saves the registers{where} and calls {call.label}."
    if call.parent and call.parent.frame.depth is not None:
        return f"{call.parent.name} calls {call.label}."
    if call.parent:
        return f"The start-up code calls {call.label}."
    return f"It begins at {call.label}."


def _elsewhere(act: Act, dropped: list[Call]) -> Iterator[str]:
    """What became of the threads and coroutines that do not go on from here."""
    if dropped:
        yield f"Control leaves {_listed([call.name for call in dropped])}, with no return."
    if act.switched:
        ended = (call for call, via in act.left if via == Via.EXIT and call.parent is None)
        yield from (f"Thread {n} ends." for n in dict.fromkeys(c.chain.thread for c in ended))


def _listed(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    shown, more = distinct[:_MOST_NAMED], len(distinct) - _MOST_NAMED
    *first, last = [*shown, f"{more:,} more"] if more > 0 else shown
    return f"{', '.join(first)} and {last}" if first else last
