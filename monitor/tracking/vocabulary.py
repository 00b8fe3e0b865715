"""The codes that a model gives to its classes, within their limit."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec

from monitor.codec import Stored, stored_as
from monitor.config.settings import MAX_CLASSES, ModelSettings
from monitor.stats.events import NONE
from monitor.text import FOLDED_EARLIER, folded, without_zero_decimals

UNDECLARED, SURPLUS = -2, -3
"""In place of a class code: why a label was refused."""

OTHER_CLASS = "__other__"
"""The true labels outside `classes` for which there is no room."""

Use = Literal["actual", "predicted", "scores"]

# Predictions have room of their own, so a pooled label never equals its prediction, and accuracy stays exact.
_MOST_OUTSIDERS: Mapping[Use, int] = {"actual": 20, "predicted": 100}
_ESTABLISHED = 20
_MOST_WAITING = 10_000


class Classes(Stored, rename=stored_as("names seen words"), dict=True):
    """Once the limit is reached, only established classes count toward it, so junk cannot lock a real class out."""

    names: list[str] = msgspec.field(default_factory=list)
    seen: list[int] = msgspec.field(default_factory=list)
    words: list[str] = msgspec.field(default_factory=list)
    """Those of yes, no, true and false that were counted as 1 or 0."""

    def __post_init__(self) -> None:
        self._codes = {name: code for code, name in enumerate(self.names)}
        self._waiting: Counter[str] = Counter()
        self._settings = ModelSettings()
        self._outsiders: dict[str, int] = {}
        """By folded name, the codes of the classes outside `classes`."""
        self.renamed: dict[str, str] = {}
        """The stored classes that go on under another name."""

    def declare(self, settings: ModelSettings) -> None:
        self._settings = settings
        for code, name in enumerate(self.names):
            if (new := present_name(name, settings)) not in self._codes:
                self.names[code] = self.renamed[name] = new
                self._codes[new] = self._codes.pop(name)
        for name in settings.classes or filter(None, [settings.positive]):
            self.ensure(name)
        declared = set(settings.classes or self.names)
        self._outsiders = {name.casefold(): code for name, code in self._codes.items() if name not in declared}

    def code(self, name: str | None) -> int | None:
        return None if name is None else self._codes.get(name)

    def knows(self, label: str) -> bool:
        """Whether `admit` is sure to give it a code, as a true label."""
        return bool(self._settings.classes) or folded(label) in self._codes

    def ensure(self, name: str) -> int:
        if (name := self._settings.class_of(name)) not in self._codes:
            self._codes[name] = len(self.names)
            self.names.append(name)
            self.seen.append(0)
        return self._codes[name]

    def admit(self, label: str | None, events: int, use: Use = "actual") -> int:
        """The code for a label that so many events carry."""
        if label is None:
            return NONE
        written, label = label, self._settings.class_of(label)
        if written != label and written.isalpha():
            self.note_words([written.lower()])
        code = self._codes.get(label)
        if code is None or self._settings.classes:
            if declared := self._settings.spelling(label):
                code = self._codes[declared]
            elif self._settings.classes:
                if (code := self._outsider(label, use)) == UNDECLARED:
                    return UNDECLARED
            elif len(self.names) < MAX_CLASSES or self._has_earned_a_place(label, events):
                code = self.ensure(label)
                if label == "0" and len(self.names) < MAX_CLASSES:
                    self.ensure("1")  # It may be the positive class before it ever occurs.
            else:
                return SURPLUS
        self.seen[code] += events
        return code

    def note_words(self, words: Iterable[str]) -> None:
        self.words = sorted({*self.words, *words})

    def _outsider(self, label: str, use: Use) -> int:
        if use == "scores":
            return UNDECLARED
        if label.casefold() not in self._outsiders and len(self._outsiders) >= _MOST_OUTSIDERS[use]:
            if use == "predicted":
                return UNDECLARED
            label = OTHER_CLASS
        if label.casefold() not in self._outsiders:
            self._outsiders[label.casefold()] = self.ensure(label)
        return self._outsiders[label.casefold()]

    def _has_earned_a_place(self, label: str, events: int) -> bool:
        self._waiting[label] += events
        sightings = self._waiting[label]
        if len(self._waiting) > _MOST_WAITING:
            common = self._waiting.most_common(_MOST_WAITING // 2)
            self._waiting = Counter({name: count - 1 for name, count in common if count > 1})
        if sightings < _ESTABLISHED or sum(seen >= _ESTABLISHED for seen in self.seen) >= MAX_CLASSES:
            return False
        self.seen[self.ensure(label)] = sightings - events
        return True


def present_name(stored: str, settings: ModelSettings) -> str:
    """A class may have been counted as 0 while "no" was read so, or as 1.000e+00 while that was read as text."""
    name = without_zero_decimals(stored)
    return (settings.only_word_for(name) if name in FOLDED_EARLIER else None) or name


def refusal(code: int, label: str | None) -> tuple[str, str]:
    """The reason and the words for a label that `Classes.admit` refused."""
    reasons: Mapping[int, tuple[str, str]] = {
        UNDECLARED: ("unknown_class", "is not one of `classes`: add it there, or map it with `label_map`"),
        SURPLUS: ("too_many_classes", f"would pass the limit of {MAX_CLASSES:,} classes"),
    }
    reason, words = reasons[code]
    return reason, f"the label {label!r} {words}"
