"""Parquet and Arrow files, a batch at a time."""

import io
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
from pyarrow import ipc, parquet

from monitor.errors import MonitorError
from monitor.events.records import Rows
from monitor.sources.frames import pieces
from monitor.sources.frames.from_arrow import stored_ranges
from monitor.sources.frames.places import places_of

_BATCH_ROWS, _BATCH_BYTES, _SAMPLE_ROWS = 50_000, 32 << 20, 256
_BUFFER_BYTES = 1 << 20
_EXTENSION = b"ARROW:extension:name"


class Columnar:
    def __init__(
        self,
        name: str,
        form: str,
        file: IO[bytes] | None,
        blocks: Iterator[bytes],
        wanted: Collection[str],
        keep_others: bool,
    ) -> None:
        """`file` is None where the content can only be read from start to end, in `blocks`."""
        self._name, self._form = name, form
        self.share_read: float | None = None
        """None for a stream, whose bytes tell."""
        if "Feather" in form:
            raise MonitorError(f"{name} is {form}: write it again as version 2, or as Parquet")
        if file is None and "stream" not in form:
            raise MonitorError(
                f"{name} is {form}, which is read from its end, and so cannot be piped or gzipped: "
                "give the plain file's path, or pipe an Arrow stream"
            )
        with self._reporting_damage():
            if "Parquet" in form:
                own = parquet.ParquetFile(
                    file, buffer_size=_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
                )
                schema, self._batches = own.schema_arrow, self._parquet_batches(own)
            elif "stream" in form:
                own = ipc.open_stream(content := _Content(blocks), options=ipc.IpcReadOptions(use_threads=False))
                schema, self._batches = own.schema, self._stream_batches(own, content)
            else:
                schema, self._batches = ipc.open_file(file).schema, self._file_batches(file)
            self._ranges = stored_ranges(schema)
            self._stored: list[str] = schema.names
        self.columns = [*self._stored, *self._ranges]
        named = ["" if each.startswith("__index_level_") and each not in wanted else each for each in self.columns]
        self.places = places_of(name, named, wanted, keep_others)
        for field in (schema.field(place) for place in self.places.values() if place < len(self._stored)):
            extension = getattr(field.type, "extension_name", "").encode() or (field.metadata or {}).get(_EXTENSION)
            if extension == b"pandas.period":
                raise MonitorError(f"{name} has pandas periods in {field.name!r}: save them as timestamps, or as text")
        self._needed = sorted({place for place in self.places.values() if place < len(self._stored)}) or [0]

    def read(self) -> Iterator[Rows]:
        rows, names = 0, {field: self.columns[place] for field, place in self.places.items()}
        ranges = {name: each for name, each in self._ranges.items() if name in names.values()}
        with self._reporting_damage():
            for batch in self._batches if names else ():
                columns = {name: each[rows : rows + len(batch)] for name, each in ranges.items()}
                self._check_ranges(columns, len(batch))
                columns |= {name: batch.column(name) for name in names.values() if name not in ranges}
                batch.select([name for name in columns if name not in ranges]).validate(full=True)
                yield from pieces(self._name, {field: columns[name] for field, name in names.items()}, rows)
                rows += len(batch)
        self._check_ranges(ranges, rows)

    def _check_ranges(self, ranges: dict[str, range], rows: int) -> None:
        for name in (name for name, each in ranges.items() if len(each) != rows):
            raise MonitorError(f"{self._name} has a pandas index {name!r} that does not fit its rows: make it a column")

    def _parquet_batches(self, file: Any) -> Iterator[Any]:
        names, total, rows = [self._stored[place] for place in self._needed], file.metadata.num_rows, 0
        size = None
        # A group at a time: across two, pyarrow cannot read a dictionary inside a list or a struct.
        for at in range(file.num_row_groups):
            # The footer tells the sizes too, but asking for a damaged one aborts the process.
            if not size and (sample := next(file.iter_batches(_SAMPLE_ROWS, [at], names, use_threads=False), None)):
                held = sum(each.nbytes for each in sample.columns if not pa.types.is_dictionary(each.type))
                size = min(_BATCH_ROWS, _BATCH_BYTES * len(sample) // max(held, 1) + 1)
            for batch in file.iter_batches(size or _BATCH_ROWS, [at], names, use_threads=False):
                rows += len(batch)
                self.share_read = rows / max(total, rows, 1)
                yield batch
        if rows != total:
            raise ValueError(f"it should have {total:,} rows, and {rows:,} can be read")

    def _file_batches(self, file: IO[bytes] | None) -> Iterator[Any]:
        reader = ipc.open_file(file, options=ipc.IpcReadOptions(included_fields=self._needed, use_threads=False))
        for at in range(reader.num_record_batches):
            self.share_read = (at + 1) / reader.num_record_batches
            yield reader.get_batch(at)

    def _stream_batches(self, reader: Any, content: "_Content") -> Iterator[Any]:
        yield from reader
        if content.read(1):
            raise MonitorError(f"{self._name} goes on after the end of its Arrow stream: give one stream at a time")

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError, ValueError, KeyError, ArithmeticError) as error:
            cause = str(error).strip().partition("\n")[0][:200]
            raise MonitorError(
                f"{self._name} is {self._form} that is damaged, incomplete or cannot be read: {cause}"
            ) from None


class _Content(io.RawIOBase):
    """Blocks as a file. pyarrow takes a short read for the end."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._unread = blocks, bytearray()

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        while len(self._unread) < size and (block := next(self._blocks, b"")):
            self._unread += block
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data
