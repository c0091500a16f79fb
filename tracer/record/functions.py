"""Tells which function an address belongs to, across all the modules that are loaded."""

from copy import copy
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, lru_cache
from mmap import PROT_WRITE

from tracer.binary.elf import Image
from tracer.binary.landmarks import Landmarks
from tracer.binary.names import demangle, plain_name
from tracer.binary.runtimes import require_plain_stack
from tracer.binary.startup import pc_thunk_name
from tracer.binary.symbols import Symbol, Symbols
from tracer.binary.usercode import UserCode, UserRules
from tracer.machine.memory import BadAddress, Memory
from tracer.notices import Notice, Topic
from tracer.record import trampolines
from tracer.record.recording import Function, Module


class Place(IntEnum):
    """Bits that say what kind of code a block starts in. _model.pxd mirrors them."""

    IN_USER_CODE = 1
    AT_FUNCTION = 2
    IN_PLT = 4
    """Or in a trampoline: a stub, which is no frame of its own."""
    AT_MAKECONTEXT = 8
    IN_RETPOLINE = 32
    """A jump to such a thunk stands for a `ret` or a `jmp`, and is no tail call."""
    NAMELESS = 64
    """A library's function that jumps here goes on in its own frame, under its own name."""
    AT_WATCHED_CALL = 128
    """At an allocator, or a function that a probe wants: the host hears of the call and its end."""


_NOWHERE = range(0), (0, 0)


@dataclass
class _Loaded:
    index: int
    module: Module
    symbols: Symbols

    @cached_property
    def user_code(self) -> UserCode:
        return UserCode(self.symbols)

    @cached_property
    def landmarks(self) -> Landmarks:
        return Landmarks(self.symbols)

    def owns(self, symbol: Symbol) -> bool:
        return self.module.user and self.user_code.owns(symbol)


class Directory:
    """`user` and `not_user` are patterns for the names of functions and of modules."""

    def __init__(self, memory: Memory, user: tuple[str, ...], not_user: tuple[str, ...]) -> None:
        self._memory = memory
        self._rules = UserRules(user, not_user)
        self._loaded: list[_Loaded] = []
        self._at_start: list[_Loaded] = []
        """Those that the program started with. What `dlopen` adds sees them first, then itself."""
        self._last = _NOWHERE
        """The rest of the function that was described last: most blocks lie there."""
        self._is_user: dict[tuple[int, int], bool] = {}

    def copy_for(self, memory: Memory) -> "Directory":
        """That of a forked child, which may go on to load other libraries than its parent."""
        twin = copy(self)
        twin._memory, twin._loaded = memory, self._loaded.copy()
        return twin

    @property
    def notices(self) -> list[Notice]:
        return [
            Notice(
                Topic.REMARK,
                loaded.module.name,
                f"{loaded.module.name} is static and stripped, so where its own code ends and its "
                "libraries begin is an estimate",
                "--user and --not-user adjust it",
            )
            for loaded in self._loaded
            if loaded.module.user and loaded.user_code.uncertain
        ]

    def add(self, image: Image, bias: int, user: bool, modules: list[Module]) -> None:
        """`modules` gains it, unless another process has loaded the same at the same place."""
        require_plain_stack(image, search_code=user)
        module = Module.of(image, bias, user)
        symbols = Symbols(image) if user else _system_symbols(image)
        own = {loaded.index for loaded in self._loaded}
        known = (n for n, other in enumerate(modules) if n not in own and other == module)
        if (index := next(known, len(modules))) == len(modules):
            modules.append(module)
        self._loaded.append(_Loaded(index, modules[index], symbols))
        self._last = _NOWHERE

    def name_at(self, address: int) -> str:
        """That of the function which starts at an address, as its library spells it."""
        loaded = self._holder(address)
        return (loaded and loaded.symbols.label(address - loaded.module.bias)) or ""

    def user_files(self) -> list[tuple[Module, Symbols]]:
        return [(loaded.module, loaded.symbols) for loaded in self._loaded if loaded.module.user]

    def has_file(self, address: int) -> bool:
        """Whether the trace will hold the file that `address` was loaded from."""
        loaded = self._holder(address)
        return loaded is not None and loaded.module.user

    def describe(self, address: int) -> tuple[int, int]:
        """The `Place` bits of an address, and the start of the function that holds it."""
        inside, description = self._last
        if address in inside:
            return description
        if self._behind_trampoline(address):
            return Place.IN_PLT, address
        loaded = self._holder(address)
        if loaded is None:
            return 0, 0
        bias = loaded.module.bias
        symbol = loaded.symbols.locate(address - bias)
        if symbol is None and loaded.symbols.in_plt(address - bias):
            return Place.IN_PLT, address
        code = symbol or Symbol.unnamed(address - bias, address - bias)
        place = Place.IN_USER_CODE if self._counts_as_user(loaded, code) else 0
        if symbol is None:
            return place, loaded.module.start
        if symbol.name.startswith(("__x86_indirect_thunk", "__x86_return_thunk")):
            return Place.IN_RETPOLINE, symbol.start + bias
        if symbol.start + bias <= address < symbol.end + bias:
            end = loaded.symbols.next_start(address - bias, symbol.end)
            self._last = range(address + 1, end + bias), (place, symbol.start + bias)
        if symbol.start + bias == address:
            place |= Place.AT_FUNCTION
            if symbol.name == "makecontext":
                place |= Place.AT_MAKECONTEXT
            if not (symbol.named or place & Place.IN_USER_CODE or loaded.landmarks.knows(symbol)):
                place |= Place.NAMELESS
        return place, symbol.start + bias

    def callee(self, address: int) -> Function:
        """The function that a call to `address` runs."""
        address = self._behind_trampoline(address) or address
        loaded = self._holder(address)
        if loaded is None:
            return Function(f"{address:#x}", address, address, None, False)
        if loaded.index == 0 and not self._at_start:
            self._at_start = self._loaded.copy()
        linked = address - loaded.module.bias
        if loaded.symbols.in_plt(linked):
            return self._imported(loaded, linked)
        return self._defined(loaded, linked)

    def _defined(self, loaded: _Loaded, linked: int) -> Function:
        symbol = loaded.symbols.locate(linked) or Symbol.unnamed(linked, linked)
        if symbol.start == linked and symbol.named:
            # What runs under an ifunc's name is the function that it chooses.
            name = symbol.name + ".resolver" * symbol.indirect
            if loaded.symbols.image.static and not self._counts_as_user(loaded, symbol):
                name = self._name_in_got(loaded, linked + loaded.module.bias) or name
            return self._function(loaded, symbol, name)
        if label := loaded.symbols.label(linked):
            return self._function(loaded, symbol, label)
        if thunk := pc_thunk_name(loaded.symbols.image, linked):
            return self._function(loaded, Symbol(thunk, linked, linked + 4), thunk)
        recognised = None if loaded.module.user else self._recognise(loaded, symbol)
        return self._function(loaded, symbol, recognised or symbol.name)

    def _imported(self, importer: _Loaded, stub: int) -> Function:
        """The function behind a PLT stub, which may not be bound yet: search as ld.so will."""
        bound = self._slot_value(importer, importer.symbols.plt_slot(stub))
        name, holder = importer.symbols.plt_target(stub), self._holder(bound)
        if holder and not holder.symbols.in_plt(bound - holder.module.bias):
            function = self._defined(holder, bound - holder.module.bias)
            if function.user or not name:
                return function
        scope = [*(self._at_start or self._loaded), importer, *reversed(self._loaded)]
        for loaded in scope if name else ():
            if symbol := loaded.symbols.exports(name or ""):
                return self._function(loaded, symbol, symbol.name)
        symbol = (name and importer.symbols.find(name)) or Symbol.unnamed(stub, stub)
        return self._function(importer, symbol, name or symbol.name)

    def _recognise(self, library: _Loaded, symbol: Symbol) -> str | None:
        """A stripped library does not name what its ifuncs choose, but its importers do."""
        address = symbol.start + library.module.bias
        for loaded in self._loaded:
            if library.landmarks.is_loader:
                if self._slot_value(loaded, loaded.symbols.resolver_slot) == address:
                    library.landmarks.note_resolver(symbol)
            elif loaded.module.user and (name := self._name_in_got(loaded, address)):
                return name
        return library.landmarks.name(symbol)

    def _name_in_got(self, importer: _Loaded, address: int) -> str | None:
        slots = importer.symbols.import_slots()
        return next((name for at, name in slots if self._slot_value(importer, at) == address), None)

    def _slot_value(self, loaded: _Loaded, slot: int | None) -> int:
        """0 if there is no such slot, or its module has been unloaded."""
        try:
            return self._memory.read_word(slot + loaded.module.bias) if slot else 0
        except BadAddress:
            return 0

    def _behind_trampoline(self, address: int) -> int | None:
        if not self._memory.allows(address, 1, PROT_WRITE):
            return None
        code = self._memory.peek(address, trampolines.SIZE)
        return trampolines.trampoline_target(code, address, self._memory.arch.word)

    def _function(self, loaded: _Loaded, symbol: Symbol, name: str) -> Function:
        bias, user = loaded.module.bias, self._counts_as_user(loaded, symbol)
        name, extent = demangle(name), (symbol.start + bias, symbol.end + bias)
        return Function(name if user else plain_name(name), *extent, loaded.index, user, 0, name)

    def _counts_as_user(self, loaded: _Loaded, symbol: Symbol) -> bool:
        if not self._rules.user and not loaded.module.user:
            return False
        key = loaded.index, symbol.start
        if key not in self._is_user:
            names = demangle(symbol.name), loaded.module.name
            self._is_user[key] = self._rules.verdict(*names, default=loaded.owns(symbol))
        return self._is_user[key]

    def _holder(self, address: int) -> _Loaded | None:
        # A library may take the place of one that was unloaded.
        for loaded in reversed(self._loaded):
            if loaded.module.start <= address < loaded.module.end:
                return loaded
        return None


@lru_cache(maxsize=16)
def _system_symbols(image: Image) -> Symbols:
    """Every run in a process loads the same few libraries."""
    return Symbols(image)
