"""Tallies and other state as bytes: MessagePack behind a checksum."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar
from zlib import crc32

import msgspec
import numpy as np

T = TypeVar("T")

_DTYPES = {"<f8", "<f4", "<i8", "<i4", "<i2", "|i1", "|b1"}


def stored_as(names: str = "", **renamed: str) -> Callable[[str], str]:
    """Declares the names that a class's fields have on disk. A field that is renamed passes `new_name="stored"`."""
    declared = {name: name for name in names.split()} | renamed

    def stored_name(field: str) -> str:
        if field not in declared:
            raise TypeError(f"the field {field!r} has no stored name: declare it in stored_as()")
        return declared[field]

    return stored_name


class Stored(msgspec.Struct, forbid_unknown_fields=True, rename=stored_as()):
    """A subclass passes `rename=stored_as(...)`. Decoding a name that it does not declare is an error."""


class StoredValue(msgspec.Struct, forbid_unknown_fields=True, rename=stored_as(), frozen=True, weakref=True):
    """The same, for what never changes."""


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


def encode(value: object) -> bytes:
    body = _encoder.encode(value)
    return crc32(body).to_bytes(4) + body


def decoder_of(kind: type[T]) -> Callable[[bytes], T]:
    """The decoder raises ValueError if the bytes are not an intact `kind`."""
    unpack: Callable[[bytes], T] = _decoder(kind).decode  # type: ignore[arg-type]

    def checked(data: bytes) -> T:
        body = data[4:]
        if not data.startswith(crc32(body).to_bytes(4)):
            raise ValueError("a checksum does not match")
        try:
            return unpack(body)
        except msgspec.DecodeError as error:  # Before msgspec 0.21 it is no ValueError.
            raise ValueError(str(error)) from None

    return checked


def decode(data: bytes, kind: type[T]) -> T:
    return decoder_of(kind)(data)
