"""Stack bugs as SARIF 2.1.0, which code-scanning services read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tracer.analysis.check.findings import RULES, Finding, Location
from tracer.linux.world import Outcome
from tracer.version import __version__


def sarif_log(findings: Sequence[Finding], outcome: Outcome) -> dict[str, Any]:
    rules = [{"id": rule, "shortDescription": {"text": text}} for rule, text in RULES.items()]
    invocation: dict[str, Any] = {"executionSuccessful": outcome.reason in ("exited", "signal")}
    if outcome.reason != "exited":
        cut_short = {"level": "error", "message": _message(f"Cut short: {outcome.message}")}
        invocation["toolExecutionNotifications"] = [cut_short]
    run = {
        "tool": {"driver": {"name": "tracer", "version": __version__, "rules": rules}},
        "invocations": [invocation],
        "results": list(map(_result, findings)),
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return {"$schema": schema, "version": "2.1.0", "runs": [run]}


def _result(finding: Finding) -> dict[str, Any]:
    notes = [note for note in finding.notes if note.location]
    frames = [location for cycle in finding.calls for location in cycle.frames]
    return {
        "ruleId": finding.rule,
        "ruleIndex": list(RULES).index(finding.rule),
        "level": "error",
        "message": _message("; ".join([finding.message, *(note.text for note in finding.notes)])),
        "locations": [_location(finding.location)],
        "relatedLocations": [
            {"id": number, "message": _message(note.text)} | _location(note.location)
            for number, note in enumerate(notes)
            if note.location
        ],
        "stacks": [{"frames": [{"location": _location(frame)} for frame in frames]}],
        "occurrenceCount": finding.count,
    }


def _message(text: str) -> dict[str, str]:
    """Brackets before a parenthesis would make a link (SARIF 3.11.6)."""
    return {"text": text.replace("](", "] (")}


def _location(location: Location) -> dict[str, Any]:
    logical = {"logicalLocations": [{"name": location.function, "kind": "function"}]}
    if location.file is None:
        return logical
    path = Path(location.file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(bytes(path))
    physical = {"artifactLocation": {"uri": uri}, "region": {"startLine": location.line}}
    return {"physicalLocation": physical} | logical
