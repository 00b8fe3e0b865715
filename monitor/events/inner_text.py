"""Text inside a record that holds more data: what `decode` opens, and a vector in a table's cell."""

import ast
import base64
import csv
import io
import re
from collections.abc import Callable, Sequence
from typing import Any

from monitor.events.faults import UnreadableRecord
from monitor.events.paths import Cells
from monitor.events.payloads import parse_json

_NUMPY_SCALAR = re.compile(r"\bnp\.\w{1,20}\(([^()]{0,300})\)")


def _from_csv(text: bytes) -> Cells | None:
    """A blank line is a row of empty cells, or the rows after it would go to other events."""
    lines = io.StringIO(text.decode("utf-8-sig").rstrip("\r\n"), newline="")
    return Cells(list(csv.reader(lines, skipinitialspace=True, strict=True))) or None


_STEPS: dict[str, Callable[[bytes], Any]] = {
    "base64": lambda text: base64.b64decode(b"".join(text.split()), validate=True),
    "json": parse_json,
    "csv": _from_csv,
}


def opened(value: Any, steps: Sequence[str]) -> Any:
    """A value that is not text is left as it is."""
    for step in steps:
        if not isinstance(value, str | bytes):
            return value
        try:
            value = _STEPS[step](value.encode() if isinstance(value, str) else value) if value else None
        except UnreadableRecord as fault:
            raise UnreadableRecord(fault.reason, f"cannot be decoded: {fault.detail}") from None
        except (ValueError, csv.Error):
            raise UnreadableRecord("malformed", f"cannot be decoded: not {step}") from None
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else value


def vector_in(value: Any) -> Any:
    """The array or object in text, as JSON, Python, numpy or PostgreSQL prints it. Any other value as it is."""
    if not isinstance(value, str) or (text := value.strip())[:1] + text[-1:] not in ("[]", "{}", "()"):
        return value
    text = _NUMPY_SCALAR.sub(r"\1", text)
    if not any(mark in text[1:-1] for mark in "\"':[{("):
        return [cell.strip() for cell in text[1:-1].split("," if "," in text else None)]
    try:
        return parse_json(text.encode())
    except (UnreadableRecord, ValueError):
        pass
    try:
        found = ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return value
    return list(found) if isinstance(found, tuple) else found
