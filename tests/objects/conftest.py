from functools import cache
from pathlib import Path

import pytest

import tracer

PROGRAMS = Path(__file__).with_name("programs")


@pytest.fixture(scope="session")
def traced():
    return cache(lambda name, flags="": tracer.run(PROGRAMS / name, flags=flags, detail="steps"))
