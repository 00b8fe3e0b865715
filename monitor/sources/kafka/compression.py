"""Kafka's codecs, a piece at a time: a small batch may unpack to gigabytes."""

import zlib
from collections.abc import Iterator

import cramjam
import lz4.frame
import zstandard

_PIECE_BYTES = 256 << 10
_XERIAL_MAGIC = b"\x82SNAPPY\0"
_XERIAL_HEADER_BYTES = 16
_SNAPPY_RATIO = 22
"""At best, three bytes of snappy stand for 64."""


class Damage(Exception):
    """The bytes are not what Kafka's formats allow."""


class Codecs:
    """Unpacks one batch at a time. It keeps its contexts, since making one costs more than a small batch does."""

    def __init__(self) -> None:
        self._zstd_context = zstandard.ZstdDecompressor()
        self._lz4_context = lz4.frame.create_decompression_context()
        self._by_number = {0: _plain, 1: _gzip, 2: _snappy, 3: self._lz4, 4: self._zstd}

    def unpack(self, codec: int, packed: memoryview) -> Iterator[bytes]:
        if codec not in self._by_number:
            raise Damage
        try:
            yield from self._by_number[codec](packed)
        except (zlib.error, cramjam.DecompressionError, zstandard.ZstdError, RuntimeError) as error:  # The last: lz4.
            raise Damage from error

    def _lz4(self, packed: memoryview) -> Iterator[bytes]:
        lz4.frame.reset_decompression_context(self._lz4_context)
        is_done = True
        while packed or not is_done:
            piece, used, is_done = lz4.frame.decompress_chunk(self._lz4_context, packed, _PIECE_BYTES)
            if not (piece or used):
                raise Damage
            packed = packed[used:]
            yield piece

    def _zstd(self, packed: memoryview) -> Iterator[bytes]:
        reader = self._zstd_context.stream_reader(packed, read_across_frames=True)
        while piece := reader.read(_PIECE_BYTES):
            yield piece


def _plain(packed: memoryview) -> Iterator[bytes]:
    for start in range(0, len(packed), _PIECE_BYTES):
        yield bytes(packed[start : start + _PIECE_BYTES])


def _gzip(packed: bytes | memoryview) -> Iterator[bytes]:
    while packed:
        member = zlib.decompressobj(16 + zlib.MAX_WBITS)
        while not member.eof:
            piece = member.decompress(packed, _PIECE_BYTES)
            packed = member.unconsumed_tail
            if not (piece or member.eof):
                raise Damage
            yield piece
        packed = member.unused_data


def _snappy(packed: memoryview) -> Iterator[bytes]:
    """Java clients write xerial's framing, and others a single block."""
    if packed[: len(_XERIAL_MAGIC)] != _XERIAL_MAGIC:
        yield _snappy_block(packed)
        return
    at = _XERIAL_HEADER_BYTES
    while at < len(packed):
        start = at + 4
        at = start + int.from_bytes(packed[at:start])
        yield _snappy_block(packed[start:at])


def _snappy_block(block: memoryview) -> bytes:
    """A block cannot be unpacked in pieces. Room is made for the size that it claims, so that is checked first."""
    if cramjam.snappy.decompress_raw_len(block) > _SNAPPY_RATIO * len(block):
        raise Damage
    return bytes(cramjam.snappy.decompress_raw(block))


class Stream:
    """Pieces as one run of bytes, of which it holds little more than what was last asked for."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._held = bytearray()

    def peek(self, size: int) -> bytes:
        """Fewer bytes only at the end."""
        while len(self._held) < size and (piece := next(self._pieces, None)) is not None:
            self._held += piece
        return bytes(memoryview(self._held)[:size])

    def skip(self, size: int) -> None:
        while size > len(self._held):
            size -= len(self._held)
            if (piece := next(self._pieces, None)) is None:
                raise Damage
            self._held = bytearray(piece)
        del self._held[:size]
