"""Runs inside gdb: what `info scope` says of each variable within some ranges of code."""

import json
import re

import gdb

_NOT_AUTOMATIC = (
    "in static storage",
    "static storage",
    "a label",
    "a typedef",
    "a function",
    "unresolved",
)


def print_scopes(ranges):
    """One JSON line: for each range, the records of its variables."""
    print("SCOPES", json.dumps([_function(*span) for span in ranges]))


def _function(start, end):
    code = gdb.execute(f"disassemble {start},{end}", to_string=True)
    has_frame_pointer = re.search(r"push +%[er]bp\n(.*\n){0,4}?.*mov +%[er]sp,%[er]bp", code)
    return [each | {"fp": bool(has_frame_pointer)} for each in _variables(start, end)]


def _variables(start, end):
    seen = set()
    for pc in range(start, end):
        block, chain = gdb.block_for_pc(pc), []
        while block and not block.is_static and not block.is_global:
            chain.append(block)
            block = block.superblock
        key = tuple((block.start, block.end, str(block.function)) for block in chain)
        if chain and key not in seen:
            seen.add(key)
            yield from _described(pc, chain)


def _described(pc, chain):
    """`info scope` lists the blocks around an address, up to the nearest function."""
    depth = next(number for number, block in enumerate(chain) if block.function)
    function = chain[depth].function
    symbols = [symbol for block in chain[: depth + 1] for symbol in block if symbol.name]
    try:
        listing = gdb.execute(f"info scope *{pc}", to_string=True)
        texts = re.split(r"^Symbol .*? is ", listing, flags=re.M)[1:]
    except gdb.error:
        # `info scope` gives up at some expressions that it cannot print.
        texts = ["unreadable"] * len(symbols)
    for symbol, text in zip(symbols, texts, strict=True):
        automatic = symbol.is_variable or symbol.is_argument or symbol.is_constant
        is_enumerator = symbol.is_constant and symbol.type.code == gdb.TYPE_CODE_ENUM
        if is_enumerator and symbol.name in (field.name for field in symbol.type.fields()):
            continue
        # A label that was optimised out, or the compiler's own `__func__`.
        if str(symbol.type) == "__CORE_ADDR" or not symbol.line:
            continue
        if automatic and not text.startswith(_NOT_AUTOMATIC):
            yield {
                "function": function.name,
                "inlined": any(b.function for b in chain[depth + 1 :]),
                "name": symbol.name,
                "line": symbol.line,
                "text": text,
            }
