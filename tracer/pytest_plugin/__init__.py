"""The pytest plugin: see docs/pytest.md. It imports the rest of tracer only when a test asks."""

from collections.abc import Sequence
from itertools import product
from typing import TYPE_CHECKING

import pytest

from tracer.pytest_plugin.ledger import Ledger

if TYPE_CHECKING:
    from tracer.pytest_plugin.fixture import Stack

_LEDGER = pytest.StashKey[Ledger]()
_DEFAULT_BUILDS = ("-m32", "-m64"), ("-O0", "-O1", "-O2")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("tracer", "stack snapshots").addoption(
        "--stack-update",
        action="store_true",
        help="write the stack snapshots that differ or are missing, and delete unused ones",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "stack_builds(*choices): run the test once for each combination of compiler flags, as in "
        "stack_builds(['-m32', '-m64'], ['-O0', '-O2'])",
    )
    config.stash[_LEDGER] = Ledger(config)
    config.pluginmanager.register(config.stash[_LEDGER])


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("stack_builds")
    if marker and "stack_flags" in metafunc.fixturenames:
        choices: Sequence[Sequence[str]] = marker.args or _DEFAULT_BUILDS
        listed = ([choice] if isinstance(choice, str) else choice for choice in choices)
        builds = [" ".join(flags).strip() for flags in product(*listed)]
        ids = [build.replace(" ", "").lstrip("-") or "default" for build in builds]
        metafunc.parametrize("stack_flags", builds, ids=ids)


@pytest.fixture
def stack_flags() -> str:
    """Flags for each program that `stack` builds. The `stack_builds` mark varies them."""
    return ""


@pytest.fixture
def stack(request: pytest.FixtureRequest, stack_flags: str) -> "Stack":
    """Builds and traces a C program: `stack("parse.c", args=["x"]).assert_snapshot()`."""
    from tracer.pytest_plugin.fixture import Stack

    return Stack(request.node, stack_flags, request.config.stash[_LEDGER])
