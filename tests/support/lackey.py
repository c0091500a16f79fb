"""Compares the stack stores of user code with those that Valgrind's Lackey sees."""

import re
import subprocess
import tempfile
from itertools import zip_longest
from pathlib import Path

LACKEY = ("valgrind", "--tool=lackey", "--trace-mem=yes", "--basic-counts=no")

_PIE_BIAS = 0x108000
"""Where Valgrind loads a position-independent program."""
_STACK = 8 << 20
# An instruction, and the accesses that follow it if one of them is a store or a modify.
_STORES = re.compile(r"^I  (\w+),\d+\n(?: L .*\n)*((?: [SM] .*\n)(?: [LSM] .*\n)*)", re.M)
_STORE = re.compile(r"[SM] (\w+),(\d+)")
# Valgrind carries out `bt reg,reg` and its kin through a stack slot of its own, and reports an
# `fxsave` as one block, with the reserved bytes that it leaves alone.
_INEXACT = re.compile(
    rb"\x66?[\x40-\x4f]?\x0f([\xa3\xab\xb3\xbb][\xc0-\xff]|\xae[\x00-\x07\x40-\x47\x80-\x87])"
)


def compare_stores(run):
    """Check instruction, address and size of every store on the main stack. Returns how many."""
    ours = comparable(
        run,
        (
            (event.pc - run.bias, event.addr, event.size)
            for event in run.events
            if event.kind == "write" and event.by == "cpu"
        ),
    )
    lackey = comparable(run, _lackey_stores(run))
    for number, (our, their) in enumerate(zip_longest(ours, lackey)):
        assert our == their, f"store {number} (pc, offset, size) is {our} but Lackey has {their}"
    return len(ours)


def _lackey_stores(run):
    with tempfile.TemporaryDirectory() as directory:
        log = Path(directory, "lackey.log")
        command = [*LACKEY, f"--log-file={log}", run.path]
        subprocess.run(command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True)
        stores = logged_stores(run, log)
    # A process's first store is a push.
    return [store for store in stores if abs(store[1] - stores[0][1]) < _STACK]


def logged_stores(code, log):
    """The link-time PC, the address and the size of each."""
    bias = _PIE_BIAS if code.image.relocatable else 0
    return [
        (int(pc, 16) - bias, int(address, 16), int(size))
        for pc, accesses in _STORES.findall(log.read_text())
        for address, size in _STORE.findall(accesses)
    ]


def comparable(run, stores):
    """User code's stores, addressed from the first. The pieces of one wide store are joined."""
    joined = []
    for pc, address, size in stores:
        if not run.is_user_code(pc) or _INEXACT.match(run.image.read(pc, 5)):
            continue
        if joined and joined[-1][0] == pc and joined[-1][1] + joined[-1][2] == address:
            joined[-1][2] += size
        else:
            joined.append([pc, address, size])
    return [(hex(pc), address - joined[0][1], size) for pc, address, size in joined]
