"""Words for the start and the end of a call."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from tracer.record.events import Via
from tracer.record.recording import Function
from tracer.render.listing.arguments import CallSpeller
from tracer.render.listing.cursor import Cursor
from tracer.render.listing.entries import Acted, Called, Entry, Remarked, Returned
from tracer.render.listing.reasons import Reason
from tracer.render.listing.writes import replaced
from tracer.targets.conventions import Place

_BEGINNINGS = {Via.TAIL: "tail call", Via.SIGNAL: "signal handler"}
_ENDINGS = {Via.TAIL: "hands its frame on", Via.UNWIND: "unwound, with no return"}


class CallEntries:
    """Tells of the cursor's innermost frame."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor, self._program = cursor, cursor.program
        self._speller = CallSpeller(
            cursor.layouts, cursor.state, lambda: cursor.frames, cursor.values.objects
        )
        self._remark = lru_cache(4096)(self._make_remark)
        self._introduced: set[Function] = set()
        self._handed_over: tuple[Function, Returned] | None = None
        """A folded library call that has jumped on. If that is within a library, it goes on."""

    def entered(self, depth: int, shown: bool, old: int) -> Iterator[Entry]:
        """`old` is what the return address replaced."""
        cursor, frame = self._cursor, self._cursor.frame
        handed_over, self._handed_over = self._handed_over, None
        if handed_over and not shown and not frame.function.user:
            cursor.heirs[frame.id] = handed_over[0]
            return
        if handed_over:
            yield handed_over[1]
        yield self._called(depth, shown)
        if shown and cursor.has_values:
            yield from self._linkage(depth + 1, old)

    def left(self, depth: int, shown: bool, via: Via, size: int) -> Iterator[Entry]:
        cursor, frame, pc = self._cursor, self._cursor.frame, self._cursor.state.pc
        cursor.heirs.pop(frame.id, None)
        remark = f"{size:,}-byte frame" if shown or frame.function.user else ""
        if cursor.has_values and frame.function.user:
            red_zone = cursor.layouts.layout(frame.function).red_zone
            remark += f" + {red_zone} red zone" if red_zone else ""
        instruction = cursor.instruction(pc) if shown and via != Via.UNWIND else ""
        if via != Via.RET:
            ended = Returned(depth + 1, instruction, _ENDINGS[via], remark)
            if via == Via.TAIL and not shown and not frame.function.user:
                self._handed_over = frame.function, ended
            else:
                yield ended
            return
        if shown and cursor.has_values and (removal := self._removal(depth + 1, pc)):
            yield removal
            instruction = ""
        value, place = self._speller.result() if cursor.has_values else ("", "")
        text = " ".join(filter(None, ("returns", value, place)))
        yield Returned(depth + 1, instruction, text, remark, value)

    def _called(self, depth: int, shown: bool) -> Called:
        cursor, frame = self._cursor, self._cursor.frame
        name = frame.function.name
        if register := self._program.model(frame.function).code.thunk_register(
            frame.function.start
        ):
            return Called(depth, name, "", f"{register} ← PC, to find globals", not shown, None)
        # The loader's jump to `_start` is a tail call only in form.
        via = frame.via if len(cursor.frames) > 1 else Via.START
        remark = self._remark(frame.function, via, frame.caller_pc, shown)
        line = cursor.line_at(frame.caller_pc) if depth and via == Via.CALL else None
        if not cursor.has_values:
            return Called(depth, name, None, remark, not shown, None)
        if (arguments := self._speller.arguments()) is None:
            return Called(depth, name, None, remark, not shown, line)
        return Called(depth, bare_name(name), ", ".join(arguments), remark, not shown, line)

    def _removal(self, depth: int, pc: int) -> Acted | None:
        """What `ret N` does besides returning."""
        cursor, instruction = self._cursor, self._program.instruction_at(pc)
        if (
            not instruction
            or not instruction.is_return
            or not self._program.code_at(pc).removed_by(instruction)
        ):
            return None
        effect = f"{cursor.arch.sp} += {instruction.adds_to(cursor.arch.sp)}"
        reason = cursor.reasons.instruction(cursor.frame.function, pc)
        return Acted(depth, cursor.instruction(pc), effect, reason)

    def _linkage(self, depth: int, old: int) -> Iterator[Entry]:
        """Where the arguments are, for a function's first call, and the return address."""
        cursor, frame = self._cursor, self._cursor.frame
        if frame.function.user and frame.function not in self._introduced:
            self._introduced.add(frame.function)
            if places := ", ".join(self._places()):
                yield Remarked(depth, places)
        if frame.via == Via.CALL:
            address = frame.cfa - cursor.arch.word
            target = int.from_bytes(cursor.state.read(address, cursor.arch.word), "little")
            effect = f"{cursor.place(address)} ← {cursor.values.return_address(frame, target)}"
            effect += (
                replaced(old, cursor.arch.word) if cursor.selection.old_values and depth > 1 else ""
            )
            instruction = cursor.instruction(frame.caller_pc)
            yield Acted(depth, instruction, effect, Reason("", "return address"))

    def _make_remark(self, function: Function, via: Via, site: int, shown: bool) -> str:
        cursor, words = self._cursor, [_BEGINNINGS.get(via, "")]
        if function.user:
            words.append(self._definition(function))
            candidates = self._program.model(function).signature.candidates
            words += " or ".join(candidates) or "no convention", "folded" * (not shown)
        else:
            words.append(self._home(function))
            words.append("through the PLT" * cursor.instruction(site).endswith("@plt"))
        return ", ".join(filter(None, words))

    def _definition(self, function: Function) -> str:
        first, described = self._cursor.line_at(function.start), self._program.subprogram(function)
        if first is None:
            return ""
        # Optimised code may begin with a line that was inlined from a header.
        entry = function.start - self._program.bias(function)
        if described and described.inlined_at(entry):
            return PurePosixPath(described.unit).name
        return f"{PurePosixPath(first.file).name}:{(described and described.line) or first.line}"

    def _home(self, function: Function) -> str:
        if function.module is None:
            return "in no file"
        module = self._program.modules[function.module]
        return "library code" if module.user else module.name

    def _places(self) -> Iterator[str]:
        signature = self._program.model(self._cursor.frame.function).signature
        if signature.hidden:
            yield f"the result's address {self._where((signature.hidden,))}"
        for argument in signature.arguments:
            if argument.places and argument.name:
                owner = f"the address of {argument.name}" if argument.indirect else argument.name
                yield f"{owner} {self._where(argument.places)}"
        if unnamed := [
            each.places for each in signature.arguments if each.places and not each.name
        ]:
            yield "arguments " + ", ".join(map(self._where, unnamed))

    def _where(self, places: tuple[Place, ...]) -> str:
        if places[0].register:
            return "in " + " and ".join(map(self._speller.register, places))
        return f"at {self._cursor.place(self._cursor.frame.cfa + places[0].offset)}"


def bare_name(name: str) -> str:
    """A C++ name without its parameter types."""
    depth = 0
    for position in reversed(range(name.rfind(")") + 1)):
        depth += {")": 1, "(": -1}.get(name[position], 0)
        if not depth:
            return name[:position]
    return name
