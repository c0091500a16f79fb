"""The sentence that says what has just happened, and why."""

from collections.abc import Hashable
from typing import Protocol

from tracer.analysis.addresses import CallStack, Owner
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.record.events import Via
from tracer.render.listing.reasons import Reason, Reasons
from tracer.render.names import label_text, slot_text
from tracer.render.page.calls import Call, Calls
from tracer.render.values import Values
from tracer.targets.effects import Flow, Op
from tracer.text import counted
from tracer.trace.state import State

_MOST_NAMED = 3
_MOST_SPANS = 64
_LONGEST_VALUE = 256
_WIDEST_VALUE = 40


class Act(Protocol):
    """What happens between two moments: one user instruction, or all that runs between two."""

    step: int
    pc: int | None
    """None for library code and the kernel."""
    call: Call | None
    """The innermost call beforehand, and below, its stack pointer."""
    sp: int
    spans: list[tuple[int, int]]
    """The bytes that were written."""
    old: int
    """What the last write replaced."""
    loaded: tuple[int, int] | None
    """The address and size of a load from a stack."""
    entered: list[Call]
    left: list[tuple[Call, int]]
    in_thunk: bool
    switched: bool
    is_first: bool


class Captions:
    """Gives a sentence, and the write that it is about if there is one: `[ebp-4] ← 8`."""

    def __init__(self, layouts: Layouts, state: State, calls: Calls) -> None:
        self._layouts, self._program, self._state = layouts, layouts.program, state
        self._calls, self._reasons = calls, Reasons(layouts)
        self._stack = CallStack((), 0, 0)
        self._values = Values(layouts, state, lambda: self._stack, _WIDEST_VALUE)
        self._static: dict[Hashable, str] = {}
        self._moves: dict[Hashable, str] = {}
        self._writes: dict[Hashable, str] = {}

    def plain(self, act: Act, call: Call, pc: int, next_pc: int | None) -> str:
        """For an instruction that leaves the stack alone."""
        if (key := (pc, next_pc)) not in self._static:
            self._static[key] = self._by_code(call, pc, next_pc)
        if self._static[key]:
            return self._static[key]
        self._stack = CallStack(call.chain, act.sp, pc)
        if act.loaded and (owner := self._values.describe(*act.loaded).owner):
            return f"Reads {_slot_name(owner, call)}."
        return "Leaves the stack as it is."

    def _by_code(self, call: Call, pc: int, next_pc: int | None) -> str:
        """What the instruction alone tells, if anything."""
        reason = self._reasons.instruction(call.frame.function, pc)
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

    def instruction(self, act: Act, call: Call, pc: int) -> tuple[str, str]:
        """For one that writes the stack, or moves the stack pointer."""
        function, cfa = call.frame.function, call.frame.cfa
        if act.entered or act.left:
            return self._transfer(act), ""
        if act.in_thunk:
            return self._by_code(call, pc, None), ""
        if not act.spans:
            move = act.sp - cfa, self._state.sp - cfa
            if (key := (call.fitted, pc, move)) not in self._moves:
                self._moves[key] = _sentence(self._reasons.move(function, pc, *move, cfa))
            return self._moves[key], ""
        low, high = act.spans[0]
        self._stack = CallStack(call.chain, self._state.sp, pc)
        owner = self._values.addresses.describe_write(self._stack, low, high - low, act.old).owner
        effect = self._effect(owner, call, pc, low, high)
        if owner and owner.frame is not call.frame:
            verb = "Overwrites" if owner.label.is_linkage else "Writes"
            return f"{verb} {_slot_name(owner, call)}.", effect
        if owner and owner.label.slot and high > cfa + owner.label.slot.end:
            return f"Writes {counted(high - low, 'byte')} of its frame.", effect
        verb = "pushes " if self._state.sp == low < act.sp else "writes "
        label = owner.label if owner else None
        if (site := (function, pc, verb, label)) not in self._writes:
            reason = self._reasons.write(function, pc, label)
            # Where the slot's name is reason enough, that is all there is.
            lead = verb + _article(label) if label and reason.names_slot else ""
            self._writes[site] = _sentence(reason, lead)
        return self._writes[site], effect

    def between(self, act: Act, top: Call | None, steps: int, is_last: bool) -> str:
        """For library code and the kernel. `top` is the innermost call afterwards."""
        chain = top.chain if top else None
        returned = [call for call, via in act.left if via == Via.RET and call.chain is chain]
        unwound = [c.name for c, via in act.left if via == Via.UNWIND and c.frame.function.user]
        sentences = [f"Thread {self._state.thread} runs now."] if act.switched else []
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
        elif not act.switched:
            library = f"Library code runs {counted(steps, 'instruction')}."
            sentences.append(library if steps > 0 else "The kernel acts.")
        if victims := self.victims(act):
            sentences.append(f"It wrote {_listed(victims)}.")
        return " ".join(sentences)

    def _transfer(self, act: Act) -> str:
        if act.entered:
            callee = act.entered[-1]
            if callee.frame.via == Via.TAIL:
                return f"Tail call: jumps to {callee.label}, which takes over the frame."
            return f"Calls {callee.label}: pushes the return address and jumps."
        call, via = act.left[-1]
        if via != Via.RET:
            return f"Leaves {_listed([call.name for call, _ in act.left])}, with no return."
        result = f" {call.result}".rstrip()
        return f"{call.name} returns{result}: pops the return address and jumps there."

    def _effect(self, owner: Owner | None, call: Call, pc: int, low: int, high: int) -> str:
        value = self._values.stored(owner, low, min(high - low, _LONGEST_VALUE))
        if owner and owner.frame is not call.frame:
            return f"{owner.frame.function.name}'s {owner.activation.place(low)} ← {value}"
        at = self._values.addresses.activation(call.frame, self._state.sp, pc)
        return f"{at.place(low)} ← {value}"

    def victims(self, act: Act) -> list[str]:
        """The slots of user frames that a library wrote."""
        self._stack = self._calls.stack()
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
        return f"A signal arrives: the kernel saves the registers and calls {call.label}."
    if call.parent and call.parent.above is not None:
        return f"{call.parent.name} calls {call.label}."
    if call.parent:
        return f"The start-up code calls {call.label}."
    return f"It begins at {call.label}."


def _listed(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    shown, more = distinct[:_MOST_NAMED], len(distinct) - _MOST_NAMED
    *first, last = [*shown, f"{more:,} more"] if more > 0 else shown
    return f"{', '.join(first)} and {last}" if first else last
