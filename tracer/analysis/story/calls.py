"""Words for the start and the end of a call."""

from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from tracer.analysis.abi import flow
from tracer.analysis.abi.model import Place
from tracer.analysis.story.arguments import CallSpeller, spelled
from tracer.analysis.story.entries import Acted, Called, Entry, Remarked, Returned
from tracer.analysis.story.reasons import Reason
from tracer.analysis.story.scene import Scene
from tracer.record.events import Via
from tracer.record.recording import Function
from tracer.text import counted

_BEGINNINGS = {Via.TAIL: "tail call", Via.SIGNAL: "signal handler"}
_ENDINGS = {Via.TAIL: "hands its frame on", Via.UNWIND: "unwound, with no return"}


class CallTeller:
    """Tells of the scene's innermost frame."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._program = scene, scene.program
        self._speller = CallSpeller(scene.layouts, scene.state, lambda: scene.frames)
        self._remark = lru_cache(4096)(self._make_remark)
        self._introduced: set[Function] = set()

    def entered(self, depth: int, shown: bool, outgoing: Container[int]) -> Iterator[Entry]:
        scene, frame = self._scene, self._scene.frame
        function = frame.function
        if register := flow.thunk_register(self._program, function.start):
            yield Called(
                depth, function.name, "", f"{register} ← PC, to find globals", not shown, None
            )
            return
        arguments = self._speller.arguments(outgoing) if scene.has_values else None
        remark = self._remark(function, frame.via, frame.caller_pc, shown)
        is_listed = depth and frame.via == Via.CALL and scene.has_values
        line = scene.line_at(frame.caller_pc) if is_listed else None
        if arguments is None:
            yield Called(depth, function.name, None, remark, not shown, line)
        else:
            yield Called(
                depth, self._bare_name(function), ", ".join(arguments), remark, not shown, line
            )
        if shown and scene.has_values:
            yield from self._linkage(depth + 1)

    def left(self, depth: int, via: Via, size: int) -> Returned:
        scene, frame, pc = self._scene, self._scene.frame, self._scene.state.pc
        remark = f"{size:,}-byte frame"
        if scene.has_values and frame.function.user:
            red_zone = scene.layouts.layout(frame.function).red_zone
            remark += f" + {red_zone} red zone" if red_zone else ""
        if via != Via.RET:
            return Returned(
                depth + 1, scene.instruction(pc) * (via == Via.TAIL), _ENDINGS[via], remark
            )
        value, place = self._speller.result() if scene.has_values else ("", "")
        text = " ".join(filter(None, ("returns", value, place)))
        instruction = self._program.instruction_at(pc)
        if instruction and instruction.mnemonic == "ret" and instruction.operands:
            text += f", removes {counted(instruction.operands[0].value, 'byte')}"
        return Returned(depth + 1, scene.instruction(pc), text, remark, value)

    def _bare_name(self, function: Function) -> str:
        """A C++ name without its parameter types."""
        name, depth = function.name, 0
        for position in reversed(range(name.rfind(")") + 1)):
            depth += {")": 1, "(": -1}.get(name[position], 0)
            if not depth:
                return name[:position]
        return name

    def _linkage(self, depth: int) -> Iterator[Entry]:
        """Where the arguments are, for a function's first call, and the return address."""
        scene, frame = self._scene, self._scene.frame
        if frame.function.user and frame.function not in self._introduced:
            self._introduced.add(frame.function)
            if places := ", ".join(self._places()):
                yield Remarked(depth, places)
        if frame.via == Via.CALL:
            address = frame.cfa - scene.arch.word
            effect = f"{scene.place(frame, address)} ← {scene.code_name(address)}"
            instruction = scene.instruction(frame.caller_pc)
            yield Acted(depth, instruction, effect, Reason("", "return address"))

    def _make_remark(self, function: Function, via: Via, site: int, shown: bool) -> str:
        scene, words = self._scene, [_BEGINNINGS.get(via, "")]
        if function.user:
            line = scene.line_at(function.start)
            words.append(f"{PurePosixPath(line.file).name}:{line.line}" if line else "")
            words += scene.layouts.signature_of(function).description, "folded" * (not shown)
        else:
            module = function.module
            words.append(self._program.modules[module].name if module else "library code")
            words.append("through the PLT" * scene.instruction(site).endswith("@plt"))
        return ", ".join(filter(None, words))

    def _places(self) -> Iterator[str]:
        signature = self._scene.layouts.signature_of(self._scene.frame.function)
        if signature.hidden:
            yield f"the result's address {self._where((signature.hidden,))}"
        for argument in signature.arguments:
            name = argument.name or "an argument"
            if argument.places and (argument.type or not argument.places[0].register):
                owner = f"the address of {name}" if argument.indirect else name
                yield f"{owner} {self._where(argument.places)}"

    def _where(self, places: tuple[Place, ...]) -> str:
        if places[0].register:
            return "in " + " and ".join(map(spelled, places))
        frame = self._scene.frame
        return f"at {self._scene.place(frame, frame.cfa + places[0].offset)}"
