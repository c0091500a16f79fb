"""The pytest plugin, in a project of its own, as its entry point loads it."""

import subprocess
import sys

import pytest

from tests.support.programs import write_source

SOURCE = "int parse(void) { char word[16] = {1}; return word[0]; } int main(void) { parse(); }"
TESTS = """
import pytest

@pytest.mark.stack_builds(["-m32", "-m64"], ["-O0"])
def test_builds(stack):
    stack("parse.c").assert_snapshot()

class TestTwo:
    def test_snapshots(self, stack):
        run = stack("parse.c")
        run.assert_snapshot()
        run.assert_snapshot("frames/only", level="layout")
"""


@pytest.fixture
def project(tmp_path):
    write_source(tmp_path, SOURCE, "tests/parse.c")
    write_source(tmp_path, TESTS, "tests/test_parse.py")
    write_source(tmp_path, "[pytest]\n", "pytest.ini")
    return tmp_path


def run_pytest(project, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *arguments]
    result = subprocess.run(command, cwd=project, capture_output=True, text=True)
    return result.returncode, result.stdout


def snapshots(project):
    return sorted(path.name for path in project.rglob("*.stack"))


def test_from_missing_to_an_accepted_change(project):
    status, output = run_pytest(project)
    assert (status, "3 missing" in output, snapshots(project)) == (1, True, [])
    assert run_pytest(project, "--stack-update", "-n", "2")[1].count("4 written") == 1
    assert snapshots(project)[2:] == ["test_builds[m32-O0].stack", "test_builds[m64-O0].stack"]

    write_source(project, SOURCE.replace("[16]", "[256]"), "tests/parse.c")
    status, output = run_pytest(project, "-k", "m32")
    assert status == 1 and "`char word[16]` became `char word[256]`" in output
    assert "unused" not in output and "fixture.py" not in output
    accepted = "tests/test_parse.py::test_builds[m32-O0]"
    assert f"To accept it: pytest --stack-update '{accepted}'" in output
    status, output = run_pytest(project, "--stack-update", accepted)
    assert (status, "1 updated" in output, len(snapshots(project))) == (0, True, 4)


def test_unused_snapshots_are_reported_and_only_an_update_deletes_them(project):
    tests = """import pytest
def test_without(): pass
@pytest.mark.skip
def test_skipped(): pass
def test_failing(): assert False
"""
    write_source(project, tests, "tests/test_parse.py")
    write_source(project, "import pytest; pytest.importorskip('absent')", "tests/test_absent.py")
    kept = ["test_parse/test_failing", "test_parse/test_skipped@2", "test_absent/test_a"]
    unused = ["test_parse/test_without", "test_parse/test_gone[x]", "test_gone/test_b"]
    for name in kept + unused:
        write_source(project, "", f"tests/stack_snapshots/{name}.stack")
    kept.append("test_gone/notes")
    write_source(project, "no snapshot", f"tests/stack_snapshots/{kept[-1]}.stack")
    _, output = run_pytest(project, "-n", "2")
    assert "3 unused" in output and all(f"{name}.stack\n" in output for name in unused)
    assert len(snapshots(project)) == 7
    run_pytest(project, "--stack-update")
    assert snapshots(project) == sorted(name.partition("/")[2] + ".stack" for name in kept)


def test_budgets_bugs_crashes_and_compile_errors_fail_in_plain_words(project):
    write_source(project, "int main(void) { return *(volatile int *)0; }", "tests/crash.c")
    write_source(project, "int main(void) { oops }", "tests/broken.c")
    write_source(project, "int main(void) { int x; return x; }", "tests/bug.c")
    tests = """
def test_good(stack):
    run = stack("parse.c")
    run.assert_budget("1K", "parse=32")
    run.assert_no_bugs()
    assert (run.usage.peak, run.trace.status) == (48, 0)
def test_budget(stack): stack("parse.c").assert_budget(40)
def test_bug(stack): stack("bug.c").assert_no_bugs()
def test_crash(stack): stack("crash.c").assert_snapshot()
def test_broken(stack): stack("broken.c")
"""
    write_source(project, tests, "tests/test_parse.py")
    _, output = run_pytest(project, "--stack-update")
    assert "4 failed, 1 passed" in output and snapshots(project) == []
    for words in ("8 over its budget of 40", "uninitialized-read", "SIGSEGV", "undeclared"):
        assert words in output


def test_a_run_that_does_not_use_it_imports_next_to_nothing(project):
    test = "import sys\ndef test_light(): print([m for m in sys.modules if m.startswith('tracer')])"
    write_source(project, test, "tests/test_parse.py")
    _, output = run_pytest(project, "-s")
    assert 0 < output.count("'tracer") <= 4 and "stack snapshots" not in output


VERDICTS = """
import pytest

def test_status(stack):
    run = stack("three.c")
    for check in run.assert_snapshot, run.assert_no_bugs, lambda **k: run.assert_budget("1M", **k):
        with pytest.raises(AssertionError, match="status 3, not 0"):
            check()
        check(expect_status=3)
    stack("three.c", expect_status="any").assert_budget("1M")

def test_refusal(stack):
    stack("three.c", args=["refused"], expect_status=3).assert_budget("1M")
"""


def test_the_assertions_take_the_verdict(tmp_path):
    write_source(
        tmp_path, "int acct(); int main(int n) { if (n > 1) acct(0); return 3; }", "three.c"
    )
    write_source(tmp_path, VERDICTS, "test_verdicts.py")
    status, output = run_pytest(tmp_path, "--stack-update")
    assert status == 1 and "1 failed, 1 passed" in output, output
    assert "system call acct failed" in output and "tracer notes" in output
