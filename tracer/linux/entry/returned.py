"""How the function of `--entry` returned, and that as JSON."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

Value = int | float | str | list["Value"] | dict[str, "Value"] | None


class Breach(NamedTuple):
    """One way in which a function has not kept its calling convention."""

    register: str
    text: str
    """What the function did: a sentence without its subject."""


@dataclass(frozen=True)
class CallResult:
    call: str
    type: str
    """That of the result. If it is empty nothing declares one, and `value` is the accumulator."""
    value: Value
    arguments: list[Value]
    """As they are after the call. An array, a string or a struct is given by its contents."""
    changed: tuple[int, ...]
    """The indexes of those whose contents the call has changed."""
    breaches: tuple[Breach, ...]

    @property
    def function(self) -> str:
        return self.call.partition("(")[0]

    def to_json(self) -> dict[str, Any]:
        values = {"value": _as_json(self.value), "arguments": _as_json(self.arguments)}
        return vars(self) | values | {"breaches": [each._asdict() for each in self.breaches]}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "CallResult":
        arguments = list(map(_from_json, record["arguments"]))
        return cls(
            str(record["call"]),
            str(record["type"]),
            _from_json(record["value"]),
            arguments,
            tuple(range(len(arguments))[index] for index in record["changed"]),
            tuple(Breach(str(each["register"]), str(each["text"])) for each in record["breaches"]),
        )


def _as_json(value: Value) -> Value:
    """JSON has no infinity and no NaN. `{"float": "inf"}` is no struct: that is a keyword."""
    if isinstance(value, list):
        return list(map(_as_json, value))
    if isinstance(value, dict):
        return {name: _as_json(part) for name, part in value.items()}
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _from_json(value: Value) -> Value:
    if isinstance(value, list):
        return list(map(_from_json, value))
    if isinstance(value, dict) and "float" not in value:
        return {name: _from_json(part) for name, part in value.items()}
    return float(str(value["float"])) if isinstance(value, dict) else value
