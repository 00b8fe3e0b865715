"""The one step in which alerts begin and end."""

import math
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby, product
from typing import NamedTuple

from monitor.alerting.assessment import Assessment, current_windows
from monitor.alerting.changes import Change, Drift
from monitor.alerting.incidents import IncidentAssessment, judge_incidents
from monitor.alerting.judges import Judges, PastBreach, Watch
from monitor.alerting.judging import judge, retire, withdraw
from monitor.alerting.objectives import Verdict, more_pressing
from monitor.alerting.verdicts import Verdicts
from monitor.alerting.versions import Versions, with_blame
from monitor.config.settings import VERSION
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.incident_view import IncidentView
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model
from monitor.tracking.reviews import Reviews
from monitor.tracking.runs import Runs
from monitor.tracking.segments import WHOLE
from monitor.tracking.windows import FrozenBreakdown, Windows

_SECONDS_BETWEEN_ROUNDS = 5


@dataclass(frozen=True)
class Standing:
    """How one model stood at its last review."""

    verdicts: list[Verdict] = field(default_factory=list)
    """The whole model's, and then each segment's."""
    alarms: list[Change] = field(default_factory=list)
    """The changes that are in force."""
    current_windows: list[str] = field(default_factory=list)
    """The windows that speak of the present."""
    alerts: Mapping[Hashable, Verdict | Change] = field(default_factory=dict)
    """Those verdicts and changes that someone should hear of, by what they are about."""
    record: tuple[PastBreach, ...] = ()
    """Past and present breaches."""

    @property
    def breaches(self) -> list[Verdict]:
        return [each for each in self.alerts.values() if isinstance(each, Verdict) and each.state == "breached"]


class Transition(NamedTuple):
    model: str
    subject: Verdict | Change
    began: bool
    """False if it has ended."""


class AreaTurns:
    """Objectives on areas are costly. So they are reviewed in rounds, and a round may take several reviews."""

    def __init__(self) -> None:
        self._done: set[Hashable] = set()
        self._began, self._seconds = -math.inf, 0.0
        self._is_over = True

    def begin(self, now: float, seconds: float) -> None:
        """Starts a review that may spend so long on them. With no limit, it is a round of its own."""
        if math.isinf(seconds) or (self._is_over and abs(now - self._began) >= _SECONDS_BETWEEN_ROUNDS):
            self._done, self._began = set(), now
        self._seconds, self._is_over = seconds, True

    @contextmanager
    def taking(self, *objective: Hashable) -> Iterator[Callable[[int], bool]]:
        """Gives the test of whether a segment's turn has come."""
        began, done = time.monotonic(), len(self._done)

        def has_turn(segment: int) -> bool:
            if (objective, segment) in self._done:
                return False
            if self._seconds <= 0 or (len(self._done) > done and time.monotonic() - began >= self._seconds):
                self._is_over = False
                return False
            self._done.add((objective, segment))
            return True

        yield has_turn
        if len(self._done) > done:
            self._seconds -= time.monotonic() - began


class Reviewer:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.standings: dict[str, Standing] = {}
        """A standing that has not changed stays the same object."""
        self._turns = AreaTurns()
        self._resting: dict[str, tuple[int, float]] = {}
        """Retired models with no breach or alarm: their writes, and until when their windows stay as they are."""

    def review(self, now: float, catching_up: bool, area_seconds: float, read_up_to: float) -> list[Transition]:
        """No alert begins or ends while catching up. Areas get `area_seconds` in all."""
        self._turns.begin(now, 0 if catching_up else area_seconds)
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
        judges, clock = model.accumulator(Judges), now if ledger.live else None
        ends, corrects = judges.batch_ends(now, read_up_to), judges.corrections_are_due(now)
        has_objective = any(each.objective.is_by_incident for each in judges.watches)
        incidents = IncidentView.of(model, diagnosis, doubts, ledger.end(now)) if has_objective else None
        reviews = model.accumulator(Reviews).freeze(ledger.end(now))

        def assessed(watch: Watch, field: str) -> Assessment:
            facts = model, watch, (reviews if watch.by_reviews else breakdowns)[field], diagnosis, doubts, clock
            return (
                IncidentAssessment(incidents, *facts)
                if incidents and watch.objective.is_by_incident
                else Assessment(*facts)
            )

        assessments = {watch: assessed(watch, watch.field) for watch in judges.watches}
        wholes = {
            each: judges.twin(each, WHOLE.field) for each in assessments if ledger.settings.is_version(each.field)
        }
        versions = {each: Versions(assessments[whole], assessments[each]) for each, whole in wholes.items()}
        for watch, assessment in assessments.items():
            if watch in versions:
                versions[watch].prepare()
            judge(assessment, ends, corrects)
            if decides and isinstance(assessment, IncidentAssessment):
                judge_incidents(assessment)
            if decides:
                withdraw(assessment, now)
                retire(assessment, ledger, now)
            if decides and watch in versions:
                versions[watch].settle(now)

        columns = {
            watch: self._verdicts(each, decides, watch in wholes.values()) for watch, each in assessments.items()
        }
        for watch, column in columns.items():
            if watch in versions:
                columns[wholes[watch]][0], column[:] = versions[watch].verdicts(columns[wholes[watch]][0], column)
            elif watch.objective.per_segment and ledger.settings.fields.version and not watch.objective.is_by_incident:
                column[:] = with_blame(assessments[watch], assessed(watch, VERSION), column)
        verdicts = _in_order(columns, breakdowns, versions if ledger.live else {})

        alarms = model.accumulator(Drift).review(now, may_raise=decides) if ledger.live else []
        alerts: dict[Hashable, Verdict | Change] = {(each.class_, each.metric, each.event): each for each in alarms}
        for each in verdicts:
            if each.state in ("breached", "unevaluable") and not each.is_echo:
                alerts[each.segment, each.class_, each.objective.metric, each.state, each.obstacle] = each
        model.reviews += 1
        if (
            decides
            and ledger.is_retired(model, now)
            and not alarms
            and all(each.state != "breached" for each in verdicts)
        ):
            self._resting[model.name] = model.writes, min(each.until for each in breakdowns.values())
        current = list(current_windows(model, breakdowns[WHOLE.field], 0, now)) if ledger.live else []
        return Standing(verdicts, alarms, current, alerts, judges.breaches())

    def _verdicts(self, assessment: Assessment, decides: bool, has_versions: bool) -> list[Verdict]:
        watch, judges = assessment.watch, assessment.model.accumulator(Judges)
        own, segments = Verdicts(assessment, judges.test_of(watch), decides), range(len(assessment.breakdown.values))
        if watch.objective.is_by_incident:
            return list(map(own.of_rate, segments))
        if watch.trial:
            was_breached, verdicts = bool(watch.panel.alarms), list(map(own.of_rate, segments))
            if not watch.objective.per_segment and was_breached != bool(watch.panel.alarms):
                assessment.model.accumulator(Runs).interrupt()
            return verdicts
        with self._turns.taking(assessment.model.name, watch) as has_turn:
            verdicts = [own.of_area(segment, not has_versions and has_turn(segment)) for segment in segments]
        judges.note(watch, own.ended)
        return verdicts


def _in_order(
    columns: Mapping[Watch, list[Verdict]],
    breakdowns: Mapping[str, FrozenBreakdown],
    versions: Mapping[Watch, Versions],
) -> list[Verdict]:
    """By field, segment and objective. Versions have one only while there is something to say of them."""
    verdicts = []
    for name, watches in groupby(columns, key=lambda each: each.field):
        objectives, values = (
            [list(sides) for _, sides in groupby(watches, lambda each: each.objective)],
            breakdowns[name].values,
        )
        for segment, sides in product(sorted(range(len(values)), key=values.__getitem__), objectives):
            verdict = (
                more_pressing(*(columns[each][segment] for each in sides)) if sides[1:] else columns[sides[0]][segment]
            )
            if sides[0] not in versions or versions[sides[0]].has_news(segment, verdict):
                verdicts.append(verdict)
    return verdicts


def _transitions(
    model: str, before: Mapping[Hashable, Verdict | Change], after: Mapping[Hashable, Verdict | Change]
) -> Iterator[Transition]:
    yield from (Transition(model, subject, False) for key, subject in before.items() if key not in after)
    yield from (Transition(model, subject, True) for key, subject in after.items() if _is_new(subject, before.get(key)))


def _is_new(subject: Verdict | Change, was: Verdict | Change | None) -> bool:
    """A breach is told again when its severity changes."""
    if isinstance(subject, Verdict) and isinstance(was, Verdict):
        return subject.objective.severity != was.objective.severity
    return was is None
