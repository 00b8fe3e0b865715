"""Turn the spellings of spreadsheets and databases into plain ones."""

import re

from monitor.config.settings import Settings, listed

_NOT_AVAILABLE = frozenset({"NA", "N/A", "n/a"})
_ALWAYS_MISSING = frozenset({"NULL", "null", "(null)", r"\N", "#N/A", "#NV", "<NA>", "NaN", "nan", "NaT"})

_PLAIN_NUMBER_BYTES = b"0123456789.eE+-"
_MINUS_SIGN = "\N{MINUS SIGN}"
_NUMBER = re.compile(r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][-+]?\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:\d*|[1-9]\d{0,2}(?:[. \xa0\u202f]\d{3})+),\d+(?:[eE][-+]?\d+)?")
_COMMA_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,})")
_TO_POINT = str.maketrans(",", ".", ". \xa0\u202f")


def fields_where_na_is_text(settings: Settings) -> set[str]:
    """Segments, where NA may be North America; and the label fields, if the settings name NA as a label."""
    labels = [*settings.label_map.actual, *settings.label_map.predicted]
    for model in map(settings.for_model, ("default", *settings.models)):
        labels += [*(model.classes or []), model.positive or ""]
    fields = set(settings.segments)
    if any(label.upper() in _NOT_AVAILABLE for label in labels):
        for field in (settings.fields.actual, settings.fields.predicted, settings.labels.fields.actual or []):
            fields.update(listed(field))
    return fields


def is_number(cell: str) -> bool:
    return len(cell) < 100 and _NUMBER.fullmatch(cell) is not None


class ColumnCleaner:
    def __init__(self, *, na_is_text: bool, decimal_comma: bool) -> None:
        self._missing = _ALWAYS_MISSING if na_is_text else _ALWAYS_MISSING | _NOT_AVAILABLE
        self._decimal_comma = decimal_comma

    def clean(self, raw: list[str]) -> list[str]:
        """Trimmed cells, empty where a value is missing, and with a point in decimal numbers."""
        if not "".join(raw).encode().translate(None, _PLAIN_NUMBER_BYTES):
            return raw
        cells = list(map(str.strip, raw))
        if not self._missing.isdisjoint(cells):
            cells = ["" if cell in self._missing else cell for cell in cells]
        text = "".join(cells)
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
