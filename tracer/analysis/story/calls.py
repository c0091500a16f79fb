"""Words for the start and the end of a call."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from tracer.analysis.abi import flow
from tracer.analysis.abi.model import Place
from tracer.analysis.story.arguments import CallSpeller, spelled
from tracer.analysis.story.entries import Acted, Called, Entry, Remarked, Returned
from tracer.analysis.story.reasons import Reason
from tracer.analysis.story.scene import Scene
from tracer.analysis.story.writes import replaced
from tracer.record.events import Via
from tracer.record.recording import Function

_BEGINNINGS = {Via.TAIL: "tail call", Via.SIGNAL: "signal handler"}
_ENDINGS = {Via.TAIL: "hands its frame on", Via.UNWIND: "unwound, with no return"}


class CallTeller:
    """Tells of the scene's innermost frame."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._program = scene, scene.program
        self._speller = CallSpeller(scene.layouts, scene.state, lambda: scene.frames)
        self._remark = lru_cache(4096)(self._make_remark)
        self._code_name = lru_cache(4096)(self._program.name_at)
        self._introduced: set[Function] = set()
        self._handed_over: tuple[Function, Returned] | None = None
        """A folded library call that has jumped on. If that is within a library, it goes on."""

    def entered(self, depth: int, shown: bool, old: int) -> Iterator[Entry]:
        """`old` is what the return address replaced."""
        scene, frame = self._scene, self._scene.frame
        handed_over, self._handed_over = self._handed_over, None
        if handed_over and not shown and not frame.function.user:
            scene.heirs[frame.id] = handed_over[0]
            return
        if handed_over:
            yield handed_over[1]
        yield self._called(depth, shown)
        if shown and scene.has_values:
            yield from self._linkage(depth + 1, old)

    def left(self, depth: int, shown: bool, via: Via, size: int) -> Iterator[Entry]:
        scene, frame, pc = self._scene, self._scene.frame, self._scene.state.pc
        scene.heirs.pop(frame.id, None)
        remark = f"{size:,}-byte frame" if shown or frame.function.user else ""
        if scene.has_values and frame.function.user:
            red_zone = scene.layouts.layout(frame.function).red_zone
            remark += f" + {red_zone} red zone" if red_zone else ""
        instruction = scene.instruction(pc) if shown and via != Via.UNWIND else ""
        if via != Via.RET:
            ended = Returned(depth + 1, instruction, _ENDINGS[via], remark)
            if via == Via.TAIL and not shown and not frame.function.user:
                self._handed_over = frame.function, ended
            else:
                yield ended
            return
        if shown and scene.has_values and (removal := self._removal(depth + 1, pc)):
            yield removal
            instruction = ""
        value, place = self._speller.result() if scene.has_values else ("", "")
        text = " ".join(filter(None, ("returns", value, place)))
        yield Returned(depth + 1, instruction, text, remark, value)

    def _called(self, depth: int, shown: bool) -> Called:
        scene, frame = self._scene, self._scene.frame
        name = frame.function.name
        if register := flow.thunk_register(self._program, frame.function.start):
            return Called(depth, name, "", f"{register} ← PC, to find globals", not shown, None)
        # The loader's jump to `_start` is a tail call only in form.
        via = frame.via if len(scene.frames) > 1 else Via.START
        remark = self._remark(frame.function, via, frame.caller_pc, shown)
        line = scene.line_at(frame.caller_pc) if depth and via == Via.CALL else None
        if not scene.has_values:
            return Called(depth, name, None, remark, not shown, None)
        if (arguments := self._speller.arguments()) is None:
            return Called(depth, name, None, remark, not shown, line)
        return Called(depth, bare_name(name), ", ".join(arguments), remark, not shown, line)

    def _removal(self, depth: int, pc: int) -> Acted | None:
        """What `ret N` does besides returning."""
        scene, instruction = self._scene, self._program.instruction_at(pc)
        if not instruction or instruction.mnemonic != "ret" or not instruction.operands:
            return None
        effect = f"{scene.arch.sp} += {scene.arch.word + instruction.operands[0].value}"
        reason = scene.reasons.instruction(scene.frame.function, pc)
        return Acted(depth, scene.instruction(pc), effect, reason)

    def _linkage(self, depth: int, old: int) -> Iterator[Entry]:
        """Where the arguments are, for a function's first call, and the return address."""
        scene, frame = self._scene, self._scene.frame
        if frame.function.user and frame.function not in self._introduced:
            self._introduced.add(frame.function)
            if places := ", ".join(self._places()):
                yield Remarked(depth, places)
        if frame.via == Via.CALL:
            address = frame.cfa - scene.arch.word
            target = int.from_bytes(scene.state.read(address, scene.arch.word), "little")
            effect = f"{scene.place(frame, address)} ← {self._code_name(target) or hex(target)}"
            effect += (
                replaced(old, scene.arch.word) if scene.selection.old_values and depth > 1 else ""
            )
            instruction = scene.instruction(frame.caller_pc)
            yield Acted(depth, instruction, effect, Reason("", "return address"))

    def _make_remark(self, function: Function, via: Via, site: int, shown: bool) -> str:
        scene, words = self._scene, [_BEGINNINGS.get(via, "")]
        if function.user:
            words.append(self._definition(function))
            words += scene.layouts.signature_of(function).description, "folded" * (not shown)
        else:
            words.append(self._home(function))
            words.append("through the PLT" * scene.instruction(site).endswith("@plt"))
        return ", ".join(filter(None, words))

    def _definition(self, function: Function) -> str:
        first, described = self._scene.line_at(function.start), self._program.subprogram(function)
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
        signature = self._scene.layouts.signature_of(self._scene.frame.function)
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
            return "in " + " and ".join(map(spelled, places))
        frame = self._scene.frame
        return f"at {self._scene.place(frame, frame.cfa + places[0].offset)}"


def bare_name(name: str) -> str:
    """A C++ name without its parameter types."""
    depth = 0
    for position in reversed(range(name.rfind(")") + 1)):
        depth += {")": 1, "(": -1}.get(name[position], 0)
        if not depth:
            return name[:position]
    return name
