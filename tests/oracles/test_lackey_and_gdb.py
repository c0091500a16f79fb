"""Stores against Lackey; stack contents, stack pointers and frames against gdb."""

from pathlib import Path

import pytest

from tests.support.comparisons import check_against_tools
from tests.support.corpus import seeded_slice, torture_cases
from tests.support.debugger import compare_frames, compare_stack
from tests.support.lackey import compare_stores
from tests.support.programs import BITS, compile_files
from tests.support.runs import Run

STORES = Path(__file__).with_name("stores.c")


def stores_run(directory, *flags):
    return Run(compile_files(directory / "stores", [STORES], "-fno-stack-protector", *flags))


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize(
    ("level", "link"), [("-O0", "-pie"), ("-O1", "-static"), ("-O2", "-no-pie")]
)
def test_every_kind_of_store(tmp_path, bits, level, link):
    run = stores_run(tmp_path, bits, level, link, "-msse2")
    assert compare_stores(run) > 40
    stops, compared = compare_stack(run)
    assert stops > 20
    assert compared > 1000


@pytest.mark.parametrize("seed", range(3))
def test_torture_program(seed):
    counts = check_against_tools(*seeded_slice(torture_cases(), 1, seed))
    assert counts["builds"] == 1


@pytest.mark.parametrize("oracle", [compare_stores, compare_stack])
def test_one_dropped_write_is_noticed(tmp_path, oracle):
    run = stores_run(tmp_path, "-m32")
    run.events.remove(next(e for e in run.events if (e.size, e.value) == (2, 0x1235)))
    with pytest.raises(AssertionError, match=r"Lackey has|is natively 0x35"):
        oracle(run)


def test_one_wrong_cfa_is_noticed(tmp_path):
    run = stores_run(tmp_path, "-m64")
    index = next(n for n, event in enumerate(run.events) if event.function == "leaf")
    run.events[index] = run.events[index]._replace(cfa=run.events[index].cfa + 8)
    with pytest.raises(AssertionError, match="gdb has"):
        compare_frames(run, 1000)
