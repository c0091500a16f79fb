"""Damages a program, and gives it to a command in a process with capped time and memory."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import traceback
from contextlib import redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path

from tests.support.programs import ROOT, compile_files
from tracer.binary.elf import ElfFile, Image
from tracer.cli.main import main

_BUILDS = (
    "-m64 -O0 -nostdlib -static -e main",
    "-m32 -O0 -nostdlib -static -e main",
    "-m64 -O2 -nostdlib -static -e main -gdwarf-4",
    "-m32 -O2 -nostdlib -static -e main",
    "-m64 -O1",
    "-m32 -O1 -no-pie",
)
_COMMANDS = ("run", "frames", "check", "bound")
_HOSTED = "gcc -g -O1 rich.c -o program"
_BARE = "-g -Os rich.c -o program -nostdlib -e main -lgcc -Wl,--unresolved-symbols=ignore-all"
# Each script leaves `program`, and the files of debug information that it names.
FORMS = {
    "Cortex-M0": f"arm-none-eabi-gcc -mcpu=cortex-m0 {_BARE}",
    "Cortex-M4": f"arm-none-eabi-gcc -mcpu=cortex-m4 {_BARE}",
    "RV32": f"riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32 {_BARE} -msave-restore",
    "DWARF 2": f"{_HOSTED} -gdwarf-2 -gstrict-dwarf",
    "DWARF 64": f"{_HOSTED} -gdwarf64",
    "type units": f"{_HOSTED} -fdebug-types-section",
    "type units of DWARF 4": f"{_HOSTED} -gdwarf-4 -fdebug-types-section",
    "clang": "clang -w -g -O1 rich.c -o program",
    "zlib": f"{_HOSTED} -gz",
    "zstd": f"{_HOSTED} && objcopy --compress-debug-sections=zstd program",
    "dwo": f"{_HOSTED} -gsplit-dwarf",
    "dwp": f"{_HOSTED} -gdwarf-4 -gsplit-dwarf && dwp -e program && rm *.dwo",
    "dwz": f"{_HOSTED} && cp program twin && dwz -m shared program twin && rm twin",
    "debuglink": f"{_HOSTED} && objcopy --only-keep-debug program program.debug"
    " && objcopy --strip-debug --add-gnu-debuglink=program.debug program",
}
_EXTREMES = (0, 1, 0x7F, 0x80, 0xFF, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1)
_SECONDS = 20
_RESIDENT_KIB = 500 << 10
_ADDRESS_SPACE = 1 << 38
"""The guest's arena takes far more address space than memory."""


def check_mutant(seed):
    """The command gives a result or a refusal. Even seeds damage the ELF file, odd ones DWARF."""
    chance = random.Random(seed)
    command, image = chance.choice(_COMMANDS), _original(chance.choice(_BUILDS))
    data = _mutated(image, chance, dwarf=seed % 2)
    return survive(_words(command), {"program": data})


def check_form_mutant(seed):
    """The same for firmware and for each form of debug information, in any of their files."""
    chance, form = random.Random(seed), list(FORMS)[seed % len(FORMS)]
    files, commands = _form(form)
    victim, command = chance.choice(sorted(files)), chance.choice(commands)
    whole = (Image if victim == "program" else ElfFile)(files[victim], victim)
    damaged = _mutated(whole, chance, dwarf=victim != "program" or chance.random() < 0.6)
    return survive(_words(command), files | {victim: damaged})


def _words(command):
    return [command, "./program", "--markdown" if command == "bound" else "--max-steps=300000"]


def survive(words, files):
    """Run a command in a directory that holds these files."""
    with tempfile.TemporaryDirectory() as directory:
        command, log = words[0], Path(directory, "stderr")
        for name, data in files.items():
            Path(directory, name).write_bytes(data)
        if not (child := os.fork()):
            os.chdir(directory)
            _run_capped(words, log)
        _, ending, usage = os.wait4(child, 0)
        said = log.read_text(errors="replace")
    status = os.waitstatus_to_exitcode(ending)
    assert status >= 0, f"`{command}` died of signal {-status}\n{said[-1500:]}"
    assert "Traceback" not in said and "out of memory" not in said, f"`{command}`: {said[-1500:]}"
    assert usage.ru_maxrss < _RESIDENT_KIB + _own_kib(), f"`{command}` took {usage.ru_maxrss} KiB"
    refused = status in (2, 124, 125) and "tracer" in said
    assert refused or command == "run" or status in (0, 1), f"`{command}` gave {status} in silence"
    return {"refusals" if refused else "results": 1}


@cache
def _original(flags):
    """Each command also runs once on the whole file, which loads its modules before any fork."""
    with tempfile.TemporaryDirectory() as directory, redirect_stdout(StringIO()):
        same_anywhere = f"-ffile-prefix-map={ROOT}=.", f"-fdebug-prefix-map={Path.cwd()}=."
        source = ROOT / "tests/shipping/rich.c"
        path = compile_files(Path(directory, "whole"), [source], *flags.split(), *same_anywhere)
        assert [main([command, str(path)]) for command in _COMMANDS] == [0] * len(_COMMANDS)
        return Image(path.read_bytes(), path.name)


@cache
def _form(name):
    """Its files, and the commands that take it."""
    commands = ("frames", "bound") if "-nostdlib" in FORMS[name] else _COMMANDS
    with tempfile.TemporaryDirectory() as directory, redirect_stdout(StringIO()):
        shutil.copy(ROOT / "tests/shipping/rich.c", directory)
        script = FORMS[name].replace(" -g ", ' -g "-ffile-prefix-map=$PWD=." ')
        subprocess.run(script, shell=True, cwd=directory, check=True)
        assert not any(main([command, f"{directory}/program"]) for command in commands)
        made = (path for path in Path(directory).iterdir() if path.suffix != ".c")
        return {path.name: path.read_bytes() for path in made}, commands


def _mutated(image, chance, dwarf):
    data = bytearray(image.data)
    sections = [s for s in image.sections if s.name.startswith((".debug", ".eh_frame")) == dwarf]
    regions = [range(s.offset, s.offset + s.size) for s in sections if image.contents(s)]
    if not dwarf:
        headers = image.program_headers
        section_headers = range(max(s.offset + s.size for s in image.sections), len(data))
        regions += [range(64 + headers.entry_size * headers.entries), section_headers] * 4
    region = chance.choice(regions)
    for _ in range(chance.choice((1, 1, 2, 4, 16))):
        size = chance.choice((1, 1, 2, 4, 8))
        at = chance.choice(region) & -chance.choice((1, size))
        old = int.from_bytes(data[at : at + size], "little")
        flipped, near = old ^ 1 << chance.randrange(8 * size), old + chance.randint(-8, 8)
        value = chance.choice((flipped, near, chance.getrandbits(64), chance.choice(_EXTREMES)))
        data[at : at + size] = (value % (1 << 8 * size)).to_bytes(size, "little")
    return data[: chance.randrange(len(data))] if chance.random() < 0.02 else data


def _run_capped(argv, log):
    status = 1
    try:
        resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS, _SECONDS))
        # Earlier tests may have left arenas that the collector has not reached.
        inherited = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (inherited + _ADDRESS_SPACE,) * 2)
        signal.alarm(30 * _SECONDS)  # For a hang that takes no CPU time.
        os.environ["TRACER_TRACEBACK"] = "1"
        sys.stdout = log.with_name("stdout").open("w")
        sys.stderr = log.open("w", buffering=1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(sys.stderr.fileno(), 2)
        status = main(argv)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def _own_kib():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
