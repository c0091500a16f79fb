"""What the function of `--entry` returned, in words."""

import json
from collections.abc import Iterator

from tracer.linux.entry.returned import CallResult, Value
from tracer.text import clipped, printable

_WIDEST = 200


def returned_lines(returned: CallResult) -> Iterator[str]:
    result = {"void": "", "": f" {returned.value} (with no prototype, the whole register)"}.get(
        returned.type, f" {_text(returned.value)}"
    )
    yield printable(f"{clipped(returned.call, _WIDEST)} returned{result}")
    for index in returned.changed:
        yield printable(f"argument {index + 1} is now {_text(returned.arguments[index])}")


def breach_lines(returned: CallResult) -> Iterator[str]:
    return (printable(f"{returned.function} {breach.text}") for breach in returned.breaches)


def _text(value: Value) -> str:
    if isinstance(value, list):
        text = "{" + ", ".join(map(_text, value[:_WIDEST])) + "}"
    elif isinstance(value, dict):
        text = "{" + ", ".join(f"{name}={_text(part)}" for name, part in value.items()) + "}"
    elif isinstance(value, str | bool):
        text = json.dumps(value, ensure_ascii=False)
    else:
        text = "NULL" if value is None else str(value)
    return clipped(text, _WIDEST)
