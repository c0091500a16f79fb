"""Runs one check over many cases, and prints each failure and the totals."""

import argparse
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.support.totals import skipped, tested_something


def sweep(check, cases, count=None):
    """`count` is the size of the seeded slice that runs by default; None means every case."""
    parser = argparse.ArgumentParser()
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--count", type=int, default=count, help="run a seeded slice")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("names", nargs="*", help="run only the cases whose names contain these")
    options = parser.parse_args()
    if options.names:
        cases = [case for case in cases if any(name in str(case) for name in options.names)]
    elif options.count:
        cases = random.Random(options.seed).sample(cases, min(options.count, len(cases)))
    totals, tested = Counter(), 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for done, counts in enumerate(pool.map(partial(_attempt, check), cases), 1):
            totals.update(counts)
            tested += tested_something(counts)
            if done % 100 == 0:
                print(f"{done:,} of {len(cases):,}", end="\r", file=sys.stderr)
    for name, number in ({"failures": 0} | totals).items():
        print(f"{number:12,} {name}")
    if not tested:
        sys.exit(f"FAILED: none of the {len(cases):,} cases tested anything")
    sys.exit(1 if totals["failures"] else 0)


def on_build(check, case):
    """Check a corpus case, if it passes natively."""
    program = case.build()
    return check(program) if program else skipped("do not pass natively")


def _attempt(check, case):
    try:
        return check(case)
    except Exception as error:
        print(f"FAILED {case}: {type(error).__name__}: {error}", flush=True)
        return {"failures": 1}
