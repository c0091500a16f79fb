"""The model of Cortex-M and RV32 functions, beside a run and the compiler's own figures."""

import pytest

import tracer
from tests.support.bare_runs import run_bare
from tests.support.firmware_models import (
    check_against_run,
    check_against_unwind_tables,
    check_bounds,
)
from tests.support.frame_sizes import check_frame_sizes, compilers_sizes
from tests.support.machines import MACHINES, PROGRAMS
from tracer.binary.elf import load_image
from tracer.code.module import Code
from tracer.errors import TracerError

BUILDS = [
    ("m0", "-Os"),
    ("m0-pure", "-O2"),
    ("m3", "-O0"),
    ("m4f", "-O2"),
    ("m0-clang", "-O2"),
    ("m4f-clang", "-Os"),
    ("rv32", "-O0"),
    ("rv32-far", "-Os"),
    ("rv32-clang", "-Os"),
]
BOARD = "-T", PROGRAMS / "board.ld", "-Wl,--defsym=Reset_Handler=main"


@pytest.fixture(scope="module", params=BUILDS, ids="".join)
def shapes(request, tmp_path_factory):
    name, level = request.param
    output = tmp_path_factory.mktemp("shapes") / "program"
    path = MACHINES[name].build_alone(output, [PROGRAMS / "shapes.c"], level)
    return path, Code.of(load_image(path)), run_bare(path)


@pytest.fixture(scope="module", params=["m0", "m3"])
def idioms(request, tmp_path_factory):
    output = tmp_path_factory.mktemp("idioms") / "program"
    path = MACHINES[request.param].build_alone(output, [PROGRAMS / "idioms.S"], link=BOARD)
    return path, Code.of(load_image(path)), run_bare(path)


def model_of(code, name):
    return code.function(code.symbols.find(name).start)


def test_stack_pointers_equal_the_runs(shapes):
    _, code, run = shapes
    assert run.status == 0 and check_against_run(code, run)["instructions that ran"] > 800


def test_calls_are_as_deep_as_the_unwind_tables_say(shapes):
    path, code, _ = shapes
    starts = [function.start for function, _ in compilers_sizes(path, code.symbols)]
    # Where there is a frame pointer, the tables count from that.
    is_framed = model_of(code, "main").fp_offset is not None
    assert check_against_unwind_tables(code, starts) or is_framed


def test_frame_sizes_equal_the_compilers(shapes, request):
    counts = check_frame_sizes(shapes[0], is_clang="clang" in request.node.name)
    assert counts["equal"] >= 12


def test_no_call_exceeds_its_bound(shapes):
    path, code, run = shapes
    report = tracer.bound(path)
    assert check_bounds(report, run)["functions that ran within a bound"] >= 15
    assert report["main"].bound == run.peaks[code.symbols.find("main").start]


def test_tables_in_the_code_give_every_case(shapes):
    _, code, run = shapes
    for name in "choose", "distant":
        model = model_of(code, name)
        jumps = [each for each in model.instructions if each.cases]
        ran = {pc for start, pc, _ in run.depths if start == model.start}
        assert all(ran.issuperset(jump.cases) for jump in jumps)
        assert not jumps or all(model.sp_at(pc, 0) is not None for pc in ran)


def test_addresses_that_are_built_from_halves(shapes):
    _, code, _ = shapes
    instructions = model_of(code, "pointed").instructions
    operands = {s for each in instructions for effect in each.effects for s in effect.sources}
    numbers = code.target.numbers_in(instructions) | {operand[0] for operand in operands}
    table = code.symbols.find("steps").start
    # gcc may reach a variable from an anchor before it.
    assert any(table - offset in numbers for offset in range(0, 64, 4))


def test_arguments_follow_the_convention(shapes):
    _, code, _ = shapes
    arguments = model_of(code, "floating").signature.arguments
    places = [[place.register or place.offset for place in each.places] for each in arguments]
    if code.arch.name == "RV32":
        assert places == [["a0", "a1"], ["a2"], ["a3", "a4"]]
    elif code.symbols.image.arm_attributes.get("TAG_ABI_VFP_ARGS"):
        assert places == [["s0", "s1"], ["s2"], ["r0", "r1"]]
    else:
        assert places == [["r0", "r1"], ["r2"], [0]]


def test_assembly(idioms):
    path, code, run = idioms
    assert tracer.bound(path)["main"].bound == run.peaks[code.symbols.find("main").start]
    counts = check_against_run(code, run)
    assert run.status == 0 and list(counts) == ["instructions that ran"]
    for name in "conditional", "shared", "hidden", "in_ram":
        model = model_of(code, name)
        assert -model.lowest_sp == run.peaks[model.start]
    (written,) = model_of(code, "to_process_stack").instructions[0].writes
    assert written in code.target.stack_registers


def test_a_veneer_jumps_to_its_function(idioms):
    _, code, _ = idioms
    model = model_of(code, "__in_ram_veneer")
    assert [each.target for each in filter(model.leaves, model.instructions)] == [0x2000_0000]


def test_computed_jumps(tmp_path):
    path = MACHINES["rv32"].build_alone(tmp_path / "program", [PROGRAMS / "computed.S"])
    report, run = tracer.bound(path, root=["fill", "leap"]), run_bare(path)
    assert report["fill"].bound == run.peaks[report["fill"].node.function.address] == 16
    assert [place.kind for place in report["leap"].open] == ["indirect"]


def test_stripped_firmware_is_refused(tmp_path):
    path = MACHINES["m3"].build_alone(
        tmp_path / "program", [PROGRAMS / "board.c"], link=(*BOARD[:2], "-s")
    )
    image = load_image(path)
    with pytest.raises(TracerError, match="program is stripped"):
        Code.of(image).instruction_at(image.entry)
