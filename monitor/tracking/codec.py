"""Tallies and other state as bytes: MessagePack behind a checksum. Field names are part of the stored format."""

import zlib
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np

T = TypeVar("T")

_DTYPES = {"<f8", "<i8", "<i4", "|b1"}


def _pack_array(array: object) -> object:
    if not isinstance(array, np.ndarray):
        raise NotImplementedError(f"{type(array)} cannot be stored")
    return array.dtype.str, array.shape, array.tobytes()


def _unpack_array(_: type, packed: Any) -> object:
    dtype, shape, data = packed
    if dtype not in _DTYPES:
        raise ValueError(f"unexpected array type {dtype}")
    return np.frombuffer(data, dtype=dtype).reshape(shape)


_encoder = msgspec.msgpack.Encoder(enc_hook=_pack_array)


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_unpack_array)


def _checksum(body: bytes | memoryview) -> bytes:
    return zlib.crc32(body).to_bytes(4)


def encode(value: object) -> bytes:
    body = _encoder.encode(value)
    return _checksum(body) + body


def decode(data: bytes, kind: type[T]) -> T:
    """Raises ValueError if the bytes are not an intact `kind`."""
    body = memoryview(data)[4:]
    if _checksum(body) != data[:4]:
        raise ValueError("a checksum does not match")
    value: T = _decoder(kind).decode(body)  # type: ignore[arg-type]
    return value
