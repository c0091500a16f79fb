"""Checks a run: feeds the shadow machine, answers its questions, and collects the findings."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from tracer.analysis.check._machine import Shadow
from tracer.analysis.check.excuses import is_excused
from tracer.analysis.check.findings import Finding, known_rules
from tracer.analysis.check.forms import Form, Forms
from tracer.analysis.check.functions import text_end
from tracer.analysis.check.library import argument_modes
from tracer.analysis.check.model import (
    CONSTANT,
    RAX,
    RBP,
    RSP,
    Action,
    Addressing,
    FrameState,
    Reason,
    Style,
    Suspicion,
)
from tracer.analysis.check.scene import Scene
from tracer.record.events import Batch
from tracer.record.recording import Recording
from tracer.trace.program import Program

_LONGEST_FORMAT = 1024
_NO_SUBSCRIPT = {"entry": -1, "start": 0, "end": 0}


class Check:
    """A fold over the events of `--detail steps`."""

    def __init__(self, program: Program, ignore: Iterable[str] = ()) -> None:
        self._ignored = known_rules(ignore)
        self._program, self._forms = program, Forms(program)
        self._shadow = Shadow(program.arch, self)
        self._scene = Scene(program, self._shadow)
        self._found: list[tuple[Finding, int, Reason]] = []
        self.failure: BaseException | None = None
        self.operations: list[int] = []
        """The machine's record of each instruction, by its address in host memory."""

    def feed(self, batch: Batch) -> None:
        self._shadow.feed(batch)

    def finish(self, recording: Recording | None) -> list[Finding]:
        """Findings of one rule on one line fold into the first."""
        counted = [(f, self._shadow.count(pc, reason)) for f, pc, reason in self._found]
        if recording and recording.outcome.reason == "signal":
            from tracer.analysis.check.reports.crashes import crash_finding

            if last := crash_finding(self._scene, self._shadow.ending(), recording):
                counted.append((last, 1))
        folded: dict[tuple[Any, ...], Finding] = {}
        # An overrun is better told by its object than by the canary that it hits.
        counted.sort(key=lambda item: item[0].variable == "stack canary")
        for finding, count in counted:
            if count and finding.rule not in self._ignored:
                register = finding.variable if finding.rule == "callee-saved-clobbered" else None
                key = finding.rule, finding.location, None if finding.line else finding.pc, register
                first = folded.get(key, replace(finding, count=0))
                folded[key] = replace(first, count=max(first.count, count))
        return sorted(folded.values(), key=lambda finding: finding.step)

    def notes(self) -> list[str]:
        """What the run was not checked for."""
        users = [self._scene.facts(n) for n, f in enumerate(self._program.functions) if f.user]
        if not users:
            return ["no user code ran, so nothing was checked; --user names some."]
        if any(facts.subprogram or facts.style == Style.ASSEMBLY for facts in users):
            return []
        return ["the program has no debug information, so its variables were not checked; use -g."]

    # The machine's questions.

    def describe_function(self, index: int) -> tuple[dict[str, int], list[dict[str, int]]]:
        facts = self._scene.facts(index)
        return facts.traits(), facts.entries if facts.function.user else []

    def describe_instruction(self, pc: int, frame: FrameState) -> tuple[dict[str, Any], Any]:
        form = self._forms.at(pc)
        return vars(form), self._subscript(pc, form, frame) or _NO_SUBSCRIPT

    def describe_arguments(self, index: int, format: int) -> bytes:
        text = self._program.read(format, _LONGEST_FORMAT) if format else b""
        name = self._program.functions[index].symbol
        return argument_modes(name, text.partition(b"\0")[0], self._program.arch.word).encode()

    def add_stack(self, start: int, length: int) -> None:
        self._scene.stacks.add(start, start + length)

    def stack_start(self, address: int) -> int:
        stack = self._scene.stacks.holding(address)
        return stack.start if stack else 0

    def text_end(self, function: int, variable: int, offset: int) -> int:
        """The end of the character array at an offset in a variable, or 0 if there is none."""
        return text_end(self._scene.facts(function).variables[variable].variable.type, offset)

    def consider(self, suspicion: Suspicion) -> None:
        if is_excused(self._scene, suspicion):
            return
        from tracer.analysis.check.reports.explain import explain

        if finding := explain(self._scene, suspicion):
            self._found.append((finding, suspicion.pc, suspicion.reason))

    def _subscript(self, pc: int, form: Form, frame: FrameState) -> dict[str, int] | None:
        """`Subscript` of _model.pxd."""
        facts = self._scene.facts(frame.function)
        if facts.style == Style.UNOPTIMIZED and _clears_result(form):
            # gcc returns NULL in place of a local's address.
            local = self._scene.subscripts.returned(facts, pc)
            entry = facts.entry_of(local, pc) if local else None
            return None if entry is None else _NO_SUBSCRIPT | {"entry": entry}
        if form.access != Addressing.EXPLICIT or not facts.has_plain_arrays:
            return None
        base = {RSP: frame.sp, RBP: frame.fp}.get(form.base) if form.index == CONSTANT else None
        for indexed in self._scene.subscripts.at(facts, pc):
            if base and indexed.element:
                applies = base + form.displacement - indexed.local.start(frame) in indexed.element
            else:
                applies = not base and not indexed.element
            if applies and (entry := facts.entry_of(indexed.local, pc)) is not None:
                return {"entry": entry, "start": indexed.start, "end": indexed.end}
        return None


def _clears_result(form: Form) -> bool:
    return (form.action, form.target, form.source, form.constant) == (Action.MOVE, RAX, CONSTANT, 0)
