"""Users' text: how labels are spelled, and how any text is shown safely."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

MAX_LABEL_LENGTH = 256

FOLDED_EARLIER = {"0": " 0", "1": " 1"}
"""Marks a stored label that may have been a word or a digit. No other label starts with a space."""

_DIGITS = {"true": "1", "yes": "1", "false": "0", "no": "0", " 1": "1", " 0": "0"}
_NUMBER = re.compile(r"([0-9]+)")
_WHOLE_NUMBER_WITH_POINT = re.compile(r"(-?(?:0|[1-9][0-9]*))\.0+")
_AS_PRINTF_WRITES_IT = re.compile(r"-?[0-9](?:\.|(?=[eE]))([0-9]*)[eE]\+([0-9]{2})")


def name_of(value: object) -> str | None:
    """Spell a JSON scalar as a model, segment or id. None if it is missing; ValueError if it cannot be a name."""
    if value is None or value != value:
        return None
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int | float):
        raise ValueError("is not text, a number or a boolean")
    name = unicodedata.normalize("NFC", str(value).strip())
    if len(name) > MAX_LABEL_LENGTH:
        raise OverflowError(f"is longer than the limit of {MAX_LABEL_LENGTH} characters")
    # A lone surrogate has no UTF-8 form, and one would break the whole exposition.
    return name.encode("utf-8", "backslashreplace").decode() or None


def entity_of(value: object) -> str | None:
    """A column of numbers that has a blank is often saved with 7.0 for 7."""
    return (name := name_of(value)) and without_zero_decimals(name)


def label_of(value: object) -> str | None:
    """Spell a JSON scalar as a class: 1, 1.0, "1", true and "yes" are all "1". None if it is missing."""
    label = written_label(value)
    return label and folded(label)


def written_label(value: object) -> str | None:
    """Like `label_of`, but words stay words: only a model's classes tell whether "no" is 0, or Norwegian."""
    name = without_zero_decimals(name_of(int(value) if isinstance(value, bool) else value) or "")
    return None if name.lower() in ("", "nan") else name


def folded(label: str) -> str:
    """Yes and true are 1; no and false are 0."""
    return _DIGITS.get(label.lower(), label)


def without_zero_decimals(name: str) -> str:
    """7.0 and numpy's 7.000e+00 are 7. Codes such as 1e5 stay, and so does 1.23E+11, which has lost digits."""
    if "." not in name and "+" not in name:
        return name
    if whole := _WHOLE_NUMBER_WITH_POINT.fullmatch(name):
        return whole[1]
    if (parts := _AS_PRINTF_WRITES_IT.fullmatch(name)) and len(parts[1].rstrip("0")) <= int(parts[2]) <= len(parts[1]):
        return str(int(Decimal(name)))
    return name


@lru_cache(maxsize=2**14)
def natural(name: str) -> tuple[list[str | int], str]:
    """A key that sorts m2 before m10."""
    return [int(part) if place % 2 else part for place, part in enumerate(_NUMBER.split(name))], name


def natural_order(names: Sequence[str]) -> list[int]:
    return sorted(range(len(names)), key=lambda place: natural(names[place]))


def moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%SZ")


def printable(text: str) -> str:
    """Escape whatever a terminal would act on."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def excerpt(value: object, length: int = 40) -> str:
    """Quote the start of a value, so that no message holds a whole payload."""
    text = repr(value)
    return text if len(text) <= length else text[:length] + "..."


def first_few(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def place_in_any_case(name: str, names: Sequence[str]) -> int | None:
    """Where `name` is among `names`, if only one of them matches it in some letter case."""
    matches = [place for place, each in enumerate(names) if each.casefold() == name.casefold()]
    return matches[0] if len(matches) == 1 else None
