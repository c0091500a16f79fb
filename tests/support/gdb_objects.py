"""Runs inside gdb: compares the objects that tracer shows at some steps with a native run's."""

import json
import re
from collections import Counter

import gdb

_UNSET = 0xA5
_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'|.')


def compare_objects(path):
    """The file has the entry point and, for each stop, a pc, which arrival it is, and objects."""
    with open(path) as file:
        given = json.load(file)
    gdb.execute("starti")
    auxv = gdb.execute("info auxv", to_string=True)
    bias = int(re.search(r"AT_ENTRY.* (0x\w+)", auxv)[1], 16) - given["entry"]
    counts, problems = Counter(), []
    for pc in {stop["pc"] for stop in given["stops"]}:
        stops = {stop["arrival"]: stop for stop in given["stops"] if stop["pc"] == pc}
        _Stop(pc + bias, stops, counts, problems)
    gdb.execute("continue")
    print("OBJECTS", json.dumps({"counts": counts, "problems": problems}))


class _Stop(gdb.Breakpoint):
    def __init__(self, pc, stops, counts, problems):
        super().__init__(f"*{pc}", internal=True)
        self.stops, self.counts, self.problems, self.arrivals = stops, counts, problems, 0

    def stop(self):
        self.arrivals += 1
        if stop := self.stops.pop(self.arrivals, None):
            try:
                _Moment(stop["objects"], self.counts).compare()
            except (AssertionError, gdb.error, KeyError, ValueError) as error:
                self.problems.append(f"step {stop['step']}: {error!r}")
            self.enabled = bool(self.stops)
        return False


class _Moment:
    def __init__(self, objects, counts):
        self.objects, self.counts = [each for each in objects if not each["freed"]], counts
        log = gdb.parse_and_eval("logged_blocks")
        numbers = range(1, int(gdb.parse_and_eval("logged_count")) + 1)
        every = {n: (int(log[n]["address"]), int(log[n]["size"])) for n in numbers}
        self.blocks = {n: block for n, block in every.items() if block[0]}
        self.expressions = {each["name"]: self._expression(each) for each in self.objects}

    def compare(self):
        heap = [each for each in self.objects if each["region"] == "heap"]
        sizes = {_number(each): each["size"] for each in heap}
        assert sizes == {n: size for n, (_, size) in self.blocks.items()}, "other blocks"
        table = gdb.lookup_global_symbol("main").symtab
        symbols = [*table.global_block(), *table.static_block()]
        names = {s.name for s in symbols if s.is_variable and s.addr_class == gdb.SYMBOL_LOC_STATIC}
        assert names <= self.expressions.keys(), f"{names - self.expressions.keys()} are missing"
        for each in self.objects:
            assert each["type"], f"{each['name']} has no type"
            value = gdb.parse_and_eval(self.expressions[each["name"]])
            self._same(each["name"], each["value"], value, int(value.address) + each["size"])
        self.counts.update({"stops": 1, "blocks": len(heap), "objects": len(self.objects)})

    def _expression(self, held):
        if held["region"] == "global":
            return f"::{held['name']}"
        address = self.blocks[_number(held)][0]
        element, bracket, length = (held["type"] or "void").partition("[")
        return f"(*({element} (*){bracket}{length}) {address})"

    def _same(self, path, text, value, end):
        type = value.type.strip_typedefs()
        if text == "?":
            data = _read(int(value.address), type.sizeof) if value.address else [_UNSET]
            # A number that takes two stores is not known between them.
            is_halved = type.is_scalar and {_UNSET} in (set(data[:4]), set(data[4:]))
            assert set(data) <= {_UNSET} or is_halved, f"{path} has been written"
        elif type.code == gdb.TYPE_CODE_ARRAY:
            self._same_array(path, text, value, end)
        elif type.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
            for item, field in zip(_items(text), type.fields(), strict=True):
                name, _, text = item.partition("=")
                assert name == field.name, f"{path} has {name} for {field.name}"
                self._same(f"{path}.{name}", text, value[field], end)
        else:
            self._same_scalar(path, text, value, type)
            self.counts["values"] += 1

    def _same_array(self, path, text, value, end):
        start, element = int(value.address), value.type.strip_typedefs().target()
        size = value.type.sizeof or end - start
        if text.startswith('"'):
            native = re.split(b"[\0\xa5]", _read(start, size))[0]
            assert text == f'"{native.decode()}"', f"{path} is {text}, and natively {native}"
            self.counts["values"] += 1
            return
        runs = (re.fullmatch(r"(.*?)(?: ×(\d+))?", item).groups() for item in _items(text))
        items = [item for item, times in runs for _ in range(int(times or 1))]
        assert len(items) == size // element.sizeof, f"{path} has {len(items)} elements"
        for index, item in enumerate(items):
            self._same(f"{path}[{index}]", item, value[index], end)

    def _same_scalar(self, path, text, value, type):
        if type.code == gdb.TYPE_CODE_PTR:
            is_same = self._same_pointer(text, value)
        elif type.code == gdb.TYPE_CODE_FLT:
            is_same = float(text) == float(value)
        elif type.code == gdb.TYPE_CODE_ENUM:
            is_same = text == str(value)
        else:
            is_same = int(text.split()[0]) == int(value)
        assert is_same, f"{path} is {text}, and natively {value}"

    def _same_pointer(self, text, value):
        """gdb evaluates the C that tracer gives, which must have the pointer's own type too."""
        if text.startswith('"'):
            return text == f'"{value.string()}"'
        if text == "NULL" or text.endswith(" (freed)"):
            return (int(value) == 0) == (text == "NULL")
        name, path = re.fullmatch(r"&([\w#]+)(.*)", text).groups()
        meant = gdb.parse_and_eval(f"&{self.expressions[name]}{path}")
        self.counts["pointers"] += 1
        targets = (str(each.type.target().strip_typedefs()) for each in (meant, value))
        return int(meant) == int(value) and len(set(targets)) == 1


def _number(block):
    return int(block["name"].partition("#")[2])


def _read(address, size):
    return bytes(gdb.selected_inferior().read_memory(address, size))


def _items(text):
    """What stands between the outermost commas of `{...}`."""
    items, depth = [""], 0
    for token in _TOKEN.findall(text[1:-1]):
        depth += (token == "{") - (token == "}")
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]
