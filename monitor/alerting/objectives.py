"""A model's objectives: the judges that follow them, and how each stands."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from monitor import codec
from monitor.codec import Stored, stored_as
from monitor.config.settings import Objective
from monitor.stats.arrays import Codes
from monitor.stats.judge import ERRORS_AND_SUCCESSES, AreaJudge, Evidence, Limit, RateJudge
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.increment import Counts, Increment
from monitor.tracking.model import Accumulator, Model, Part
from monitor.tracking.segments import WHOLE, Segment

OBSTACLES = {
    "no_positive_class": "there is no positive class: set `positive`, or the objective's `class`",
    "unknown_class": "its class does not occur: check `positive` and the objective's `class`",
    "no_predictions": "the labelled events have no prediction: set `fields.predicted`, or `threshold` and `classes`",
    "no_scores": "the labelled events have no score for its class: set `fields.score` or `fields.scores`",
    "ambiguous_labels": "labels differ only in letter case: set `classes`",
    "biased_labels": "the labels are not a fair sample: set `labels.default_label` and `labels.default_after`",
    "unmatched_labels": "no label has the id of a prediction: check `fields.id` and `labels.fields.id`",
    "no_current_window": "labelled events reach no window able to page: check their times, and `windows`",
}


class Verdict(NamedTuple):
    objective: Objective
    limit: Limit
    segment: Segment
    class_: str | None
    state: Literal["holds", "breached", "waiting", "unevaluable"]
    obstacle: str | None = None
    """For an unevaluable objective, a key of OBSTACLES."""
    window: str | None = None
    evidence: Evidence | None = None
    effect: float = 1.0
    since: float | None = None

    @property
    def value(self) -> float | None:
        return self.evidence and self.limit.as_error_rate(self.evidence.rate)

    @property
    def bound(self) -> float | None:
        """The best value that the evidence leaves plausible."""
        return self.evidence and self.limit.bound(self.evidence, self.effect)


class Panel(Stored, rename=stored_as("rates areas")):
    """One objective's judges in one field, by segment."""

    rates: dict[int, RateJudge] = msgspec.field(default_factory=dict)
    areas: dict[int, AreaJudge] = msgspec.field(default_factory=dict)

    def judge(self, objective: Objective, segment: int) -> RateJudge | AreaJudge:
        if objective.metric in ERRORS_AND_SUCCESSES:
            return self.rates.get(segment) or self.rates.setdefault(segment, RateJudge())
        return self.areas.get(segment) or self.areas.setdefault(segment, AreaJudge())


class Judges(Accumulator):
    """Shows the judges the order in which errors come. The rest they read from the windows, when they review."""

    kinds = ("judges",)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.panels = {
            field: [(each, Panel()) for each in model.settings.objectives or [] if each.per_segment == bool(field)]
            for field in (WHOLE.field, *model.state.segments)
        }

    def add(self, increment: Increment) -> None:
        diagnosis = None
        for field, objective, panel in self._each():
            diagnosis = diagnosis or Diagnosis.of(self.model)
            if (code := diagnosis.code_of(objective.class_)) is None:
                continue
            rate = objective.metric if objective.metric in ERRORS_AND_SUCCESSES else "recall"
            hits_are_errors = rate == "false_positive_rate"
            for segment, trials in increment.trials_by_segment(field, rate, code):
                clustering = panel.judge(objective, segment).clustering
                if isinstance(trials, Counts):
                    errors = trials.hits if hits_are_errors else trials.misses
                    clustering.add_stretches(np.array([errors]), np.array([sum(trials)]))
                else:
                    clustering.add(trials if hits_are_errors else ~trials)

    def merge_segments(self, field: str, codes: Codes) -> None:
        for _, panel in self.panels[field]:
            panel.rates = {segment: judge for segment, judge in panel.rates.items() if codes[segment] == segment}
            panel.areas = {segment: judge for segment, judge in panel.areas.items() if codes[segment] == segment}

    def encode(self) -> Iterator[tuple[Part, bytes]]:
        return ((_part(field, objective), codec.encode(panel)) for field, objective, panel in self._each())

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        for field, objective, panel in self._each():
            if data := parts.get(_part(field, objective)):
                stored = codec.decode(data, Panel)
                panel.rates, panel.areas = stored.rates, stored.areas
        return []

    def _each(self) -> Iterator[tuple[str, Objective, Panel]]:
        return ((field, objective, panel) for field, own in self.panels.items() for objective, panel in own)


def _part(field: str, objective: Objective) -> Part:
    return Part("judges", field, window=f"{objective.metric} {objective.limit!r} {objective.class_ or ''}")
