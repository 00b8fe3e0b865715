"""The bytes of a file or pipe, in blocks and in lines."""

import gzip
import math
import os
import select
import stat
import sys
import time
import zlib
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import IO, cast

from monitor.errors import MonitorError
from monitor.events.payloads import MAX_RECORD_BYTES
from monitor.events.positions import Positions
from monitor.text import printable

CHUNK_ROWS = 20_000

_BLOCK_BYTES = 1 << 20
_LINGER_SECONDS = 0.02
_GZIP_MAGIC = b"\x1f\x8b"


class ByteStream:
    """Reads without buffering: Python aborts at exit if a thread is blocked inside a buffered standard input."""

    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == "-" else printable(path)
        self.size: int | None = None
        self.bytes_read = 0
        self._unread = b""
        self._ended = False
        self._opened = ExitStack()
        self._is_pipe = self._is_gzipped = False
        if path == "-" and sys.stdin is None:
            raise MonitorError("standard input is closed")
        try:
            self._file: IO[bytes] = (
                getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
                if path == "-"
                else self._opened.enter_context(open(path, "rb", buffering=0))  # noqa: SIM115
            )
            if self._file.seekable():
                start = self._file.tell()
                self.size = self._file.seek(0, os.SEEK_END) - start
                self._file.seek(start)
            else:
                self._is_pipe = True
        except OSError as error:
            raise MonitorError(f"{self.name} cannot be read: {error.strerror}") from None

    def close(self) -> None:
        self._opened.close()

    def read(self, size: int) -> bytes:
        """Up to `size` bytes, and none only at the end."""
        if not self._unread:
            self._unread = self._receive()
        data, self._unread = self._unread[:size], self._unread[size:]
        self.bytes_read += len(data)
        return data

    @property
    def seekable_file(self) -> IO[bytes] | None:
        """The file itself, unless it is a pipe, or `blocks` has found it to be gzipped."""
        return None if self._is_pipe or self._is_gzipped else self._file

    def blocks(self) -> Iterator[bytes]:
        """The content, decompressed."""
        try:
            self._unread = self._receive()
            if self._unread == _GZIP_MAGIC[:1]:
                self._unread += self._receive()
            read: Callable[[int], bytes] = self.read
            if self._unread.startswith(_GZIP_MAGIC):
                self._is_gzipped = True
                unzipped = gzip.GzipFile(fileobj=cast(IO[bytes], self), mode="rb")
                read = unzipped.read1 if self._is_pipe else unzipped.read
            while data := read(_BLOCK_BYTES):
                yield data
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise MonitorError(f"{self.name} is a damaged or incomplete gzip file") from None
        except OSError as error:
            raise MonitorError(f"{self.name} cannot be read: {error.strerror}") from None

    def _receive(self) -> bytes:
        """A block. A pipe gives 64 KiB at most, so wait a moment for more, but never for a slow writer."""
        if not self._is_pipe:
            return self._file.read(_BLOCK_BYTES)
        data = bytearray()
        deadline = None
        while len(data) < _BLOCK_BYTES and not self._ended:
            wait = None if deadline is None else deadline - time.monotonic()
            if (wait is not None and wait <= 0) or not select.select([self._file], [], [], wait)[0]:
                break
            piece = self._file.read(_BLOCK_BYTES - len(data))
            self._ended = not piece
            data += piece
            deadline = deadline or time.monotonic() + _LINGER_SECONDS
        return bytes(data)


def is_pipe(path: str) -> bool:
    """Whether opening or reading might wait for a writer."""
    try:
        return path == "-" or stat.S_IFMT(os.stat(path).st_mode) in (stat.S_IFIFO, stat.S_IFCHR)
    except OSError:
        return False


def with_line_feeds(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """With every line ending made a line feed."""
    after_return = False
    for data in blocks:
        block = data.removeprefix(b"\n") if after_return else data
        after_return = data.endswith(b"\r")
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block


def split_lines(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """The lines that each block completes. One that is over the limit is cut, but stays over it."""
    unfinished = b""
    for block in blocks:
        lines = block.split(b"\n")
        lines[0] = (unfinished + lines[0])[: len(BOM_UTF8) + MAX_RECORD_BYTES + 1]
        unfinished = lines.pop()
        # Concatenated files have byte-order marks in the middle.
        if BOM_UTF8[:1] in block or (lines and lines[0].startswith(BOM_UTF8)):
            lines = [line.removeprefix(BOM_UTF8) for line in lines]
        if lines:
            size = math.ceil(len(lines) / max(1, round(len(lines) / CHUNK_ROWS)))
            yield from (lines[start : start + size] for start in range(0, len(lines), size))
    if unfinished:
        yield [unfinished.removeprefix(BOM_UTF8)]


def positions(name: str, line_numbers: Sequence[int], items: Sequence[int] | None = None) -> Positions:
    return Positions.of(f"{name} line", line_numbers, items)


def not_text(where: str) -> MonitorError:
    return MonitorError(f"{where} is not UTF-8 text: save the file as UTF-8, in CSV or JSON Lines")
