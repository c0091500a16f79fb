"""The peaks of real libraries' public functions, beside the paint of a native call."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import tracer
from tests.support.programs import compile_files, run_cli, run_native, write_source
from tests.support.projects import CJSON, EXPAT, JANSSON, LZ4, Project
from tests.sweeps.sweep import sweep

# It makes no call while it paints or scans, and no call has arguments on the stack. A written byte
# may equal one paint, so the program runs with two.
_PAINTER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
enum { DEPTH = 1 << 20 };
static const char JSON[] = "{\"a\": [1.5, -2e9, {\"b\": [null, true, \"\\u00e9\"]}], \"c\": 7}";
static const char XML[] = "<!DOCTYPE a [<!ENTITY e '<b x=\"1\"/>'>]><a y='&#233;'>t&e;<c/></a>";
static char text[1 << 16], packed[1 << 17], out[1 << 17];
int main(int count, char **words) {
    volatile unsigned char *cfa, *at, paint = words[1][0];
    for (int i = 0; i < sizeof text; i++) text[i] = "stack frames "[i * i %% 13];
    %s;
    __asm__ volatile("mov %%%%rsp, %%0" : "=r"(cfa));
    for (at = cfa - 1; at >= cfa - DEPTH; at--) *at = paint;
    %s;
    for (at = cfa - DEPTH; *at == paint; at++) {}
    printf("%%ld\n", (long)(cfa - at));
}
"""
_HEADERS = {
    CJSON: ["cJSON.h"],
    JANSSON: ["src/jansson.h"],
    LZ4: ["lib/lz4.h", "lib/lz4hc.h", "lib/lz4frame.h"],
    EXPAT: ["expat/lib/expat.h"],
}
_TREE = "cJSON *tree = cJSON_Parse(JSON), *other = cJSON_Parse(JSON)"
_SEED = "json_object_seed(1)"
_ROOT = f"{_SEED}; json_t *root = json_loads(JSON, 0, 0), *other = json_loads(JSON, 0, 0)"
_PACKED = "int size = LZ4_compress_default(text, packed, sizeof text, sizeof packed)"
_PARSER = "XML_Parser parser = XML_ParserCreate(0); XML_SetHashSalt(parser, 1)"


class Case(NamedTuple):
    project: Project
    call: str
    setup: str = ""
    """It does not call the function that is measured."""

    def __str__(self):
        return self.call.partition("(")[0]


CASES = [
    Case(CJSON, "cJSON_Parse(JSON)"),
    Case(CJSON, "cJSON_ParseWithLength(JSON, sizeof JSON)"),
    Case(CJSON, "cJSON_Print(tree)", _TREE),
    Case(CJSON, "cJSON_PrintPreallocated(tree, out, sizeof out, 0)", _TREE),
    Case(CJSON, "cJSON_Duplicate(tree, 1)", _TREE),
    Case(CJSON, "cJSON_Compare(tree, other, 0)", _TREE),
    Case(CJSON, "cJSON_Delete(tree)", _TREE),
    Case(CJSON, "cJSON_Minify(out)", "strcpy(out, JSON)"),
    Case(JANSSON, "json_loads(JSON, 0, 0)", _SEED),
    Case(JANSSON, "json_loadb(JSON, 20, 0, &error)", f"{_SEED}; json_error_t error"),
    Case(JANSSON, "json_dumps(root, JSON_SORT_KEYS)", _ROOT),
    Case(JANSSON, "json_deep_copy(root)", _ROOT),
    Case(JANSSON, "json_equal(root, other)", _ROOT),
    Case(JANSSON, 'json_pack("{s:[i,s]}", "a", 1, "b")', _SEED),
    Case(JANSSON, 'json_unpack(root, "{s:i}", "c", &n)', f"{_ROOT}; int n"),
    Case(LZ4, "LZ4_compress_default(text, packed, sizeof text, sizeof packed)"),
    Case(LZ4, "LZ4_compress_destSize(text, packed, &n, 200)", "int n = sizeof text"),
    Case(LZ4, "LZ4_decompress_safe(packed, out, size, sizeof out)", _PACKED),
    Case(LZ4, "LZ4_compress_HC(text, packed, 4096, sizeof packed, 9)"),
    Case(LZ4, "LZ4F_compressFrame(packed, sizeof packed, text, sizeof text, 0)"),
    Case(EXPAT, "XML_ParserCreate(0)"),
    Case(EXPAT, "XML_Parse(parser, XML, sizeof XML - 1, 1)", _PARSER),
    Case(EXPAT, "XML_ParserReset(parser, 0)", f"{_PARSER}; XML_Parse(parser, XML, 50, 0)"),
    Case(EXPAT, "XML_ParserFree(parser)", f"{_PARSER}; XML_Parse(parser, XML, 50, 0)"),
]


def check(case):
    build = case.project.cached()
    headers = "".join(f'#include "{build.directory / name}"\n' for name in _HEADERS[case.project])
    # The lazy resolver saves as many registers as the CPU has, and tracer's CPU is not the host's.
    environment = {"LD_BIND_NOW": "1"}
    with tempfile.TemporaryDirectory() as directory:
        source = write_source(directory, headers + _PAINTER % (case.setup, case.call))
        parts, search = [source, build.library], f"-Wl,-rpath,{build.library.parent}"
        program = compile_files(Path(directory, "painted"), parts, search)
        native = (run_native("env", "LD_BIND_NOW=1", program, paint) for paint in "AZ")
        painted = max(int(result.stdout) for result in native)
        environment |= {"TRACER_DATA": directory}
        assert not run_cli("exec", program, "A", env=environment).returncode
        report = json.loads(run_cli("report", "--json", cwd=directory, env=environment).stdout)
        usage = tracer.usage(program, args=["A"], env={"LD_BIND_NOW": "1"})
    (row,) = (each for each in report["functions"] if each["name"] == str(case))
    (use,) = (each for each in usage.functions if each.name == str(case))
    deepest, excess = use.path[-1], row["peak"] - painted
    print(f"{case!s:24} peak {row['peak']:7,}  paint {painted:7,}  {excess:+6,} in {deepest.name}")
    assert row["public"] and row["peak"] == use.peak
    # The paint reaches at least the deepest frame's return address. The rest is that frame's.
    assert 0 <= excess <= deepest.share - 8
    return {"differ by unwritten bytes" if excess else "equal to the byte": 1}


if __name__ == "__main__":
    sweep(check, CASES)
