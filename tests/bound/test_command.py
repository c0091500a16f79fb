"""`tracer bound` as people use it: assumptions, firmware, gates and formats."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import tracer
from tests.support.programs import ROOT, compile_text, run_cli
from tracer.cli.main import main

OPEN = """#include <stdio.h>
int walk(int n) { return n ? walk(n - 1) + 1 : 0; }
int sized(int n) { volatile char room[n]; return room[0] = 0; }
int rare(void) { volatile char room[9000]; return room[0] = 0; }
int main(int count, char **words) {
    printf("%d\\n", walk(5) + sized(100));
    return count > 1 ? rare() : 0;
}"""
CLOSING = ["recursion:walk=6", "dynamic:sized=100", "external:printf=4K"]
BOARD = ROOT / "tests/firmware/programs/board"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("bound"), OPEN, "-Wl,-z,now")


@pytest.fixture(scope="module")
def trace(program):
    return tracer.run(program, detail="frames")


@pytest.fixture
def bound(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*words, assume=()):
        status = main(["bound", *map(str, words), *(f"--assume={each}" for each in assume)])
        output = capsys.readouterr()
        return status, json.loads(output.out) if "--json" in words else output.out + output.err

    return run


def test_each_open_place_comes_with_the_assumption_that_closes_it(bound, program):
    status, report = bound(program, "--json")
    (root,) = report["roots"]
    assert (status, root["name"], root["bound"]) == (0, "main", None)
    places = [(each["kind"], each["function"], each["line"]) for each in root["open"]]
    assert places == [("recursion", "walk", 2), ("dynamic", "sized", 3), ("external", "printf", 6)]
    offered = re.findall(r"--assume (\S+)=[A-Z]+", bound(program)[1])
    assume = [f"{shlex.split(each)[0]}=100" for each in offered]
    status, report = bound(program, "--json", "--budget=10K", assume=assume)
    assert (status, report["roots"][0]["open"], report["assumptions"]) == (0, [], assume)
    assert report["roots"][0]["bound"] == root["at_least"] == sum(root["shares"])


def test_a_recursion_of_a_stated_depth_is_counted_exactly(program, trace):
    peaks = {use.name: use.peak for use in tracer.usage(trace).functions}
    assert tracer.bound(program, root="walk", assume=CLOSING)["walk"].bound == peaks["walk"]


@pytest.mark.parametrize(
    ("budget", "assume", "status", "said"),
    [
        ("1M", [], 1, "has no bound"),
        ("10K", CLOSING, 0, "within"),
        ("8K", CLOSING, 1, "over its budget"),
        ("rare()=10K", [], 0, "within"),
        ("sized=1M", [], 1, "has no bound"),
        ("walk=64", [], 0, "within"),
    ],
)
def test_budgets(bound, program, budget, assume, status, said):
    result = bound(program, "--budget", budget, assume=assume)
    assert result[0] == status and said in result[1]


@pytest.mark.parametrize(
    "text",
    [
        *("recursion:wlak=3", "recursion:rare=3", "dynamic:walk=8", "indirect:main=walk"),
        *("external:puts=8", "nesting=2", "recursion:walk=0", "recursion:walk=DEPTH", "walk=3"),
        *("dynamic:=8", "nesting:walk=2", "external:printf=-1", "indirect:main="),
    ],
)
def test_an_assumption_that_is_wrong_or_matches_nothing_is_refused(bound, program, text):
    status, said = bound(program, assume=[text])
    assert status == 2 and repr(text) in said


def test_the_configuration_holds_assumptions_and_limits(bound, program, tmp_path):
    (tmp_path / "tracer.toml").write_text(f'[bound]\nassume = {CLOSING}\nbudget = "10K"\n')
    assert bound(program)[0] == 0
    assert bound(program, assume=["recursion:walk=1000"])[0] == 1


def test_a_baseline_fails_when_a_bound_grows_or_is_lost(bound, program):
    assert bound(program, "--baseline=stack.txt", "--update", assume=CLOSING)[0] == 0
    assert bound(program, "--baseline=stack.txt", assume=CLOSING)[0] == 0
    status, said = bound(program, "--baseline=stack.txt", assume=[*CLOSING, "recursion:walk=60"])
    assert status == 1 and "`walk` grew" in said
    status, said = bound(program, "--baseline=stack.txt", "--markdown", assume=CLOSING[1:])
    assert status == 1 and "no longer has a bound" in said and "recursion:walk=DEPTH" in said


def test_sarif_points_at_each_open_place(bound, program):
    results = json.loads(bound(program, "--sarif", "--budget=1M")[1])["runs"][0]["results"]
    lines = [
        (r["ruleId"], r["locations"][0]["physicalLocation"]["region"]["startLine"]) for r in results
    ]
    assert lines == [("stack-budget", 5), *(("stack-unbounded", line) for line in (2, 3, 6))]


def test_a_run_stands_beside_the_bound_with_the_path_that_it_never_took(program, trace):
    report = tracer.bound(trace, assume=CLOSING)
    root = report["main"]
    assert report.status == 0
    assert report.comparison.peak(root) == tracer.usage(trace).peak < root.bound
    assert report.comparison.untaken(root) == (root.path, "main", "rare")


@pytest.mark.parametrize("wrong", ["recursion:walk=5", "dynamic:sized=8", "external:printf=64"])
def test_a_run_that_contradicts_an_assumption_is_an_error(program, trace, wrong):
    with pytest.raises(AssertionError, match=f"against the assumption `{wrong}`"):
        tracer.assert_bound(program, trace, assume=[*CLOSING, wrong])


def test_a_data_directory_serves_as_a_trace_does(bound, program, tmp_path):
    assert run_cli("exec", "--data", tmp_path / "data", program).returncode == 0
    status, said = bound(program, "--data=data", assume=CLOSING)
    assert status == 0 and "; measured" in said and "the call of rare from main" in said
    assert bound(program, "--data=data", assume=[*CLOSING, "recursion:walk=2"])[0] == 1


def test_a_root_without_a_bound_fails_the_assertion(program):
    with pytest.raises(AssertionError, match="--assume recursion:walk=DEPTH"):
        tracer.assert_bound(program)
    assert tracer.assert_bound(program, root="rare")["rare"].bound > 9000


def test_cortex_m_handlers_nest_on_the_linker_scripts_stack(bound, tmp_path):
    flags = "-mcpu=cortex-m4 -mfloat-abi=hard -mfpu=fpv4-sp-d16 -nostdlib -O1 -o board.elf"
    command = ["arm-none-eabi-gcc", f"{BOARD}.c", "-T", f"{BOARD}.ld", *flags.split()]
    subprocess.run(command, check=True)

    def total(*assume):
        return bound("board.elf", "--json", assume=assume)[1]["total"]

    report = bound("board.elf", "--json")[1]
    bounds = {root["name"]: root["bound"] for root in report["roots"]}
    # Eight registers, eighteen words for the FPU, and one to align them.
    frame = 4 * (8 + 18 + 1)
    assert bounds["UART_IRQHandler"] == 200 + frame and bounds["Reset_Handler"] == 104
    assert total()["bound"] == sum(bounds.values())
    assert total("nesting=1")["bound"] == 104 + 200 + frame
    assert total("nesting=1")["margin"] == 1024 - total("nesting=1")["bound"]
    one_level = total("priority:UART*=2", "priority:SysTick_Handler=2")
    assert one_level["bound"] == sum(bounds.values()) - bounds["SysTick_Handler"]
    assert bound("board.elf", "--budget", "total()=512")[0] == 1
    subprocess.run(["arm-none-eabi-strip", "board.elf"], check=True)
    status, said = bound("board.elf")
    assert status == 125 and "stripped" in said


def test_the_fixture_builds_with_the_tests_flags(tmp_path):
    shutil.copy(ROOT / "c_samples/add.c", tmp_path)
    (tmp_path / "test_it.py").write_text(
        "import pytest\n"
        '@pytest.mark.stack_builds(["-m32", "-m64"])\n'
        'def test_it(stack): stack.assert_bound("add.c", budget=80)\n'
    )
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:xdist", "-p", "no:hypothesispytest"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "1 failed, 1 passed" in said and "test_it[m32]" in said and "over its budget" in said
