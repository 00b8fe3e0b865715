"""Summaries of format 1. The classes here are frozen: they describe what that release wrote."""

from typing import Any

import msgspec
from msgspec.structs import replace

from monitor.config.settings import Settings
from monitor.stats.single_tally import SingleTally, combined
from monitor.tracking.segments import Segment
from monitor.tracking.tallied import Piece, Tallied
from monitor.tracking.vocabulary import present_name

_FOLDS_ALL_WORDS = "folds_all_words"


class _Piece(msgspec.Struct):
    segment: Segment
    time: float
    tally: SingleTally


class _Model(msgspec.Struct):
    name: str
    terms: dict[str, Any]
    classes: list[str]
    thresholded: bool
    ranked: bool
    future: int
    pieces: list[_Piece]

    def upgraded(self) -> Tallied:
        pieces = [
            Piece(each.segment.field, [each.segment.value], each.time, combined({0: each.tally}))
            for each in self.pieces
        ]
        terms = self.terms | {_FOLDS_ALL_WORDS: True, "score_of": "positive"}
        return Tallied(self.name, terms, self.classes, self.thresholded, self.ranked, self.future, pieces)


class Summary(msgspec.Struct):
    worker: str
    behind_since: float | None
    rejected: dict[str, int]
    rejection_examples: dict[str, str]
    model: _Model | None


def as_declared(tallied: Tallied, settings: Settings) -> Tallied:
    """In format 1, "no" was the class 0 even among many."""
    if not tallied.terms.get(_FOLDS_ALL_WORDS):
        return tallied
    own, terms = settings.for_model(tallied.name), dict(tallied.terms)
    if terms.get("classes"):
        terms["classes"] = [present_name(name, own) for name in terms["classes"]]
    if own.positive and terms.get("positive"):
        terms["positive"] = present_name(terms["positive"], own)
    return replace(tallied, terms=terms, classes=[present_name(name, own) for name in tallied.classes])
