"""Compiles the hot modules: each `_name.py` whose first line is a Cython directive."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# A wheel has capstone's headers within it, conda has them in its prefix, and gcc finds Debian's.
CAPSTONE_HEADERS = (
    Path(find_spec("capstone").origin).with_name("include"),
    Path(sys.prefix, "include"),
)
FLAGS = ["-O2", "-g0", "-DCYTHON_INLINE=inline __attribute__((always_inline))"]
HOOK_FLAGS = [
    # A vector load of two guest registers would stall on the stores that just wrote them.
    "-fno-tree-vectorize",
    # Only what is marked is inlined, so that rare work stays out of the hot paths.
    "-fno-inline",
]
JOBS = len(os.sched_getaffinity(0))

extensions = [
    Extension(
        ".".join(path.with_suffix("").parts),
        [str(path)],
        include_dirs=list(map(str, CAPSTONE_HEADERS)),
        extra_compile_args=FLAGS + HOOK_FLAGS * (path.parent.name == "record"),
    )
    for path in sorted(Path("tracer").rglob("_*.py"))
    if path.read_bytes().startswith(b"# cython:")
]

# Cython's workers import this file again.
if __name__ == "__main__":
    setup(
        ext_modules=cythonize(
            extensions,
            build_dir="build/cython",
            compiler_directives={"language_level": 3},
            nthreads=JOBS,
        ),
        options={"build_ext": {"parallel": JOBS}},
    )
