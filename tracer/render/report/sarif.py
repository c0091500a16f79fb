"""Failed budgets and growths as SARIF results, beside any findings."""

from collections.abc import Sequence
from typing import Any

from tracer.analysis.report.limits import Judgement
from tracer.analysis.verdict import Verdict
from tracer.render.check.finding import Finding, Location
from tracer.render.report.records import failures
from tracer.render.sarif import location_of, message, sarif_log

_RULES = {
    "stack-budget": "A peak or a frame is over its budget, or has no figure.",
    "stack-growth": "A peak or a frame has grown past the baseline.",
}


def judgement_log(
    judgement: Judgement, verdict: Verdict, findings: Sequence[Finding] = ()
) -> dict[str, Any]:
    log = sarif_log(findings, verdict)
    (run,) = log["runs"]
    rules = run["tool"]["driver"]["rules"]
    rules += [{"id": rule, "shortDescription": message(text)} for rule, text in _RULES.items()]
    numbers = {rule["id"]: number for number, rule in enumerate(rules)}
    for rule, text, figure in failures(judgement):
        result = {"ruleId": rule, "ruleIndex": numbers[rule], "level": "error"}
        places = (
            [Location(figure.name, figure.function.file or None, figure.line)] if figure else []
        )
        where = {"message": message(text), "locations": list(map(location_of, places))}
        run["results"].append(result | where)
    return log
