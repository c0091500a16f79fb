"""Tells which function an address belongs to, across all the modules that are loaded."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

from tracer.binary.elf import Image
from tracer.binary.names import demangle
from tracer.binary.symbols import Symbol, Symbols
from tracer.binary.usercode import UserCode
from tracer.linux.memory import BadAddress, Memory
from tracer.record.recording import Function, Module


class Place(IntEnum):
    """Bits that say what kind of code a block starts in. _model.pxd mirrors them."""

    IN_USER_CODE = 1
    AT_FUNCTION = 2
    IN_PLT = 4
    AT_MAKECONTEXT = 8


@dataclass
class _Loaded:
    index: int
    module: Module
    image: Image

    @cached_property
    def symbols(self) -> Symbols:
        return Symbols(self.image)

    @cached_property
    def user_code(self) -> UserCode:
        return UserCode(self.symbols)

    def owns(self, symbol: Symbol | None) -> bool:
        return self.module.user and (symbol is None or self.user_code.owns(symbol))


class Directory:
    """`user` and `not_user` are patterns for the names of functions and of modules."""

    def __init__(self, memory: Memory, user: tuple[str, ...], not_user: tuple[str, ...]) -> None:
        self._memory = memory
        self._rules = [(glob, False) for glob in not_user] + [(glob, True) for glob in user]
        self._loaded: list[_Loaded] = []
        self._is_user: dict[tuple[int, int], bool] = {}

    @property
    def notes(self) -> list[str]:
        return [
            f"{loaded.module.name} is static and stripped, so where its own code ends and its "
            "libraries begin is an estimate; --user and --not-user adjust it."
            for loaded in self._loaded
            if loaded.module.user and loaded.user_code.uncertain
        ]

    def add(self, image: Image, bias: int, user: bool) -> Module:
        start = bias + min(segment.address for segment in image.segments)
        end = bias + max(segment.address + segment.size for segment in image.segments)
        module = Module(image.name, bias, start, end, user, image.data if user else b"")
        self._loaded.append(_Loaded(len(self._loaded), module, image))
        return module

    def has_file(self, address: int) -> bool:
        """Whether the trace will hold the file that `address` was loaded from."""
        loaded = self._holder(address)
        return loaded is not None and loaded.module.user

    def describe(self, address: int) -> tuple[int, int]:
        """The `Place` bits of an address, and the start of the function that holds it."""
        loaded = self._holder(address)
        if loaded is None:
            return 0, 0
        bias = loaded.module.bias
        symbol = loaded.symbols.locate(address - bias)
        if symbol is None and loaded.symbols.in_plt(address - bias):
            return Place.IN_PLT, address
        place = Place.IN_USER_CODE if self._counts_as_user(loaded, symbol) else 0
        if symbol is None:
            return place, loaded.module.start
        if symbol.start + bias == address:
            place |= Place.AT_FUNCTION
            if symbol.name == "makecontext":
                place |= Place.AT_MAKECONTEXT
        return place, symbol.start + bias

    def callee(self, address: int) -> Function:
        """The function that a call to `address` runs."""
        loaded = self._holder(address)
        if loaded is None:
            return Function(f"{address:#x}", address, address, None, False)
        symbols, linked = loaded.symbols, address - loaded.module.bias
        if symbols.in_plt(linked):
            return self._imported(loaded, linked)
        symbol = symbols.locate(linked)
        if symbol is None:
            symbol = Symbol.unnamed(linked, linked)
        label = symbols.label(linked) if symbol.start != linked else None
        if label is None and not loaded.module.user and not symbol.named:
            label = self._name_in_got(address)
        return self._function(loaded, symbol, label or symbol.name)

    def _imported(self, importer: _Loaded, stub: int) -> Function:
        """The function behind a PLT stub, which may not be bound yet: search as ld.so will."""
        name = importer.symbols.plt_target(stub)
        for loaded in self._loaded if name else ():
            if symbol := loaded.symbols.exports(name or ""):
                return self._function(loaded, symbol, symbol.name)
        symbol = (name and importer.symbols.find(name)) or Symbol.unnamed(stub, stub)
        return self._function(importer, symbol, name or symbol.name)

    def _name_in_got(self, address: int) -> str | None:
        """A stripped library does not name what its ifuncs choose, but its importers do."""
        for loaded in self._loaded:
            for slot, name in loaded.symbols.import_slots() if loaded.module.user else ():
                try:
                    if self._memory.read_word(slot + loaded.module.bias) == address:
                        return name
                except BadAddress:
                    break
        return None

    def _function(self, loaded: _Loaded, symbol: Symbol, name: str) -> Function:
        bias, user = loaded.module.bias, self._counts_as_user(loaded, symbol)
        return Function(demangle(name), symbol.start + bias, symbol.end + bias, loaded.index, user)

    def _counts_as_user(self, loaded: _Loaded, symbol: Symbol | None) -> bool:
        if not self._rules and not loaded.module.user:
            return False
        key = loaded.index, symbol.start if symbol else -1
        if key not in self._is_user:
            self._is_user[key] = self._by_rule(loaded, symbol, default=loaded.owns(symbol))
        return self._is_user[key]

    def _by_rule(self, loaded: _Loaded, symbol: Symbol | None, default: bool) -> bool:
        from fnmatch import fnmatchcase

        for name in (demangle(symbol.name) if symbol else "", loaded.module.name):
            for glob, verdict in self._rules:
                if fnmatchcase(name, glob):
                    return verdict
        return default

    def _holder(self, address: int) -> _Loaded | None:
        # A library may take the place of one that was unloaded.
        for loaded in reversed(self._loaded):
            if loaded.module.start <= address < loaded.module.end:
                return loaded
        return None
