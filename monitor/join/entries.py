"""Entries in columns, a row for each id.

A row has room for one prediction and one label, which is what nearly every id has. Any other entry is packed into
the row's tail.
"""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from monitor.join.entry import KEY_BYTES, Entry, Prediction, reading_joins
from monitor.join.names import UNLISTED, NameList
from monitor.stats.arrays import Floats, Ints, Mask, Selection
from monitor.stats.events import NONE

Keys = NDArray[np.void]
Tails = NDArray[np.object_]
SmallCodes = NDArray[np.int16]

KEY = np.dtype(f"V{KEY_BYTES}")

_TYPES: list[Any] = [KEY, "f8", "?", "?", "i2", "i2", "f8", "i2", "f8", "O", "f8", "i2", "f8", "i2", "i4", "i2", "f8"]
_NO_PREDICTION = (0.0, NONE, np.nan, b"", 0.0, NONE, 0.0, NONE, 0, NONE, 0.0)
_EMPTY = (bytes(KEY_BYTES), 0.0, False, False, NONE, NONE, *_NO_PREDICTION)

_pack, _unpack = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(Entry).decode


class Entries(msgspec.Struct):
    key: Keys
    due: Floats
    is_packed: Mask
    claimed: Mask
    label_name: SmallCodes
    """A code in the NameList; NONE without a label."""
    model: SmallCodes
    """The same; NONE without a prediction. The columns from here on are those of a Prediction."""
    time: Floats
    predicted: SmallCodes
    score: Floats
    tail: Tails
    """What the prediction carries, or else the packed entry."""
    counted_at: Floats
    label: SmallCodes
    labelled_at: Floats
    """The label's time, whether or not it has met the prediction."""
    counted_as: SmallCodes
    counted_in_run: NDArray[np.int32]
    origin: SmallCodes
    number: Floats

    @staticmethod
    def empty(length: int, **columns: Any) -> "Entries":
        """`columns` are the values, one or one a row, of those that are not empty."""
        values = (dict(zip(Entries.__struct_fields__, _EMPTY, strict=True)) | columns).values()
        entries = Entries(*(np.empty(length, kind) for kind in _TYPES))
        for column, value in zip(astuple(entries), values, strict=True):
            column[:] = value
        return entries

    @staticmethod
    def concatenate(parts: Sequence["Entries"]) -> "Entries":
        return Entries(*map(np.concatenate, zip(*map(astuple, parts or [Entries.empty(0)]), strict=True)))

    @staticmethod
    def of(keys: Keys, entries: Sequence[Entry], names: NameList) -> "Entries":
        return _in_columns(keys, [_row_of(entry, names) for entry in entries])

    @staticmethod
    def of_predictions(keys: Sequence[bytes], predictions: Sequence[Prediction]) -> "Entries":
        """Only their own columns are filled."""
        return _in_columns(key_column(keys), [_EMPTY[1:6] + astuple(each)[1:-1] for each in predictions])

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, rows: Selection) -> "Entries":
        return Entries(*(column[rows] for column in astuple(self)))

    def __setitem__(self, rows: Selection, entries: "Entries") -> None:
        for column, values in zip(astuple(self), astuple(entries), strict=True):
            column[rows] = values

    @property
    def has_prediction(self) -> Mask:
        return np.not_equal(self.model, NONE)

    @property
    def has_label(self) -> Mask:
        return np.not_equal(self.label_name, NONE)

    @property
    def tail_bytes(self) -> int:
        return sum(map(len, self.tail.tolist()))

    @property
    def is_empty(self) -> Mask:
        return ~(self.is_packed | self.has_prediction | self.has_label)

    def tolist(self, names: NameList) -> list[Entry]:
        entries, columns = [], [column.tolist() for column in astuple(self)[1:]]
        heads = zip(*columns[:5], self.labelled_at.tolist(), self.tail.tolist(), strict=True)
        with reading_joins():
            for head, prediction in zip(heads, zip(*columns[5:], strict=True), strict=True):
                due, is_packed, claimed, label_name, model, labelled_at, tail = head
                if is_packed:
                    entries.append(_unpack(tail))
                else:
                    predictions = [] if model == NONE else [Prediction(names[model], *prediction)]
                    labels = [] if label_name == NONE else [(labelled_at, names[label_name])]
                    entries.append(Entry(predictions, labels, claimed, due))
        return entries


def with_carried(change: Callable[[bytes], bytes], tail: bytes, is_packed: bool) -> bytes:
    """A row's tail, with a change to what each of its predictions carries."""
    if not is_packed:
        return change(tail)
    entry = _unpack(tail)
    for prediction in entry.predictions:
        prediction.carried = change(prediction.carried)
    return _pack(entry)


def key_column(keys: Sequence[bytes]) -> Keys:
    return np.frombuffer(b"".join(keys), KEY)


def prefixes_of(keys: Keys) -> Ints:
    """The first 63 bits of each, which sort as the keys do."""
    halves = np.ascontiguousarray(keys).view([("high", ">u8"), ("low", ">u4")])
    return np.asarray(halves["high"] >> 1, dtype=np.int64)


def _in_columns(keys: Keys, rows: Sequence[tuple[Any, ...]]) -> Entries:
    if not rows:
        return Entries.empty(0)
    columns = zip(zip(*rows, strict=True), _TYPES[1:], strict=True)
    return Entries(keys, *(np.fromiter(values, kind, len(rows)) for values, kind in columns))


def _row_of(entry: Entry, names: NameList) -> tuple[Any, ...]:
    predictions, labels = entry.predictions, entry.labels
    if len(predictions) <= 1 and len(labels) <= 1:
        if predictions:
            names.add([predictions[0].model, *(name for _, name in labels if predictions[0].label != NONE)])
        model = names.code(predictions[0].model) if predictions else NONE
        label_name, labelled_at = (names.code(labels[0][1]), labels[0][0]) if labels else (NONE, 0.0)
        if UNLISTED not in (model, label_name):
            own = astuple(predictions[0])[1:-1] if predictions else _NO_PREDICTION
            return entry.due, False, entry.claimed, label_name, model, *own[:6], labelled_at, *own[7:]
    return entry.due, True, False, NONE, NONE, *_NO_PREDICTION[:3], _pack(entry), *_NO_PREDICTION[4:]
