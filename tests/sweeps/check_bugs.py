"""The table of docs/check-results.md: tracer, AddressSanitizer and Memcheck on the same bugs."""

import argparse
import re
import subprocess
import tempfile
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product

from tests.support.bugs import STDIN, alarms_in, all_bugs, findings_of
from tracer.render.check.finding import RULES

LEVELS = ("-O0", "-O2")
TOOLS = ("tracer", "ASan", "Memcheck")
# A peer is credited with any report that says more than that the program crashed.
_ASAN = re.compile(rb"ERROR: AddressSanitizer: (?!SEGV|BUS|ILL)")
_MEMCHECK = re.compile(rb"Invalid (read|write)|uninitialised|unaddressable|Stack overflow|overlap")


def reports(pattern, *command):
    options = {"ASAN_OPTIONS": "detect_stack_use_after_return=1:detect_leaks=0:symbolize=0"}
    try:
        result = subprocess.run(command, input=STDIN, capture_output=True, env=options, timeout=20)
    except subprocess.TimeoutExpired as expired:
        result = expired
    return bool(pattern.search(result.stderr or b""))


def verdicts(case):
    bug, level = case
    with tempfile.TemporaryDirectory() as directory:
        found = {"twin": bool(alarms_in(bug.build(directory, level, "-DFIXED")))}
        program = bug.build(directory, level)
        findings = findings_of(program)
        found |= {"exact": bug.is_among(findings), "tracer": bool(findings)}
        if bug.bits == "-m64":
            memcheck = "/usr/bin/valgrind", "-q", "--error-exitcode=1", "--exit-on-first-error=yes"
            found["Memcheck"] = reports(_MEMCHECK, *memcheck, program)
            found["ASan"] = reports(_ASAN, bug.build(directory, level, "-fsanitize=address"))
    return found


def print_table(results):
    print("| Rule | Programs |", *(f"{tool} {level} |" for level in LEVELS for tool in TOOLS))
    print("|---" * (2 + len(LEVELS) * len(TOOLS)) + "|")
    for rule in (*RULES, "all"):
        bugs = [bug for bug in all_bugs() if rule in (bug.rule, "all") and bug.bits == "-m64"]
        cells = [sum(results[b, level][tool] for b in bugs) for level in LEVELS for tool in TOOLS]
        if bugs:
            print(f"| `{rule}` | {len(bugs)} |", *(f"{cell} |" for cell in cells))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--jobs", type=int, default=1)
    cases = list(product(all_bugs(), LEVELS))
    with ProcessPoolExecutor(parser.parse_args().jobs) as pool:
        results = dict(zip(cases, pool.map(verdicts, cases), strict=True))
    print_table(results)
    lists = defaultdict(list)
    for (bug, level), found in results.items():
        outcome = "right rule and line" if found["exact"] else "not by rule and line"
        lists[f"{level} {outcome}"].append(bug)
        lists["false alarms in twins"] += [f"{bug}{level}"] * found["twin"]
        for peer in TOOLS[1:]:
            lists[f"{level} {peer} wins"] += [bug] * (
                found.get(peer, False) and not found["tracer"]
            )
    for name, bugs in sorted(lists.items()):
        print(f"{name}: {len(bugs)}", *(() if "right" in name else bugs))
    found_all = lists["-O0 right rule and line"] and not lists["-O0 not by rule and line"]
    raise SystemExit(not found_all or bool(lists["false alarms in twins"]))


if __name__ == "__main__":
    main()
