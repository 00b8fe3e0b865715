"""Where records lie in their topic or file. They travel as columns, and become text only when one is shown."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitor.stats.arrays import Ints
from monitor.stats.columns import Column, Columns, Names


@dataclass(frozen=True, eq=False)
class Positions:
    origin: Names
    """What comes before each number: "predictions[3] offset", or "events.csv line"."""
    numbers: Ints
    items: Ints | None = None
    """In a JSON array, which may be all on one line."""

    @staticmethod
    def of(origin: str, numbers: Sequence[int], items: Sequence[int] | None = None) -> "Positions":
        own = np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else np.array(numbers, np.int64)
        return Positions(Names(np.zeros(len(own), np.int32), [origin]), own, None if items is None else np.array(items))

    def __call__(self, row: int) -> str:
        return _written(self.origin.at(row), self.numbers[row], None if self.items is None else self.items[row])

    def columns(self, record_of: Ints | None) -> dict[str, Column]:
        """For events that come from these records, or else one from each."""
        items = None if self.items is None else self.items.astype(np.float64)
        own = Columns.of(origin=self.origin, number=self.numbers.astype(np.float64), item=items)
        return (own if record_of is None else own[record_of]).columns


def in_batch(position: str, element: int) -> str:
    return f"{position}, element {element}"


def position_in(events: Columns, row: int) -> str | None:
    """None where the source gave none, or where the prediction has waited since before positions were kept."""
    if "origin" not in events.names or (origin := events.names["origin"].at(row)) is None:
        return None

    def whole(name: str) -> int | None:
        return int(own[row]) if (own := events.arrays.get(name)) is not None and not np.isnan(own[row]) else None

    record, element = _written(origin, whole("number"), whole("item")), whole("element")
    return record if element is None else in_batch(record, element)


def _written(origin: str | None, number: int | None, item: int | None) -> str:
    return f"{origin} {number}" + ("" if item is None else f" (item {item})")
