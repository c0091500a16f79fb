"""A slice of the suite passes with each dependency at the lower bound that pyproject.toml gives.

They are installed in a directory that comes first on the path, so nothing is compiled anew. The
lowest build requirements must still translate every compiled module to C.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import distributions

from tests.support.corpus import CACHE
from tests.support.programs import ROOT

# Each library's heaviest users, and every command.
SLICE = (
    "tests/binary/test_elf.py",
    "tests/binary/test_symbols.py",
    "tests/cpu/test_instructions.py",
    "tests/export/test_profiles.py",
    "tests/frames/test_values.py",
    "tests/page/test_packing.py",
    "tests/shipping/test_commands.py",
    "tests/shipping/test_completion.py",
    "tests/trace/test_stored.py",
    "tests/usage/test_peak.py",
)
_TRANSLATE = """
import runpy, sys
from Cython.Build import cythonize
modules = runpy.run_path("setup.py")["extensions"]
cythonize(modules, build_dir=sys.argv[1], compiler_directives={"language_level": 3}, quiet=True)
print(len(modules), "modules translated")
"""


def lowest_pins():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    pins = set()
    for requirement in settings["project"]["dependencies"] + settings["build-system"]["requires"]:
        match = re.match(r"([\w-]+)[>=]=([\d.]+)[^;]*(;.*)?", requirement)
        assert match, f"{requirement} has no lower bound"
        pins.add(f"{match[1]}=={match[2]}{match[3] or ''}")
    return sorted(pins)


def install(pins):
    directory = CACHE / f"lowest-{sys.implementation.cache_tag}"
    stamp = directory / "pins.txt"
    if not stamp.exists() or stamp.read_text().splitlines() != pins:
        shutil.rmtree(directory, ignore_errors=True)
        options = "--quiet", "--no-compile", "--target", directory
        subprocess.run([sys.executable, "-m", "pip", "install", *options, *pins], check=True)
        stamp.write_text("\n".join(pins))
    return directory


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("tests", nargs="*", default=SLICE, help="run these instead of the slice")
    options = parser.parse_args()
    directory = install(lowest_pins())
    print(*sorted(f"{d.name} {d.version}" for d in distributions(path=[str(directory)])), sep=", ")

    def python(*arguments):
        env = os.environ | {"PYTHONPATH": str(directory)}
        return subprocess.run([sys.executable, *arguments], cwd=ROOT, env=env).returncode

    assert not python(
        "-c", f"import pyarrow; assert pyarrow.__file__.startswith({str(directory)!r})"
    )
    # pytest fails if a file is missing or no test runs.
    failed = python("-m", "pytest", "--quiet", f"--numprocesses={options.jobs}", *options.tests)
    with tempfile.TemporaryDirectory() as output:
        sys.exit(python("-c", _TRANSLATE, output) or failed)


if __name__ == "__main__":
    main()
