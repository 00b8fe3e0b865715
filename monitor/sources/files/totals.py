"""Tell a row of totals from an event whose first cell happens to be "total"."""

from collections.abc import Mapping

from monitor.sources.files.cells import is_number
from monitor.sources.files.columns import CellsAt
from monitor.sources.files.roles import Roles
from monitor.text import without_zero_decimals

TOTALS = frozenset({"Total", "TOTAL", "total", "Totals", "Total:", "Grand Total", "Subtotal", "Sum", "SUM"})

_ROWS_KEPT = 1000


class Totals:
    """An event has classes in its label columns. A row of totals has sums, means or nothing there."""

    def __init__(self, places: Mapping[str, int], roles: Roles) -> None:
        self._first_labels: dict[int, list[str]] = {place: [] for name, place in places.items() if name in roles.labels}
        self._classes = {"0", "1", *roles.named}
        self._starts_with_group = any(places.get(name) == 0 for name in roles.groups)

    def note_row(self, cells: list[str]) -> None:
        for place, labels in self._first_labels.items():
            if len(labels) < _ROWS_KEPT:
                labels.append(_plain(cells[place]))

    def note_columns(self, column: CellsAt) -> None:
        for place, labels in self._first_labels.items():
            if room := _ROWS_KEPT - len(labels):
                labels += map(_plain, column(place)[:room])

    def include(self, cells: list[str]) -> bool:
        if cells[0] not in TOTALS or not all(is_number(cell) for cell in cells[1:] if cell):
            return False
        own = [(_plain(cells[at]), above) for at, above in self._first_labels.items() if any(cells[at : at + 1])]
        if not own or not all(self._is_class(label) for label, _ in own):
            return True
        return not self._starts_with_group and all(_is_sum(label, above) for label, above in own)

    def _is_class(self, label: str) -> bool:
        return label in self._classes or any(label in above for above in self._first_labels.values())


def _plain(cell: str) -> str:
    return without_zero_decimals(cell.strip())


def _is_sum(label: str, above: list[str]) -> bool:
    numbers = [float(each.replace(",", ".")) for each in above if is_number(each)] if len(above) < _ROWS_KEPT else []
    return len(numbers) > 1 and label == f"{sum(numbers):g}"
