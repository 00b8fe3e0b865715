"""The one step in which alerts begin and end."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.alerting.assessment import current_windows
from monitor.alerting.change import Change
from monitor.alerting.changes import Drift
from monitor.alerting.early_warnings import EarlyWarning, EarlyWarnings
from monitor.alerting.judges import Judges
from monitor.alerting.objectives import Verdict
from monitor.alerting.objectives_review import ObjectivesReview
from monitor.alerting.record import PastBreach
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model
from monitor.tracking.segments import WHOLE
from monitor.tracking.windows import Windows

Subject = Verdict | Change | EarlyWarning


@dataclass(frozen=True)
class Standing:
    """How one model stood at its last review."""

    verdicts: list[Verdict] = field(default_factory=list)
    """The whole model's, and then each segment's."""
    alarms: list[Change] = field(default_factory=list)
    """The changes that are in force."""
    current_windows: list[str] = field(default_factory=list)
    """The windows that speak of the present."""
    alerts: Mapping[Hashable, Subject] = field(default_factory=dict)
    """Those verdicts and changes that someone should hear of, by what they are about."""
    record: tuple[PastBreach, ...] = ()
    """Past and present breaches."""

    @property
    def breaches(self) -> list[Verdict]:
        return [each for each in self.alerts.values() if isinstance(each, Verdict) and each.state == "breached"]

    @property
    def early_warnings(self) -> list[EarlyWarning]:
        return [each for each in self.alerts.values() if isinstance(each, EarlyWarning)]


class Transition(NamedTuple):
    model: str
    subject: Subject
    began: bool
    """False if it has ended."""


class Reviewer:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.standings: dict[str, Standing] = {}
        """A standing that has not changed stays the same object."""
        self._objectives = ObjectivesReview(ledger)
        self._resting: dict[str, tuple[int, float]] = {}
        """Retired models with no breach or alarm: their writes, and until when their windows stay as they are."""

    def review(self, now: float, catching_up: bool, area_seconds: float, read_up_to: float) -> list[Transition]:
        """No alert begins or ends while catching up. Areas get `area_seconds` in all."""
        self._objectives.turns.begin(now, 0 if catching_up else area_seconds)
        transitions: list[Transition] = []
        for name, model in self._ledger.models.items():
            writes, until = self._resting.get(name, (-1, 0))
            if writes == model.writes and now < until and self._ledger.is_retired(model, now):
                continue
            before = self.standings.get(name, Standing())
            standing = self._standing(model, now, not catching_up, read_up_to)
            if name not in self.standings or standing != before:
                self.standings[name] = standing
            transitions += _transitions(name, before.alerts, standing.alerts)
        return transitions

    def _standing(self, model: Model, now: float, decides: bool, read_up_to: float) -> Standing:
        ledger, diagnosis = self._ledger, Diagnosis.of(model)
        doubts, breakdowns = Doubts(diagnosis), model.accumulator(Windows).freeze(ledger.end(now))
        verdicts = self._objectives.review(model, breakdowns, diagnosis, doubts, now, decides, read_up_to)
        alarms = model.accumulator(Drift).review(now, model.accumulator(Judges).breaches, may_raise=decides)
        alerts: dict[Hashable, Subject] = {(each.class_, each.metric, each.event): each for each in alarms}
        for each in verdicts:
            if each.state in ("breached", "unevaluable") and not each.is_echo:
                alerts[each.segment, each.class_, each.objective.metric, each.state, each.obstacle] = each
        warnings = model.accumulator(EarlyWarnings).review(diagnosis, doubts, ledger.end(now), now, decides)
        alerts |= {(each.metric, "estimate"): each for each in warnings}
        model.reviews += 1
        if (
            decides
            and ledger.is_retired(model, now)
            and not (alarms or warnings)
            and all(each.state != "breached" for each in verdicts)
        ):
            self._resting[model.name] = model.writes, min(each.until for each in breakdowns.values())
        current = list(current_windows(model, breakdowns[WHOLE.field], 0, now)) if ledger.live else []
        return Standing(verdicts, alarms, current, alerts, model.accumulator(Judges).breaches())


def _transitions(
    model: str, before: Mapping[Hashable, Subject], after: Mapping[Hashable, Subject]
) -> Iterator[Transition]:
    yield from (Transition(model, subject, False) for key, subject in before.items() if key not in after)
    yield from (Transition(model, subject, True) for key, subject in after.items() if _is_new(subject, before.get(key)))


def _is_new(subject: Subject, was: Subject | None) -> bool:
    """A breach is told again when its severity changes."""
    if isinstance(subject, Verdict) and isinstance(was, Verdict):
        return subject.objective.severity != was.objective.severity
    return was is None
