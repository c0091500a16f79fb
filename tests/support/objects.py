"""Checks the objects of `tracer stack --json` against gdb on a native run."""

import json
import random
import subprocess
from pathlib import Path

import numpy as np

import tracer
from tests.support.programs import ROOT, compile_files

STRUCTURES = ROOT / "tests/objects/programs/structures.c"


def check_objects(directory, flags, seed, stops):
    """Builds structures.c, and compares it at some of its steps."""
    path = compile_files(directory / "structures", [STRUCTURES], *flags, f"-DSEED={seed}")
    trace = tracer.run(path, detail="steps")
    assert trace.status == 0, trace.outcome
    module, table = trace.program.modules[0], trace.table("step")
    steps, pcs = table["step"].to_numpy(), table["pc"].to_numpy()
    # gdb stops once at an instruction that repeats, as a step does, but cannot count its turns.
    plain = [
        n for n in range(1, len(pcs)) if not trace.program.instruction_at(int(pcs[n])).repeated
    ]
    chosen = [
        {
            "step": int(steps[n]),
            "pc": int(pcs[n]) - module.bias,
            "arrival": int(np.count_nonzero(pcs[: n + 1] == pcs[n])),
            "objects": tracer.stack(trace, at=int(steps[n]) - 1).to_json()["objects"],
        }
        for n in random.Random(seed).sample(plain, stops)
    ]
    entry = trace.program.symbols(module).image.entry
    (directory / "stops.json").write_text(json.dumps({"entry": entry, "stops": chosen}))
    answer = _ask_gdb(directory, path, flags)
    assert not answer["problems"], answer["problems"]
    assert answer["counts"]["stops"] == stops
    return answer["counts"]


def _ask_gdb(directory, path, flags):
    here, bits = Path(__file__).parent, [flag for flag in flags if flag.startswith("-m")]
    options = "-shared", "-fPIC", "-fno-builtin", *bits
    log = compile_files(directory / "log.so", [here / "block_log.c"], *options)
    settings = (
        "set startup-with-shell off",
        "unset environment",
        f"set environment LD_PRELOAD {log}",
    )
    command = ["gdb", "-batch", "-nx", *(word for each in settings for word in ("-iex", each))]
    call = f"python compare_objects({str(directory / 'stops.json')!r})"
    command += ["-x", here / "gdb_objects.py", "-ex", call, path]
    result = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=300)
    assert b"OBJECTS " in result.stdout, result.stderr.decode()
    return json.loads(result.stdout.rpartition(b"OBJECTS ")[2].splitlines()[0])
