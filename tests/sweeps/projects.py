"""Real projects pass their suites under `tracer exec`, and a baseline guards them.

Each suite runs three times: for the baseline, after a rename, and after a frame has grown.
"""

import json
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.support.programs import TRACER, run_cli
from tests.support.projects import CJSON, EXPAT, JANSSON, LZ4, USUAL_FLAGS, Project
from tests.sweeps.sweep import sweep


class Case(NamedTuple):
    project: Project
    file: str
    function: str
    """An inner function, in `file`."""
    local: str
    public: str
    """A function that the suite must have run."""
    flags: str = USUAL_FLAGS

    def __str__(self):
        return self.project.name


CASES = [
    # Each of its tests compiles the whole library, so it keeps CMake's default of no optimisation.
    Case(CJSON, "cJSON.c", "parse_string", "input_end", "cJSON_Print", "-g"),
    Case(JANSSON, "src/dump.c", "dump_string", "codepoint", "json_loads"),
    Case(LZ4, "lib/lz4frame.c", "LZ4F_makeBlock", "cSizePtr", "LZ4F_decompress"),
    Case(EXPAT, "expat/lib/xmlparse.c", "doContent", "eventEndPP", "XML_Parse"),
]


def check(case):
    with tempfile.TemporaryDirectory() as name:
        build = case.project.build(Path(name, "project"), case.flags)
        source, baseline = build.directory / case.file, Path(name, "stack.baseline")
        wrapper = [f"{TRACER}-exec"] if case.project is CJSON else [TRACER, "exec"]
        original = source.read_text()

        def report(data, *words):
            result = run_cli("report", "--data", Path(name, data), "--baseline", baseline, *words)
            print(result.stderr.decode(), end="")
            return result.returncode, result.stdout.decode()

        build.test(*wrapper, TRACER_DATA=Path(name, "first"))
        status, text = report("first", "--update", "--json")
        assert status == 0, text[-2000:]
        figures = json.loads(text)
        assert {case.function, case.public} <= {each["name"] for each in figures["functions"]}

        renamed, count = re.subn(rf"\b{case.local}\b", "renamed_local", original)
        assert count
        source.write_text(f"/* A comment\n   of two lines. */\n{renamed}")
        build.make()
        build.test(*wrapper, TRACER_DATA=Path(name, "renamed"))
        status, text = report("renamed")
        assert status == 0, text[-2000:]

        planted = r"\g<0> volatile char planted[2048]; planted[0] = 0;"
        grown, count = re.subn(rf"(?m)^(\w.* )?{case.function}\([^;{{]*\{{", planted, original)
        assert count == 1
        source.write_text(grown)
        build.make()
        build.test(*wrapper, TRACER_DATA=Path(name, "grown"))
        status, text = report("grown")
        failure = text[text.find("FAIL") :]
        print(f"{case}: {len(figures['programs'])} runs\n{failure}", flush=True)
        assert status == 1 and f"frame of `{case.function}`" in failure and "planted" in failure
    return {"projects": 1, "runs": len(figures["programs"]), "functions": len(figures["functions"])}


if __name__ == "__main__":
    sweep(check, CASES)
