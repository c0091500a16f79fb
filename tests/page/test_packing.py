"""What Python packs, the page unpacks unchanged."""

import random

import numpy as np

from tracer.render.page._stores import Pool
from tracer.render.page.document import Page, assemble
from tracer.render.page.packing import packed

_READ = """async () => {
  const { read, unpack } = await import("page/unpack.js");
  const { columns, texts, ids } = await unpack(read());
  return [columns.map((c) => [...c]), ids.map((id) => texts.text(id))];
}"""
_PIECES = (
    "0x",
    "0",
    "00",
    "1",
    "9" * 10,
    "f" * 9,
    "-",
    "x",
    " ",
    "é",
    "😀",
    "\n",
    "\t",
    "<",
    "\ufeff",
)


def test_columns_and_texts(show):
    draw = random.Random(0)
    columns = [[], [0], [-1, 1 << 51], list(range(1 << 47, (1 << 47) - 9000, -3))]
    columns += [[draw.getrandbits(bits) - 1 for _ in range(99)] for bits in range(1, 52, 5)]
    texts = ["".join(draw.choices(_PIECES, k=draw.randrange(9))) for _ in range(3000)]
    columns += [[-128, 127], [100, 127, 0], [1 << 31, (1 << 31) + 1]]
    pool = Pool()
    ids = [pool[text] for text in texts]
    data = {"columns": list(map(np.array, columns)), "texts": packed(pool), "ids": ids}
    html = assemble("view.js", "", data).replace('import "page/view.js"', "")
    assert show(Page("", html), ready="body").evaluate(_READ) == [columns, texts]
