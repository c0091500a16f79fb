"""Stack bugs as SARIF 2.1.0, which code-scanning services read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tracer.analysis.verdict import Verdict
from tracer.render.check.finding import RULES, Finding, Location
from tracer.render.verdict import output_lines
from tracer.version import __version__


def sarif_log(findings: Sequence[Finding], verdict: Verdict) -> dict[str, Any]:
    """Findings alone leave the execution successful: SARIF means the tool's work by that."""
    rules = [{"id": rule, "shortDescription": message(text)} for rule, text in RULES.items()]
    notifications = [
        {
            "descriptor": {"id": notice.kind},
            "level": "error" if notice.kind.status else "note",
            "message": message(str(notice)),
        }
        for notice in verdict.notices
    ]
    if output := "\n".join(output_lines(verdict)):
        notifications.append({"level": "note", "message": message(output)})
    invocation = {
        "executionSuccessful": verdict.run_passed,
        "exitCode": verdict.status,
        "toolExecutionNotifications": notifications,
    }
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
        "message": message("; ".join([finding.message, *(note.text for note in finding.notes)])),
        "locations": [location_of(finding.location)],
        "relatedLocations": [
            {"id": number, "message": message(note.text)} | location_of(note.location)
            for number, note in enumerate(notes)
            if note.location
        ],
        "stacks": [{"frames": [{"location": location_of(frame)} for frame in frames]}],
        "occurrenceCount": finding.count,
    }


def message(text: str) -> dict[str, str]:
    """Braces would mark a placeholder (SARIF 3.11.5), and brackets before a parenthesis a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def location_of(location: Location) -> dict[str, Any]:
    logical = {"logicalLocations": [{"name": location.function, "kind": "function"}]}
    if location.file is None:
        return logical
    path = Path(location.file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(bytes(path))
    physical = {"artifactLocation": {"uri": uri}, "region": {"startLine": location.line or 1}}
    return {"physicalLocation": physical} | logical
