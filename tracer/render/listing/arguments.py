"""Spells the arguments of a call that has just begun, and the result of one that has just ended."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

from tracer.analysis.addresses import CallStack
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.objects.table import Objects
from tracer.analysis.passed import bytes_of
from tracer.code import liveness
from tracer.code.library import library_prototype, takes_format
from tracer.render.values import Values
from tracer.targets.conventions import DOUBLE, FLOAT, Argument, Place, Signature
from tracer.trace.state import OpenFrame, State

UNKNOWN = "?"

_LONGEST_FORMAT = 1024
_MOST_UNNAMED = 16


class CallSpeller:
    """`frames` gives the open frames, outermost first. The call in question is the last."""

    def __init__(
        self,
        layouts: Layouts,
        state: State,
        frames: Callable[[], Sequence[OpenFrame]],
        objects: Objects | None = None,
    ) -> None:
        self._layouts, self._program, self._arch = layouts, layouts.program, state.arch
        self._state, self._frames = state, frames
        self._values = Values(layouts, state, self._stack, objects=objects)
        self._library_signature = lru_cache(1024)(self._place_library_call)
        self._target = self._program.target
        self._used_result = lru_cache(4096)(liveness.used_result)

    def arguments(self) -> list[str] | None:
        """`x=3` for each; None if nothing tells what they are."""
        frame, signature = self._frames()[-1], self._signature()
        if signature is None:
            return None
        if not frame.function.user and takes_format(frame.function.name):
            format = self._string(signature.arguments[-1])
            signature = (
                self._library_signature(frame.function.symbol, frame.caller_pc, format) or signature
            )
        texts = []
        for argument in signature.arguments:
            name = argument.name if argument.type else self.register(argument.places[0])
            texts.append(f"{name}={self._text(argument)}" if name else self._text(argument))
        if signature.variadic and frame.function.user:
            texts += map(self._unnamed_text, self._unnamed(signature))
        elif signature.variadic and not takes_format(frame.function.name):
            texts.append("…")
        return texts

    def result(self) -> tuple[str, str]:
        """The value and its place, as `8` and `in eax`; both empty if there is none to tell of."""
        signature = self._signature()
        result = signature.result if signature else Argument("", None)
        if result is None or not self._has_registers():
            return "", ""
        if not result.places and (not result.type or result.type.size):
            result = self._result_by_use(result)
        if not result.places:
            return (UNKNOWN if result.type and result.type.size else ""), ""
        if result.indirect:
            return self._text(result), f"at [{result.places[0].register}]"
        return self._text(result), "in " + " and ".join(map(self.register, result.places))

    def _stack(self) -> CallStack:
        """On entry and on return alike, the call's frame holds only its return address."""
        frames = self._frames()
        return CallStack(frames, frames[-1].cfa - self._arch.word, frames[-1].function.start)

    def _has_registers(self) -> bool:
        """They are recorded only where user code is on one side of a call."""
        return any(frame.function.user for frame in self._frames()[-2:])

    def _signature(self) -> Signature | None:
        frame = self._frames()[-1]
        if frame.function.user:
            return self._program.model(frame.function).signature
        if not self._has_registers():
            return None
        return self._library_signature(frame.function.symbol, frame.caller_pc, b"")

    def _place_library_call(self, name: str, site: int, format: bytes) -> Signature | None:
        prototype = library_prototype(self._program.code_at(site), name, site, format)
        return self._target.conventions()[0].apply(prototype) if prototype else None

    def _string(self, argument: Argument) -> bytes:
        pointer = bytes_of(argument, self._state, self._frames()[-1].cfa) or b""
        address = int.from_bytes(pointer, "little")
        text = self._program.read(address, _LONGEST_FORMAT)
        return (text or self._state.read(address, _LONGEST_FORMAT)).partition(b"\0")[0]

    def _unnamed(self, signature: Signature) -> Iterator[Place]:
        """Where a variadic call's further arguments are, going by what the caller prepared."""
        *outer, frame = self._frames()[-2:]
        word = self._arch.word
        yield from self._unnamed_registers(signature, frame.caller_pc)
        if not outer or not outer[0].function.user:
            return
        stored = {
            outer[0].cfa + offset - frame.cfa
            for claim in self._layouts.fitted(outer[0].function, outer[0].cfa).claims
            if claim.role == "outgoing" and claim.pcs[1:] == (frame.caller_pc,)
            for offset in range(claim.offset, claim.end, word)
        }
        for offset in sorted(stored):
            if 0 <= offset - signature.stack_bytes < _MOST_UNNAMED * word:
                yield Place(offset=offset, size=word)

    def _unnamed_registers(self, signature: Signature, site: int) -> Iterator[Place]:
        rules = signature.rules
        order = rules.integers if rules.save_area or rules.by_position else ()
        order = order[len(signature.arguments) :] if rules.by_position else order
        spare = [register for register in order if register not in signature.registers]
        unread = liveness.preparation(self._program.code_at(site), site).unread if spare else set()
        while spare and spare[-1] not in unread:
            spare.pop()
        if rules.vector_count:
            spare += rules.vectors[: self._state.register(rules.vector_count) & 0xFF]
        word = self._arch.word
        return (Place(name, size=word) for name in spare if name not in signature.registers)

    def _unnamed_text(self, place: Place) -> str:
        text = self._text(Argument("", None, (place,)))
        return (
            f"{place.register}={text}" if place.register in self._target.vector_registers else text
        )

    def _result_by_use(self, result: Argument) -> Argument:
        """Where nothing states a result's place, the caller's next instructions show it."""
        frame, word, type = self._frames()[-1], self._arch.word, result.type
        is_thunk = self._program.model(frame.function).is_thunk
        if is_thunk or (type and (type.aggregate or type.size > word)):
            return result
        address = int.from_bytes(self._state.read(frame.cfa - word, word), "little")
        place = self._used_result(self._program.code_at(address), address)
        if place is None:
            return result
        return Argument("", type, (Place(place.register, size=type.size if type else place.size),))

    def _text(self, argument: Argument) -> str:
        data = bytes_of(argument, self._state, self._frames()[-1].cfa)
        if data is None:
            return UNKNOWN
        type = argument.type
        if type is None and argument.places[0].register in self._target.vector_registers:
            type = DOUBLE if len(data) == 8 else FLOAT
        return self._values.text(type, data)

    def register(self, place: Place) -> str:
        """A place's register as the code names it; empty for the stack."""
        return place.register and self._target.register_part(place.register, max(place.size, 4))
