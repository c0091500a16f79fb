"""What all findings have."""

from tracer.analysis.check.findings import Finding
from tracer.analysis.check.model import Suspicion
from tracer.analysis.check.scene import Scene


def finding(scene: Scene, suspicion: Suspicion, rule: str, message: str) -> Finding:
    """The parts that every finding has."""
    pc, access = suspicion.pc, suspicion.access
    where = scene.location(pc)
    return Finding(
        rule=rule,
        function=where.function,
        file=where.file,
        line=where.line,
        message=message,
        source=scene.source(pc),
        pc=pc,
        instruction=scene.program.instruction_text(pc),
        step=suspicion.step,
        thread=suspicion.thread,
        address=access.address or None,
        size=access.size,
        old=access.old if access.size else None,
        new=access.new if access.size and access.writes else None,
        calls=scene.calls(suspicion, pc),
    )


def actor(scene: Scene, suspicion: Suspicion) -> str:
    if suspicion.library is not None:
        return scene.name(suspicion.library)
    return scene.location(suspicion.pc).function
