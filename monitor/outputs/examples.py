"""The latest misses and false alarms, as /api/examples and the page give them."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from monitor.events.positions import position_in
from monitor.outputs.report import Json
from monitor.snapshot import ModelView
from monitor.stats.arrays import Floats
from monitor.stats.events import SCORE
from monitor.stats.examples import Examples, Side
from monitor.tracking.doubts import BY_PREDICTION, Window
from monitor.tracking.segments import WHOLE, Segment

Outcome = Literal["fn", "fp"]

SIDES: Mapping[Outcome, Side] = {"fn": "actual", "fp": "predicted"}
OFF = "off"


class Absence(NamedTuple):
    kind: str
    """OFF, or the kind of the doubt that withholds them."""
    words: str


def why_no_examples(model: ModelView) -> Absence | None:
    """None if the model's errors are listed, even if it has had none."""
    if not model.settings.examples.keep:
        return Absence(OFF, "Examples are off, since `examples.keep` is 0.")
    windows = model.breakdowns[WHOLE.field].windows
    for doubt in model.doubts.about(None):
        # An unfair sample bends the rates, but each error in it is a real one.
        if doubt.withholds >= BY_PREDICTION and doubt.kind != "biased_labels":
            seen = (Window(name, each.counts.of(0)) for name, each in windows.items())
            if any(doubt.in_window(model.diagnosis, each, 0) for each in seen):
                notice = model.doubts.notices.get(doubt.kind, "")
                return Absence(doubt.kind, f"Examples are withheld, since they may be no errors. {notice}".strip())
    return None


def examples_json(model: ModelView, outcome: Outcome, code: int | None, segment: Segment = WHOLE) -> list[Json]:
    """Newest first. With no `code`, those of the positive class, or else all errors."""
    values = model.breakdowns[segment.field].values
    if not model.examples or segment.value not in values or why_no_examples(model):
        return []
    code = model.diagnosis.positive if code is None else code
    own = model.examples.latest(
        model.settings.examples.keep,
        None if code is None else (SIDES[outcome], code),
        None if segment == WHOLE else (segment.field, values.index(segment.value)),
    )
    classes, ids = model.diagnosis.classes, own.names.get("id")
    columns = own.time, _scores(model, own, outcome, code), own.actual, own.predicted
    return [
        {
            "time": None if time != time else time,
            "score": None if score != score else score,
            "actual": classes[actual],
            "predicted": classes[predicted],
            "position": position_in(own, row),
        }
        | ({"id": ids.at(row) if ids else None} if model.settings.examples.ids else {})
        for row, (time, score, actual, predicted) in enumerate(zip(*(each.tolist() for each in columns), strict=True))
    ]


def _scores(model: ModelView, examples: Examples, outcome: Outcome, code: int | None) -> Floats:
    """The class's own, or else the single score. Among all errors, the class is the predicted one."""
    missing = np.full(len(examples), np.nan)
    single = missing if model.diagnosis.misreading.cannot_turn_confidence else examples.scores_of(SCORE)
    own = examples.arrays.get("actual_score" if outcome == "fn" and code is not None else "predicted_score", missing)
    first, second = (single, own) if code == model.diagnosis.positive else (own, single)
    return np.where(np.isnan(first), second, first)
