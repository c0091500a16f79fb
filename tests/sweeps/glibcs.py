"""Snapshots stay the same on other versions of glibc: conda-forge's, installed by micromamba."""

import subprocess
from pathlib import Path

import tracer
from tests.support.corpus import CACHE
from tests.support.programs import ROOT
from tests.support.samples import ALL_SAMPLES
from tests.support.snapshots import assert_same
from tests.sweeps.sweep import sweep

# conda-forge's 2.39 needs an x86-64-v3 CPU, which the emulator is not.
VERSIONS = ("2.17", "2.28", "2.34")
PROGRAMS = [(ROOT / "tests/snapshot/programs/everything.c", ())] + [
    (sample.path, sample.flags)
    for sample in ALL_SAMPLES
    if "-m64" in sample.bits and not sample.buggy and "-nostdlib" not in sample.flags
]


def sysroot(version):
    prefix = CACHE / f"glibc-{version}"
    if not prefix.exists():
        package = f"sysroot_linux-64={version}"
        create = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package]
        subprocess.run(create, check=True)
    return Path(prefix, "x86_64-conda-linux-gnu", "sysroot")


def check(case):
    source, flags = case
    usual = tracer.run(source, flags=flags)
    for root in map(sysroot, VERSIONS):
        loader = f"-Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,-rpath={root}/lib64"
        against = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/lib64", loader]
        other = tracer.run(source, flags=[*flags, *against], allow_read=[root])
        assert _libc_size(other) != _libc_size(usual), "the host's libc ran"
        assert_same(str(tracer.snapshot(usual)), str(tracer.snapshot(other)))
    return {"programs": 1, "runs on another glibc": len(VERSIONS)}


def _libc_size(trace):
    return next(m.end - m.start for m in trace.program.modules if m.name.startswith("libc"))


if __name__ == "__main__":
    for version in VERSIONS:
        sysroot(version)
    sweep(check, [(path, (level, *flags)) for path, flags in PROGRAMS for level in ("-O0", "-O2")])
