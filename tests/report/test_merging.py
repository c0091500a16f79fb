"""The data directory, and what `tracer report` makes of it."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.programs import compile_text, run_cli, write_source
from tests.support.report_mutants import check_baseline, check_data, check_foreign
from tests.support.reports import build_project, save_run
from tracer import assert_report, report
from tracer.analysis.report.sources import without_paths
from tracer.api.saving import RunFile
from tracer.errors import TracerError, UsageError
from tracer.render.report.suite import report_json, report_sarif


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """The library is linked into each test."""
    root = tmp_path_factory.mktemp("a project")
    parse, printer = build_project(root)
    save_run(root / ".tracer", parse)
    save_run(root / ".tracer", parse, "x", str(root / "in put"), "z")
    save_run(root / ".tracer", printer, "skip")
    return root


@pytest.fixture
def data(root, tmp_path):
    return shutil.copytree(root / ".tracer", tmp_path / "data")


def test_each_function_is_one_row_with_its_deepest_test(root):
    result = run_cli("report", "--json", cwd=root)
    found = json.loads(result.stdout)
    assert result.returncode == 0 and found["never_ran"] == ["unused"]
    assert [(run["program"], run["status"]) for run in found["programs"]] == [
        ("parse", 0), ("parse", 0), ("print", 77),
    ]  # fmt: skip
    assert [(f["name"], f["file"], f["calls"], f["public"]) for f in found["functions"]] == [
        ("print", "src/print/util.c", 1, True),
        ("parse", "src/util.c", 8, True),
        ("main", "tests/print.c", 1, False),
        ("helper", "src/print/util.c", 1, False),
        ("main", "tests/parse.c", 2, False),
        ("helper", "src/util.c", 3, False),
    ]
    parse, helper = found["functions"][1], found["functions"][-1]
    assert (parse["path"], parse["repeats"]) == (["parse", "helper"], [5, 1])
    assert parse["peak"] == 5 * parse["size"] + helper["peak"]
    assert parse["test"] == "parse x …/in put z"


def test_the_data_tells_nothing_of_the_host(root):
    files = [*root.glob(".tracer/*.run"), *root.glob(".tracer/*.build")]
    assert len(files) == 5 and not any(root.parent.name in file.read_text() for file in files)


def test_a_host_path_in_an_argument_is_shortened():
    words = "--in=/home/a/x.txt", "-I/home/a/b", "a/b", "/dev/null", "cp /a/b /c/d"
    shared = "--in=…/x.txt", "-I…/b", "a/b", "/dev/null", "cp …/b …/d"
    assert tuple(map(without_paths, words)) == shared


def test_a_budget_fails_as_untested_only_if_no_test_ran_it(data):
    assert_report(data, budget=["print()=1K", "*()=1K", "1K"])
    with pytest.raises(AssertionError, match="`unused` never ran"):
        assert_report(data, budget="unused()=1K")
    with pytest.raises(AssertionError, match=r"`helper \(src/print/util.c\)` has a frame of"):
        assert_report(data, budget="helper=500")
    with pytest.raises(UsageError, match="Did you mean 'parse'"):
        report(data, budget="prase()=1K")
    (result,) = report_sarif(report(data, budget="print()=8"))["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert place == {"artifactLocation": {"uri": "src/print/util.c"}, "region": {"startLine": 3}}


def test_the_configuration_gives_limits_and_refuses_a_slip(data, tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path / "sub")
    config = tmp_path / "tracer.toml"
    config.write_bytes(b'\xef\xbb\xbfbudget = "parse()=8"\r\nbaseline = "b"\r\nomit = "tests"\r\n')
    assert report(data, update=True).status == 1 and report(data, budget="1K").status == 0
    assert "main" not in (tmp_path / "b").read_text()
    config.write_text('budgets = "8"')
    with pytest.raises(UsageError, match="has no key 'budgets'"):
        report(data)


def test_a_rebuilt_library_drops_the_runs_of_the_old_one(tmp_path):
    data, (parse, printer) = tmp_path / "data", build_project(tmp_path, shared=True)
    program = parse.read_bytes()
    save_run(data, printer)
    save_run(data, parse, "x")
    assert_report(data, baseline=tmp_path / "b", update=True)
    build_project(
        tmp_path, shared=True, edits=[("near[200];", "near[200], big[2048]; big[0] = 1;")]
    )
    assert parse.read_bytes() == program
    save_run(data, parse, "x")
    result = report(data, baseline=tmp_path / "b")
    assert (len(result.runs), result.merged.dropped) == (1, {"libutil.so": 2})
    with pytest.raises(AssertionError) as raised:
        assert_report(data, baseline=tmp_path / "b")
    _, peak, frame, variable, *_ = str(raised.value).splitlines()
    assert "the peak of `parse` grew by 2,0" in peak
    assert "the frame of `helper` at `src/util.c:2`" in frame
    assert variable.endswith("in it: `volatile char big[2048]`")


def test_a_function_that_ran_inlined_has_run(tmp_path):
    text = """extern int twice(int), spare(int);
    __attribute__((always_inline)) inline int twice(int n) { volatile int m = n; return m + m; }
    __attribute__((always_inline)) inline int spare(int n) { volatile int m = n; return m * n; }
    int main(int count, char **words) { return 0 * (count > 5 ? spare(count) : twice(count)); }"""
    save_run(tmp_path / "data", compile_text(tmp_path, text, "-O1"))
    assert report_json(report(tmp_path / "data"))["never_ran"] == ["spare"]


def test_findings_are_merged_without_values(tmp_path):
    text = "int main(int n, char **w) { char key[5] = {'S'}, *at = key; at[n - 2] = 0x5e; }"
    program = compile_text(tmp_path, text)
    for _ in range(2):
        save_run(tmp_path / "data", program, check=True)
    result = report(tmp_path / "data")
    (finding,) = result.merged.findings
    assert (result.status, finding["count"], finding["file"]) == (1, 2, "program.c")
    assert not any(word in str(finding) for word in ("0x5e", "94", "'S'"))
    assert report_sarif(result)["runs"][0]["results"][0]["ruleId"] == finding["rule"]


def test_no_data_and_a_killed_test_pass_nothing(root, data, tmp_path):
    with pytest.raises(TracerError, match="there is no data in") as raised:
        report(tmp_path / "none")
    assert raised.value.status == 125
    RunFile(data, root / "tests/print", ["slow"])
    result = report(data, budget="1M", baseline=tmp_path / "b", update=True)
    assert result.status == 125 and "`print slow`: it was killed" in result.verdict.notices[0].cause
    assert not result.judgement.readings and not (tmp_path / "b").exists()


@pytest.mark.parametrize("check", [check_data, check_foreign, check_baseline])
def test_damage_is_refused(check):
    endings = [ending for seed in range(30) for ending in check(seed)]
    assert any("refused" in ending for ending in endings)


def test_pytest_holds_a_report_to_its_baseline(data):
    text = "def test(stack):\n    stack.assert_report('data', baseline='b', budget='parse()=1K')\n"
    command = [sys.executable, "-m", "pytest", write_source(data.parent, text, "test_stack.py")]
    missing, written = (
        subprocess.run([*command, *more], cwd=data.parent, capture_output=True, text=True)
        for more in ([], ["--stack-update"])
    )
    assert "there is no baseline `b`" in missing.stdout and "--stack-update" in missing.stdout
    assert (missing.returncode, written.returncode) == (1, 0)
    assert_report(data, baseline=data.with_name("b"))
