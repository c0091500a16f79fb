"""Names for the functions of a stripped glibc that most backtraces pass through.

They are recognised by their calls, so a trace does not depend on which debug packages a host has.
"""

from functools import cached_property

from tracer.binary.startup import branch_targets, pc_thunk_name
from tracer.binary.symbols import Symbol, Symbols

# An exported wrapper, and the first nameless function that it hands its work to.
_WORKERS = {
    "exit": "__run_exit_handlers",
    "printf": "__vfprintf_internal",
    "snprintf": "__vsnprintf_internal",
    "__isoc99_scanf": "__vfscanf_internal",
    "pthread_kill": "__pthread_kill_implementation",
    "__fortify_fail": "__libc_message",
    "__assert_fail": "__assert_fail_base",
}
# The exported functions that mark a nameless one as their caller. The first match holds.
_CALLERS = {
    "start_thread": ("_setjmp", "__ctype_init"),
    "__libc_start_call_main": ("_setjmp", "exit"),
    "__start_context": ("setcontext", "exit"),
}
_LARGEST_CALLER = 2048
_LOADER_START_SIZE = 72


class Landmarks:
    """Names link-time addresses of one image."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._image = symbols.image

    def name(self, function: Symbol) -> str | None:
        if function.start in self._known:
            return self._known[function.start]
        if not self._marks or function.end - function.start > _LARGEST_CALLER:
            return None
        callees = set(branch_targets(self._image, function.start, function.end))
        return next((name for name, marks in self._marks.items() if marks <= callees), None)

    def knows(self, function: Symbol) -> bool:
        """Whether it has a name that takes no search."""
        return function.start in self._known

    def note_resolver(self, function: Symbol) -> None:
        """This is the function that PLT stubs jump to for lazy binding."""
        self._known[function.start] = "_dl_runtime_resolve"
        self._known.update(self._name_callees(function.start, function.end, "_dl_fixup"))

    @cached_property
    def is_loader(self) -> bool:
        return self._symbols.exports("_rtld_global") is not None

    @cached_property
    def _known(self) -> dict[int, str]:
        entry = self._image.entry
        if self.is_loader:
            return self._name_callees(entry, entry + _LOADER_START_SIZE, "_dl_start", "_dl_init")
        known: dict[int, str] = {}
        for wrapper, worker in _WORKERS.items() if self._is_libc else ():
            if symbol := self._symbols.exports(wrapper):
                known |= self._name_callees(symbol.start, symbol.end, worker)
        return known

    @cached_property
    def _marks(self) -> dict[str, set[int | None]]:
        exports = self._symbols.exports
        return {
            name: {symbol.start if symbol else None for symbol in map(exports, callees)}
            for name, callees in (_CALLERS.items() if self._is_libc else ())
        }

    @cached_property
    def _is_libc(self) -> bool:
        return self._symbols.exports("gnu_get_libc_version") is not None

    def _name_callees(self, start: int, end: int, *names: str) -> dict[int, str]:
        nameless = (
            target
            for target in branch_targets(self._image, start, end)
            if target in self._symbols.unwind_records
            and not self._symbols.label(target)
            and not pc_thunk_name(self._image, target)
        )
        return dict(zip(nameless, names, strict=False))
