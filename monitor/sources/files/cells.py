"""Turn the spellings of spreadsheets and databases into plain ones."""

import re

from monitor.errors import MonitorError
from monitor.sources.files.roles import NOT_AVAILABLE, Roles

_ALWAYS_MISSING = frozenset({"NULL", "null", "(null)", r"\N", "#N/A", "#NV", "<NA>", "NaN", "nan", "NaT"})
_UNKNOWN = re.compile(r"(?:[0-9]+:)?\?")  # Weka puts a class's number before its name, even where there is none.
_BEST_MARK = re.compile(r"\*[0-9.]+(?:[eE]-[0-9]+)?")  # And a star before the predicted class's probability.

_KIN = {
    "NA": re.compile(r"(?!OK|NO)[A-Z]{2}|APAC|APJ|ANZ|ASIA|EMEA|MEA|MENA|LATAM|AMER|ROW"),
    "?": re.compile(r"[.,;:!]"),
}
"""Beside regions, countries or punctuation, these marks of a missing label may well be classes."""

_PLAIN_NUMBER_BYTES = b"0123456789.eE+-"
_MINUS_SIGN = "\N{MINUS SIGN}"
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3})+),\d+(?:[eE][-+]?\d+)?")
_COMMA_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,})")
_TO_POINT = str.maketrans(",", ".", ". \xa0\u202f")


def is_number(cell: str) -> bool:
    return len(cell) < 100 and _NUMBER.fullmatch(cell) is not None


class ColumnCleaner:
    def __init__(self, *, na_is_text: bool, decimal_comma: bool, holds_scores: bool = False) -> None:
        self._holds_scores = holds_scores
        self._missing = _ALWAYS_MISSING if na_is_text else _ALWAYS_MISSING | NOT_AVAILABLE
        self._decimal_comma = decimal_comma

    def clean(self, raw: list[str]) -> list[str]:
        """Trimmed cells, empty where a value is missing, and with a point in decimal numbers."""
        if not "".join(raw).encode().translate(None, _PLAIN_NUMBER_BYTES):
            return raw
        cells = list(map(str.strip, raw))
        if not self._missing.isdisjoint(cells):
            cells = ["" if cell in self._missing else cell for cell in cells]
        text = "".join(cells)
        if self._holds_scores and ("*" in text or "?" in text):
            cells = ["" if cell == "?" else cell[1:] if _BEST_MARK.fullmatch(cell) else cell for cell in cells]
        if _MINUS_SIGN in text:
            cells = [plain if is_number(plain := cell.replace(_MINUS_SIGN, "-")) else cell for cell in cells]
        if "," in text:
            # 1,234 is left for the decoder to refuse, unless the column shows elsewhere what its comma means.
            self._decimal_comma = self._decimal_comma or any(
                _DECIMAL_COMMA.fullmatch(cell) and not _COMMA_OR_THOUSANDS.fullmatch(cell) for cell in cells
            )
            cells = list(map(self._plain_number, cells))
        return cells

    def _plain_number(self, cell: str) -> str:
        if self._decimal_comma and _DECIMAL_COMMA.fullmatch(cell):
            return cell.translate(_TO_POINT)
        return cell.replace(",", "") if _THOUSANDS.fullmatch(cell) else cell


class LabelCleaner(ColumnCleaner):
    """One serves all of a table's label columns, since they share their classes."""

    def __init__(self, name: str, roles: Roles, *, decimal_comma: bool) -> None:
        na_is_text = roles.labels <= roles.na_is_text
        super().__init__(na_is_text=na_is_text, decimal_comma=decimal_comma)
        self._name, self._unknown_is_text = name, "?" in roles.named
        self._marks_seen: set[str] = set()
        self._kin_seen: dict[str, str] = {}
        is_settled = {"NA": na_is_text, "?": self._unknown_is_text}
        self._kin = {mark: kin for mark, kin in _KIN.items() if not (roles.has_classes or is_settled[mark])}

    def clean(self, raw: list[str]) -> list[str]:
        distinct = sorted(set(raw))
        cells = super().clean(distinct)
        for mark, kin in self._kin.items():
            if mark in map(str.strip, distinct):
                self._marks_seen.add(mark)
            if other := next(filter(kin.fullmatch, cells), None):
                self._kin_seen.setdefault(mark, other)
            if mark in self._marks_seen and mark in self._kin_seen:
                raise MonitorError(
                    f"{self._name} has the label {mark!r} beside {self._kin_seen[mark]!r}, so it may be a class or a "
                    f"missing label: list the `classes` (--classes), with {mark!r} if it is one"
                )
        if not self._unknown_is_text:
            cells = ["" if _UNKNOWN.fullmatch(cell) else cell for cell in cells]
        return raw if cells == distinct else list(map(dict(zip(distinct, cells, strict=True)).__getitem__, raw))
