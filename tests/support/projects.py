"""Four real projects from Debian's sources, each built and tested by its own build system."""

import fcntl
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.corpus import CACHE
from tests.support.debian_sources import debian_sources
from tests.support.programs import ROOT

PACKAGES = "autoconf", "automake", "libtool", "cmake", "meson", "ninja-build"
USUAL_FLAGS = "-g -O2"
_LEVEL = r"(?<!\S)-O(\w)"

# Of lz4's 17 tests, these leave out four that pass from 64 MB to 12 GB through the compressor.
_LZ4_TESTS = """
    checkFrame datagen decompress-partial.c decompress-partial-usingDict.c freestanding lz4-dict
    lz4-contentSize lz4-frame-concatenation lz4-multiple lz4-multiple-legacy lz4-skippable
    lz4-sparse lz4-testmode
"""


class Project(NamedTuple):
    """Its commands are the shell's. In `test`, {words} is the wrapper, or {first} and {rest}."""

    name: str
    configure: str
    make: str
    test: str
    library: str
    """The shared library that it builds."""
    release: str = ""

    def __str__(self):
        return self.name

    def build(self, directory, flags=USUAL_FLAGS):
        """Copy the sources to a new directory, and build them and their tests there."""
        subprocess.run([ROOT / "scripts/apt-install", *PACKAGES], check=True)
        (sources,) = debian_sources(self.name, release=self.release)
        shutil.copytree(sources, directory, symlinks=True)
        build = Build(self, Path(directory))
        levels = ["0", *re.findall(_LEVEL, flags)]
        apart = {"LEVEL": levels[-1], "OTHER_FLAGS": re.sub(_LEVEL, "", flags)}
        build.run(self.configure, CFLAGS=flags, CXXFLAGS=flags, **apart)
        build.make()
        return build

    def cached(self, flags=USUAL_FLAGS):
        """A build that is made once and shared, so its sources must stay as they are."""
        directory = CACHE / "projects" / f"{self.name}{flags.replace(' ', '').replace('/', '_')}"
        directory.parent.mkdir(parents=True, exist_ok=True)
        with open(f"{directory}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (directory / ".built").exists():
                shutil.rmtree(directory, ignore_errors=True)
                self.build(directory, flags)
                (directory / ".built").touch()
        return Build(self, directory)


class Build(NamedTuple):
    project: Project
    directory: Path

    @property
    def library(self):
        return self.directory / self.project.library

    def make(self):
        self.run(self.project.make)

    def test_command(self, *wrapper):
        words = list(map(str, wrapper))
        forms = {
            "words": shlex.join(words),
            "first": "".join(words[:1]),
            "rest": ";".join(words[1:]),
        }
        return self.project.test.format(**{key: shlex.quote(text) for key, text in forms.items()})

    def test(self, *wrapper, **variables):
        """Run the suite, with the words of `wrapper` before each test. It must pass."""
        return self.run(self.test_command(*wrapper), **variables)

    def run(self, command, **variables):
        result = subprocess.run(
            command,
            shell=True,
            cwd=self.directory,
            env=os.environ | {name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        assert result.returncode == 0, f"{command}\n{result.stdout[-3000:]}"
        return result.stdout


# Its tests name their programs by path, so CMake's launcher passes them over. It has a setting
# of its own for a wrapper, which covers all of them but its example program.
CJSON = Project(
    "cjson",
    configure="cmake -B out -G Ninja -DENABLE_CJSON_UTILS=On -DENABLE_CUSTOM_COMPILER_FLAGS=Off",
    make="ninja -C out -j1",
    test="cmake out -DMEMORYCHECK_COMMAND={first} -DMEMORYCHECK_COMMAND_OPTIONS={rest}"
    " && ctest --test-dir out --output-on-failure",
    library="out/libcjson.so",
)
# Its one test is a shell script, which runs each of its programs and a hundred sample files.
# It fails natively if the library has symbol versions, which `configure` adds for glibc.
JANSSON = Project(
    "jansson",
    configure="autoreconf --install && ./configure ac_cv_have_decl___GLIBC__=no",
    make="make check TESTS=",
    test="make -C test check VERBOSE=1 LOG_COMPILER={words}",
    library="src/.libs/libjansson.so",
)
# Before 1.10, which Debian 13 has, its Meson build declared no tests. One test must
# override the level of optimisation, which it cannot do to CFLAGS.
LZ4 = Project(
    "lz4",
    configure='CFLAGS="$OTHER_FLAGS" meson setup out build/meson -Doptimization=$LEVEL'
    " -Dprograms=true -Dtests=true -Dossfuzz=false",
    make="ninja -C out -j1",
    test="meson test -C out --print-errorlogs --num-processes 1 --timeout-multiplier 0"
    " --wrapper {words} " + " ".join(_LZ4_TESTS.split()),
    library="out/meson/lib/liblz4.so",
    release="trixie",
)
EXPAT = Project(
    "expat",
    configure="cd expat && ./buildconf.sh && ./configure --without-docbook --without-examples",
    make="make -C expat check TESTS=",
    test="make -C expat/tests check VERBOSE=1 LOG_COMPILER={words}",
    library="expat/lib/.libs/libexpat.so",
)
PROJECTS = CJSON, JANSSON, LZ4, EXPAT
