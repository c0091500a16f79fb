"""Steps through a page, and compares what it draws with `tracer stack --at`."""

import json
from itertools import takewhile

import tracer

_TOUR = """([key, most]) => {
  const text = (row, name) => row.querySelector(name)?.textContent ?? "";
  const read = () => ({
    step: Number(document.body.dataset.step),
    moment: document.querySelector(".chart input").valueAsNumber,
    sentence: text(document, ".sentence"),
    sp: document.querySelector(".register.sp").title.split(" = ")[1],
    folded: !!document.querySelector(".fold"),
    inlined: [...document.querySelectorAll(".frame.innermost .inlined code")].map(
      (name) => name.textContent.slice(2),
    ),
    frames: [...document.querySelectorAll(".frame:not(.free, .library)")].map((frame) => [
      frame.dataset.name,
      [...frame.querySelectorAll(".cell:not(.span)")].map((row) => [
        Number(row.dataset.address),
        Number(row.dataset.size),
        text(row, ".place"),
        text(row, ".label"),
        text(row, ".value"),
        row.matches(".stale"),
        text(row, ".origin").replace(/^left by |^never written$/, ""),
      ]),
    ]),
  });
  const seen = [read()];
  while (seen.length < most) {
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    const now = read();
    if (now.moment === seen.at(-1).moment) break;
    seen.push(now);
  }
  return JSON.stringify(seen);
}"""


def tour(tab, key="ArrowRight", most=1):
    """What the page shows now, and after each press of a key until that leads no further."""
    return json.loads(tab.evaluate(_TOUR, [key, most]))


def assert_matches_stack(trace, view):
    picture = tracer.stack(trace, at=view["step"], depth=0).to_json()
    expected = [
        [frame["name"], [_row(cell) for cell in frame["cells"]]]
        for frame in picture["frames"]
        if frame["user"] and not frame["inlined"]
    ]
    shown = view["frames"]
    if view["folded"]:
        # The outermost frame may be above the fold.
        shown = shown[1:]
        expected = expected[len(expected) - len(shown) :]
    where = f"at step {view['step']}: {view['sentence']}"
    assert [name for name, _ in shown] == [name for name, _ in expected], where
    for (name, rows), (_, wanted) in zip(shown, expected, strict=True):
        only = [row for row in rows if row not in wanted], [r for r in wanted if r not in rows]
        assert rows == wanted, f"{name} {where} the page has {only[0]}, and not {only[1]}"
    inlined = takewhile(lambda frame: frame["inlined"], reversed(picture["frames"]))
    assert view["inlined"] == [frame["name"] for frame in inlined][::-1], where
    assert int(view["sp"], 16) == picture["sp"], where


def check_tour(tab, trace, most):
    """Goes forwards, and then backwards. Returns the views that were compared."""
    forwards = tour(tab, "ArrowRight", most)
    assert tour(tab, "ArrowLeft", len(forwards)) == forwards[::-1]
    assert all(view["sentence"] for view in forwards)
    # A signal or a switch of threads shares its step with the instruction before it, and
    # `stack --at` shows the later of the two.
    compared = {view["step"]: view for view in forwards}
    for view in compared.values():
        assert_matches_stack(trace, view)
    return list(compared.values())


def _row(cell):
    keys = "address", "size", "place", "description", "value", "stale"
    return [*(cell[key] for key in keys), cell["left_by"] or ""]
