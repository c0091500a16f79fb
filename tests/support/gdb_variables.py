"""Runs inside gdb: the place and value of every variable, where a native run first reaches a pc."""

import json
import re

import gdb

_MOST_LEAVES = 40
_AGGREGATES = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)


def print_variables(entry, stops):
    """`stops` are link-time (pc, function's start, function's end). Prints one JSON line."""
    gdb.execute("starti")
    auxv = gdb.execute("info auxv", to_string=True)
    bias = int(re.search(r"AT_ENTRY.* (0x\w+)", auxv)[1], 16) - entry
    found = {}
    for pc, start, end in stops:
        _Stop(found, pc, range(start + bias, end + bias), bias)
    gdb.execute("continue")
    print("VARIABLES", json.dumps(found))


class _Stop(gdb.Breakpoint):
    def __init__(self, found, pc, code, bias):
        super().__init__(f"*{pc + bias}", internal=True)
        self.found, self.pc, self.code, self.bias = found, pc, code, bias

    def stop(self):
        if self.pc not in self.found:
            frame = gdb.newest_frame()
            cfa = int(re.search(r"frame at (\w+)", gdb.execute("info frame", to_string=True))[1], 0)
            variables = (_variable(symbol, frame, cfa) for symbol in _symbols(self.code))
            self.found[self.pc] = {"cfa": cfa, "variables": list(filter(None, variables))}
            gdb.post_event(self.delete)
            self.enabled = False
        return False


def _symbols(code):
    """Those of every block of a function, since at -O0 each has its place throughout."""
    seen = set()
    for pc in code:
        block = gdb.block_for_pc(pc)
        while block and not block.is_static and (block.start, block.end, _depth(block)) not in seen:
            seen.add((block.start, block.end, _depth(block)))
            yield from (s for s in block if (s.is_variable or s.is_argument) and s.needs_frame)
            if block.function and block.start == code.start:
                break
            block = block.superblock


def _depth(block):
    return 1 + _depth(block.superblock) if block else 0


def _variable(symbol, frame, cfa):
    if symbol.type.dynamic:
        return None
    try:
        value = symbol.value(frame)
        if value.address is None or not value.type.sizeof:
            return None
        leaves = []
        for leaf in _leaves(symbol.name, value, cfa):
            if len(leaves) == _MOST_LEAVES:
                break
            leaves.append(leaf)
    except gdb.error:
        return None
    offset, size = int(value.address) - cfa, value.type.sizeof
    return {"name": symbol.name, "offset": offset, "size": size, "leaves": leaves}


def _leaves(path, value, cfa, in_union=False):
    """Each scalar in a value. A union gives its first member."""
    type = value.type.strip_typedefs()
    if type.code == gdb.TYPE_CODE_ARRAY:
        for index in range(type.sizeof // max(type.target().sizeof, 1)):
            yield from _leaves(f"{path}[{index}]", value[index], cfa, in_union)
    elif type.code in _AGGREGATES:
        union = type.code == gdb.TYPE_CODE_UNION
        for field in type.fields()[: 1 if union else None]:
            name = f"{path}.{field.name}" if field.name else path
            if not field.bitsize:
                yield from _leaves(name, value[field], cfa, in_union or union)
            elif field.name:
                offset = int(value.address) - cfa + field.bitpos // 8
                where = {"path": name, "offset": offset, "size": 1, "union": in_union or union}
                yield where | {"kind": "bits", "value": int(value[field])}
    elif type.sizeof and value.address is not None:
        offset = int(value.address) - cfa
        where = {"path": path, "offset": offset, "size": type.sizeof, "union": in_union}
        yield where | _scalar(value, type)


def _scalar(value, type):
    if type.code == gdb.TYPE_CODE_PTR:
        return {"kind": "pointer", "value": int(value), "text": str(value)}
    if type.code in (gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL):
        return {"kind": "name", "value": str(value)}
    if type.code == gdb.TYPE_CODE_FLT:
        return {"kind": "float", "value": str(value)}
    if type.code == gdb.TYPE_CODE_INT:
        return {
            "kind": "integer",
            "value": int(value.format_string(format="d" if type.is_signed else "u")),
        }
    return {"kind": "other"}
