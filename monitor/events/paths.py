"""Paths such as `outputs.0.data.*`, and the way along them through a record's values."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from monitor.events.faults import UnreadableRecord
from monitor.text import excerpt

EACH = "*"
WHOLE_RECORD = "@record"

_MOST_CELLS = 1 << 20
_TENSORS = ("data", "values", "_contents")  # Where the Open Inference Protocol, and Seldon before it, put a flat one.

Steps = Sequence[str]


class Elements(list[Any]):
    """What `*` found in one record: a value for each event."""

    row_lengths: frozenset[int] = frozenset()
    """How many values may make one row, if they are a flattened table that says so."""


class Cells(list[str]):
    """CSV text. One step into it counts cells, and two steps are the row and the cell."""

    def __init__(self, rows: list[list[str]]) -> None:
        width = max(map(len, rows), default=0)
        if len(rows) * width > _MOST_CELLS:
            raise UnreadableRecord("too_large", f"it has more than {_MOST_CELLS:,} cells")
        super().__init__(cell for row in rows for cell in (*row, *[""] * (width - len(row))))
        self.rows = rows


@cache
def readings(path: str) -> list[tuple[str, Steps]]:
    """Each way to read a path, as a key of the record and steps into its value. A key may hold dots, and wins."""
    steps = path.split(".")
    found: list[tuple[str, Steps]] = [(".".join(steps[:at]), steps[at:]) for at in range(len(steps), 0, -1)]
    return [*found, (WHOLE_RECORD, steps)] if steps[0] == EACH else found


def sibling(path: str, name: str) -> str:
    """The field beside the one that a path ends in. It never makes other events than the path does."""
    above = path.removesuffix("." + EACH).split(".")[:-1]
    if path.endswith("." + EACH) and EACH in above:
        above = above[: above.index(EACH)][:-1]
    return ".".join([*above, name])


def follow(value: Any, steps: Steps) -> Any:
    """None where the steps lead nowhere."""
    shape = None
    for at, step in enumerate(steps):
        if type(value) is Cells and at + 1 < len(steps):
            value = value.rows
        if isinstance(value, dict) and (step != EACH or step in value):
            shape, value = value.get("shape", shape if at and steps[at - 1] == "contents" else None), value.get(step)
        elif step == EACH and value is not None and value != "":
            return _elements(value, steps[at + 1 :], shape if at and steps[at - 1].endswith(_TENSORS) else None)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value[0] if type(value) is Cells and len(value) == 1 else value


def _elements(value: Any, steps: Steps, shape: Any) -> Elements:
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        raise UnreadableRecord("malformed", "meets text where `*` needs an array: open it with `decode`")
    items = value if isinstance(value, list) else [value]
    if not steps:
        found = Elements(items)
        found.row_lengths = _row_lengths(items, shape)
        return found
    found = Elements()
    for inner in (follow(item, steps) for item in items):
        if type(inner) is Elements:
            found += inner
            found.row_lengths = found.row_lengths or inner.row_lengths
        elif inner is not None or EACH not in steps:
            found.append(inner)
    return found


def _row_lengths(items: list[Any], shape: Any) -> frozenset[int]:
    if type(items) is Cells:
        return frozenset([len(items) // len(items.rows)] if len(items.rows) > 1 else [])
    is_shape = (
        isinstance(shape, list) and 0 < len(shape) < 10 and all(type(each) is int and each >= 0 for each in shape)
    )
    if not is_shape or (items and isinstance(items[0], list | dict)):
        return frozenset()
    if math.prod(shape) != len(items):
        raise UnreadableRecord("malformed", f"has {len(items)} values, but its `shape` is {excerpt(shape)}")
    return frozenset([math.prod(shape[1:])] if shape[1:] else [1, shape[0]])


def replaced(value: Any, steps: Steps, change: Callable[[Any], Any]) -> Any:
    """A copy, with what the steps lead to changed."""
    if not steps:
        return change(value)
    step, rest = steps[0], steps[1:]
    if isinstance(value, dict) and step in value:
        return value | {step: replaced(value[step], rest, change)}
    if type(value) is list:
        return [replaced(item, rest, change) if step in (EACH, str(at)) else item for at, item in enumerate(value)]
    return replaced(value, rest, change) if step == EACH else value


def advice(path: str, value: Any, steps: Steps) -> str | None:
    """What a path's author may have missed in this value: text that it cannot enter, or the rest of a batch."""
    whole = path.split(".")
    for at in reversed(range(len(steps))):
        place = len(whole) - len(steps) + at
        held, name = follow(value, steps[:at]), ".".join(whole[:place])
        if isinstance(held, str) and held and steps[at] != EACH:
            return f"`{name}` holds text, which `{path}` cannot reach into: open it with `decode`."
        if isinstance(held, list) and steps[at].isdecimal() and EACH not in steps:
            size = len(held.rows if type(held) is Cells and at + 1 < len(steps) else held)
            # The second of two values is most likely the positive class's score.
            if size > 1 + (steps[at] != "0"):
                starred = ".".join([name, EACH, *steps[at + 1 :]])
                return f"`{name}` holds {size} values, and `{path}` reads one. If each is an event, write `{starred}`."
    return None
