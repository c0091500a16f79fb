"""A small project with a library and two tests, and their runs saved in a data directory."""

from pathlib import Path

import tracer
from tests.support.programs import compile_files, write_source
from tracer.api.saving import RunFile

SOURCES = {
    "src/util.c": """
        static int helper(int n) { volatile char near[200]; return near[n] = 0; }
        int parse(int depth) { return depth ? parse(depth - 1) + 0 : helper(0); }
        int unused(void) { return 1; }
    """,
    "src/print/util.c": """
        static int helper(int n) { volatile char far[700]; return far[n] = 0; }
        int print(void) { return helper(0); }
    """,
    "tests/parse.c": "int parse(int); int main(int count, char **words) { return parse(count); }",
    "tests/print.c": """
        int parse(int), print(void);
        int main(int count, char **words) { return parse(0) + print() + 77 * (count > 1); }
    """,
}


def build_project(root, *flags, shared=False, edits=()):
    """`edits` are pairs of old and new text. Gives the two test programs."""
    write_source(root, "", "Makefile")
    for name, text in SOURCES.items():
        for old, new in edits:
            text = text.replace(old, new)
        write_source(root, text, name)
    parts = [root / "src/util.c", root / "src/print/util.c"]
    if shared:
        library = compile_files(
            root / "libutil.so", parts, "-shared", "-fPIC", "-Wl,-z,now", *flags
        )
        parts = [library, "-Wl,-z,now"]
    tests = (root / "tests" / name for name in ("parse", "print"))
    return [compile_files(test, [f"{test}.c", *parts], *flags) for test in tests]


def save_run(data, program, *arguments, check=False):
    """As `tracer exec` does, but in this process."""
    file = RunFile(Path(data), program, arguments)
    trace = tracer.run(program, args=arguments, detail="steps" if check else "frames")
    findings = tracer.check(trace) if check else None
    file.save(trace.status, trace.recording.notices, trace.processes, tracer.usage(trace), findings)
