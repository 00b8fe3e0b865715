"""Cut JSON input into one undecoded value per event."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from monitor.errors import MonitorError
from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.events.records import Records
from monitor.sources.files.stream import positions

_SEPARATORS = re.compile("(?:[ \t\n,]|\xef\xbb\xbf)*")


def read_json_lines(name: str, batches: Iterable[list[bytes]]) -> Iterator[Records]:
    lines_before = 0
    for lines in batches:
        numbers: Sequence[int] = range(lines_before + 1, lines_before + len(lines) + 1)
        lines_before += len(lines)
        if not all(lines) or any(map(bytes.isspace, lines)):
            kept = [index for index, line in enumerate(lines) if line.strip() or len(line) > MAX_RECORD_BYTES]
            lines, numbers = [lines[index] for index in kept], [numbers[index] for index in kept]
        if lines:
            yield Records(name, lines, positions(name, numbers))


def read_json_values(name: str, blocks: Iterable[bytes]) -> Iterator[Records]:
    """The items of an array, or objects spread over several lines. No item can be found after a syntax error."""
    scanner = json.JSONDecoder(strict=False, parse_int=str)
    text, line, items, in_array = "", 1, 0, False
    for block in chain(blocks, [None]):
        # Latin-1 maps bytes to characters one to one, so the decoder gets each value's own bytes.
        text += (block or b"").decode("latin-1")
        values, lines = [], []
        at = 0
        while gap := _SEPARATORS.match(text, at):
            line += gap[0].count("\n")
            at = gap.end()
            if text.startswith("]" if in_array else "[", at):
                in_array = not in_array
                at += 1
                continue
            try:
                end = scanner.raw_decode(text, at)[1]
            except (ValueError, RecursionError):
                break
            if block is not None and text[end - 1].isdigit() and not text[end : end + 3].strip(".eE+-"):
                break  # The number may go on in the next block.
            items += 1
            values.append(text[at:end].encode("latin-1"))
            lines.append(line)
            line += text.count("\n", at, end)
            at = end
        text = text[at:]
        if values:
            yield Records(name, values, positions(name, lines, range(items - len(values) + 1, items + 1)))
        if len(text) > MAX_RECORD_BYTES or (block is None and text):
            raise MonitorError(f"{name} line {line}: item {items + 1} is not valid JSON, or is over the 1 MiB limit")
    if in_array:
        raise MonitorError(f"{name} ends before its JSON array is closed: the file is incomplete")
