"""Seeded damage to data files and baselines: each gives the true result or a clear refusal."""

import json
import random
import shutil
import tempfile
from functools import cache
from pathlib import Path

from tests.support.reports import build_project, save_run
from tests.support.snapshot_mutants import mutated
from tracer.analysis.report import store
from tracer.api.reporting import report
from tracer.errors import TracerError
from tracer.render.report.suite import report_json, report_lines, report_markdown, report_sarif
from tracer.render.terminal import Terminal

_VALUES = None, True, -1, 1.5, 1 << 70, "", "x", "\x1b[2J", [], [[]], {}, [0], {"a": 1}


def check_data(seed):
    """Any change to a file's bytes is refused, unless it is to the white space around them."""
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as directory:
        data = shutil.copytree(_original(), Path(directory, "data"))
        file = chance.choice(_files(data))
        whole = file.read_bytes()
        cut = whole[: chance.randrange(len(whole))]
        file.write_bytes(cut if seed % 3 == 0 else mutated(whole, chance))
        try:
            result = report(data)
        except TracerError as error:
            assert file.name in error.cause and error.fix and error.status == 125
            return {"data files refused": 1}
    assert report_json(result) == report_json(report(_original()))
    return {"data files that mean the same": 1}


def check_foreign(seed):
    """One value is another, under a checksum that fits, as if some other program had written it."""
    chance = random.Random(seed)
    with tempfile.TemporaryDirectory() as directory:
        data = shutil.copytree(_original(), Path(directory, "data"))
        file = chance.choice(_files(data))
        record = store.read(file)
        holder, key = record, chance.choice(list(record))
        while isinstance(inner := holder[key], list | dict) and inner and chance.random() < 0.8:
            holder, key = (
                inner,
                chance.choice(list(inner if isinstance(inner, dict) else range(len(inner)))),
            )
        holder[key] = chance.choice(_VALUES)
        store.write(file, record)
        try:
            _show(report(data, baseline=_original() / "baseline"))
        except TracerError as error:
            assert error.cause and error.fix and error.status == 125
            return {"foreign files refused": 1}
    return {"foreign files read": 1}


def check_baseline(seed):
    """A baseline may be edited by hand, so one that is still whole is taken at its word."""
    whole, chance = (_original() / "baseline").read_bytes(), random.Random(seed)
    is_cut = seed % 3 == 0
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "baseline")
        file.write_bytes(
            whole[: chance.randrange(len(whole) - 1)] if is_cut else mutated(whole, chance)
        )
        try:
            result = report(_original(), baseline=file)
        except TracerError as error:
            assert str(file) in error.cause and error.fix and error.status == 125
            return {"baselines refused": 1}
    assert not is_cut
    _show(result)
    return {f"baselines {result.judgement.baseline}": 1}


def _show(result):
    shown = "".join(report_lines(result, "accept", Terminal())) + report_markdown(result, "accept")
    assert "\x1b" not in shown
    json.dumps([report_json(result), report_sarif(result)])


def _files(data):
    return sorted(data.glob("*.run")) + sorted(data.glob("*.build"), key=lambda f: f.stat().st_size)


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


@cache
def _original():
    root = Path(_scratch().name)
    edits = [("near[n] = 0", "near[n + 200] = 0")]
    for number, program in enumerate(build_project(root, shared=True, edits=edits)):
        save_run(root / "data", program, check=not number)
    assert report(root / "data", baseline=root / "data/baseline", update=True).merged.findings
    return root / "data"
