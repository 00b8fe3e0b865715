"""How an objective stands."""

import math
from typing import Literal, NamedTuple

from scipy.special import ndtri

from monitor.config.settings import Objective
from monitor.stats.limits import Evidence, Limit, with_odds_times
from monitor.stats.sequential import Pace, SequentialTest
from monitor.tracking.segments import Segment

OBSTACLES = {
    "no_positive_class": "there is no positive class: set `positive`, or the objective's `class`",
    "unknown_class": "its class does not occur: check `positive` and the objective's `class`",
    "no_predictions": "the events have no prediction: set `fields.predicted`, or `threshold` and `classes`",
    "no_scores": "the labelled events have no score for its class: set `fields.score` or `fields.scores`",
    "ambiguous_labels": "labels differ only in letter case: set `classes`",
    "mismatched_labels": "labels and predictions use different names: set `label_map`, or check `fields.predicted`",
    "score_of_predicted_class": "the score may not be the positive class's: check `score_of`, or set `fields.scores`",
    "partial_scores": "events have scores for only their likeliest classes: send them all in `fields.scores`",
    "biased_labels": "the labels are not a fair sample: set `labels.default_label` and `labels.default_after`",
    "unmatched_labels": "no label has the id of a prediction: check `fields.id` and `labels.fields.id`",
    "unreviewed_flags": "too few flags have a review after a day: check the review queue, and the labels topic",
    "late_labels": "many flags that look false are still to get their real label: raise `labels.default_after`",
    "undeclared_labels": "all its labels, or all its predictions, are outside `classes`: set `label_map`",
    "no_times": "the events have no times: set `fields.timestamp`",
    "no_incident_truth": "nothing says what was an incident: label both classes, or give the incidents as ranges",
    "unmatched_ranges": "no range meets any events: check their entities, models and times, and `fields.entity`",
    "unfollowed_events": "many events are left out of incidents: key the records by entity, and check their times",
    "always_flagging": "much is flagged outside incidents, so alarms run together and catch incidents by chance",
    "open_range": "a range has long been open, and hides false alarms: give its `end`",
    "no_current_window": "labelled events reach no window able to page: check their times, and `windows`",
}
STATES = ("breached", "unevaluable", "doubtful", "waiting", "holds")
"""Worst first."""

_CLEAR_FAULT = 4
"""A fault with this many times the odds of an error that the limit allows: 0.5, for a recall of 0.8."""

State = Literal["holds", "doubtful", "breached", "waiting", "unevaluable"]


class RateTraffic(NamedTuple):
    test: SequentialTest
    effect: float
    pace: Pace
    wait: float = 0.0
    """The seconds until an error counts."""

    def seconds_to_page(self, rate: float) -> float:
        per_trial = self.pace.seconds / self.pace.trials
        return self.wait + max(
            self.test.trials_to_page(rate, self.effect, per_trial) * per_trial, self.pace.seconds / self.pace.batches
        )


class AreaTraffic(NamedTuple):
    limit: Limit
    windows: tuple[tuple[float, Evidence], ...]
    """The seconds that each spans, and its evidence."""

    def seconds_to_page(self, rate: float) -> float:
        """Until the fault has filled enough of some window to take its bound past the limit."""
        allowed, times = self.limit.allowed, []
        for seconds, seen in self.windows:
            needed = allowed + ndtri(self.limit.confidence) * math.sqrt(allowed * (1 - allowed) / seen.trials)
            if seen.rate < needed < rate:
                times.append(float(seconds * (needed - seen.rate) / (rate - seen.rate)))
        return min(times, default=math.inf)


class Verdict(NamedTuple):
    objective: Objective
    limit: Limit
    """Of two, the one in question."""
    segment: Segment
    class_: str | None
    state: State
    window: str | None = None
    evidence: Evidence | None = None
    effect: float = 1.0
    traffic: RateTraffic | AreaTraffic | None = None
    recovered: float | None = None
    cut_at: Literal["onset", "recovery"] | None = None
    """If the evidence is only the window's events since then."""
    missed_in: str | None = None
    """Though the evidence meets the limit, this window's bound is past it."""
    obstacle: str | None = None
    """For an unevaluable objective, a key of OBSTACLES."""
    is_deferred: bool = False
    """It waits because the monitor is catching up."""
    flags_most: bool = False
    """It is doubtful because flagging most events would meet the limit as well."""
    since: float | None = None
    onset: float | None = None
    """For a breach: the change began after this time."""
    excursion: Evidence | None = None
    """The evidence since then."""
    awaits_labels: bool = False
    """It is doubtful, and labels that are still to come could make it hold."""
    is_weighted: bool = False
    version: str | None = None
    former: Literal["alone", "repeats"] | None = None
    """For a breach by a version that no longer serves: whether the one before or after it has breached too."""
    is_echo: bool = False
    """It is a version's verdict, repeated for the whole model. Only the version's raises an alert."""

    @property
    def since_onset(self) -> "Verdict | None":
        """A breach as the events since the change show it, if that is worse than its window does."""
        if not (self.excursion and self.evidence and self.excursion.rate > self.evidence.rate):
            return None
        return self._replace(evidence=self.excursion, cut_at="onset")

    @property
    def value(self) -> float | None:
        return self.evidence and self.limit.as_value(self.evidence.rate)

    @property
    def bound(self) -> float | None:
        """The best value that the evidence leaves plausible."""
        return self.evidence and self.limit.bound(self.evidence, self.effect)

    @property
    def sensitivity(self) -> tuple[float, float] | None:
        """A value that is clearly past the limit, and about how many seconds it would take to page."""
        if self.traffic is None or self.limit.allowed == 1:
            return None
        rate = with_odds_times(self.limit.allowed, _CLEAR_FAULT) or 0.01
        value = (_CLEAR_FAULT * self.limit.value or 1.0) if self.limit.is_per_day else self.limit.as_value(rate)
        nearer = value if self.limit.is_per_day else min(value, 1 - value)
        value = round(value, 1 - math.floor(math.log10(nearer)))
        return value, self.traffic.seconds_to_page(self.limit.as_error_rate(value))


def more_pressing(*verdicts: Verdict) -> Verdict:
    """Of the verdicts on an objective's limits."""

    def odds_to_spare(each: Verdict) -> float:
        errors, trials = each.evidence or Evidence()
        return (trials - errors + 0.5) * each.limit.allowed / ((errors + 0.5) * (1 - each.limit.allowed) or 1e-300)

    return min(verdicts, key=lambda each: (STATES.index(each.state), each.former == "alone", odds_to_spare(each)))
