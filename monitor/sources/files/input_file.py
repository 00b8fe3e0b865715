"""Tell what a file holds from its first bytes and lines, and read it in chunks."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Self

from monitor.errors import MonitorError
from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.events.records import Records, Rows
from monitor.sources.files.header import SEARCH_LINES, Header, find_header
from monitor.sources.files.json_records import read_json_lines, read_json_values
from monitor.sources.files.roles import Roles
from monitor.sources.files.stream import ByteStream, not_text, split_lines, with_line_feeds
from monitor.sources.files.table import Table, decode_lines
from monitor.sources.frames.places import places_of

if TYPE_CHECKING:
    from monitor.sources.files.columnar import Columnar

_TOO_LITTLE_TO_TELL = re.compile(rb"\s*+[\[{]?\s*+|\xef\xbb?")
_ARRAY_OR_INDENTED_OBJECT = re.compile(rb'\s*(?:\[\s*[{\]]|\{ *\n\s*")')
_JSON_OBJECT = re.compile(rb"""\s*\{\s*["'}]""")
_JSON_AFTER_TEXT = re.compile(rb'\n(?:\[\s*+\{|\{ *+\n\s*+")')
_MAX_SEARCH_BYTES = 4 * MAX_RECORD_BYTES
# A table's first column may be named PAR1, but no control character follows it there.
_COLUMNAR = {
    "a Parquet file": re.compile(rb"PAR[1E].{0,3}[\x00-\x08\x0e-\x1f]", re.DOTALL),
    "an Arrow file": re.compile(rb"ARROW1\0"),
    "an Arrow stream": re.compile(rb"\xff{4}"),
    "a Feather file of version 1": re.compile(rb"FEA1\0"),
}
_MAGIC_BYTES = 8


class InputFile:
    """A table, JSON, Parquet or Arrow file, read once from start to end. "-" is standard input.

    `wanted` names the fields that could be read. A table's header is found by them, and only their columns are kept,
    unless `keep_others` is set.
    """

    def __init__(
        self, path: str, wanted: Collection[str], *, roles: Roles | None = None, keep_others: bool = False
    ) -> None:
        self._stream = ByteStream(path)
        self.name = self._stream.name
        self.size = self._stream.size
        self.columns: list[str] | None = None
        """The names in a table's header; None for JSON."""
        self.found: list[str] = []
        """The columns that are kept, as `Rows` spells them."""
        self._columnar: Columnar | None = None
        try:
            self._chunks = self._open(wanted, roles or Roles(), keep_others)
        except BaseException:
            self.close()
            raise

    @property
    def bytes_read(self) -> int:
        """Counts up to `size`: compressed bytes, for a gzip file."""
        if self._columnar and self._columnar.share_read is not None:
            return round(self._columnar.share_read * (self.size or 0))
        return self._stream.bytes_read

    def __iter__(self) -> Iterator[Records | Rows]:
        return self._chunks

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._stream.close()

    def _open(self, wanted: Collection[str], roles: Roles, keep_others: bool) -> Iterator[Records | Rows]:
        blocks, start = self._stream.blocks(), b""
        while len(start) < _MAGIC_BYTES and b"\n" not in start and (block := next(blocks, b"")):
            start += block
        blocks = chain([start], blocks)
        if form := next((form for form, magic in _COLUMNAR.items() if magic.match(start)), None):
            return self._open_columnar(form, blocks, wanted, keep_others)

        blocks, start = with_line_feeds(blocks), b""
        for block in blocks:
            start = (start + block).removeprefix(BOM_UTF8)
            if len(start) > _MAX_SEARCH_BYTES or not _TOO_LITTLE_TO_TELL.fullmatch(start):
                break
        if b"\0" in start[:16]:
            raise not_text(self.name)
        if _ARRAY_OR_INDENTED_OBJECT.match(start):
            return read_json_values(self.name, chain([start], blocks))

        batches = split_lines(chain([start], blocks))
        head, header = self._search(batches, wanted)
        if header is None:
            return read_json_lines(self.name, chain([head], batches))
        self.columns = header.names
        places = places_of(f"{self.name} line {header.last_line}", header.cells, wanted, keep_others)
        self.found = list(places)
        if not places and _JSON_AFTER_TEXT.search(b"\n".join(head[:SEARCH_LINES])):
            raise MonitorError(f"{self.name} has text before its JSON, such as a comment or a code fence: remove it")
        if not places:
            return iter(())
        return Table(self.name, header, places, roles).read(chain([head[header.last_line :]], batches))

    def _open_columnar(
        self, form: str, blocks: Iterator[bytes], wanted: Collection[str], keep_others: bool
    ) -> Iterator[Rows]:
        try:
            from monitor.sources.files.columnar import Columnar
        except ImportError:
            raise MonitorError(f"{self.name} is {form}, which needs the `parquet` extra: it brings pyarrow") from None
        self._columnar = file = Columnar(self.name, form, self._stream.seekable_file, blocks, wanted, keep_others)
        self.columns, self.found = file.columns, list(file.places)
        return file.read()

    def _search(self, batches: Iterator[list[bytes]], wanted: Collection[str]) -> tuple[list[bytes], Header | None]:
        """Read no more than it takes to find a header or, failing that, a JSON object."""
        head: list[bytes] = []
        while True:
            batch = next(batches, [])
            head += batch
            top = head[:SEARCH_LINES]
            first_object = next((index for index, line in enumerate(top) if _JSON_OBJECT.match(line)), None)
            final = not batch or len(top) == SEARCH_LINES or sum(map(len, top)) > _MAX_SEARCH_BYTES
            if first_object is not None:
                # What comes before is a header, or else faulty records that the decoder will count.
                above = [line.decode(errors="replace") for line in top[:first_object]]
                header = find_header(above, wanted, final=True)
                return head, header if header and header.matches else None
            if header := find_header(decode_lines(self.name, top, 1), wanted, final=final):
                return head, header
            if final:
                raise MonitorError(self._why_no_header(top, at_end=not batch))

    def _why_no_header(self, top: list[bytes], *, at_end: bool) -> str:
        if any(len(line) > MAX_RECORD_BYTES for line in top):
            return f"{self.name} starts with a line that is longer than the limit of 1 MiB"
        return f"{self.name} is empty" if at_end else f"{self.name} starts with {SEARCH_LINES} blank lines: remove them"
