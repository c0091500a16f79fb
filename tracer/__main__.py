"""The `tracer` process: `cli.main`, in an interpreter that is tuned to start and stop quickly."""

import ctypes
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module

# pyarrow imports each of these if it can, and tracer uses none of them through it.
_UNUSED = ("numpy", "pyarrow._azurefs", "pyarrow._gcsfs", "pyarrow._hdfs", "pyarrow._s3fs")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def script() -> None:
    gc.set_threshold(200_000)
    # NumPy's idle threads spin, and Arrow's own allocator holds on to 70 MB more.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # malloc would give each batch's buffers back to the kernel, and fault them in again.
    for parameter in _M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD:
        ctypes.CDLL(None).mallopt(parameter, 32 << 20)
    try:
        if sys.argv[1:2] == ["run"] and any(word.endswith(".parquet") for word in sys.argv):
            _import_bare_pyarrow()
        from tracer.cli.main import main
        from tracer.machine import library
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    library.shares_process = False
    status = main()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    # Every file is closed by now, and freeing the rest would only take time.
    os._exit(status)


def _import_bare_pyarrow() -> None:
    """What it leaves out would be a third of a small run."""
    hidden = [name for name in _UNUSED if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    import_module("pyarrow.parquet")
    for name in hidden:
        del sys.modules[name]


if __name__ == "__main__":
    script()
