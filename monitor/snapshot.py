"""What readers see: the ledger at one moment. Nothing in a snapshot changes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from monitor.alerting.changes import Change
from monitor.alerting.objectives import Assessment, Verdict
from monitor.config.settings import Settings, seconds_in
from monitor.stats.history import History
from monitor.stats.windows import Frozen
from monitor.status import JoinCounts, ServiceStatus
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model
from monitor.tracking.scope import ALL, WHOLE, Scope, resolution_of
from monitor.tracking.window_metrics import WindowMetrics


@dataclass(frozen=True)
class ModelView:
    name: str
    diagnosis: Diagnosis
    results: list[WindowMetrics]
    """The whole model's windows in the configured order, `all` last; then each segment's."""
    verdicts: list[Verdict]
    changes: list[Change]
    alarms: list[Change]
    """The changes that are in force."""
    current_windows: list[str]
    """The windows that speak of the present."""
    first_event: float | None
    last_event: float | None
    last_label: float | None
    future: int
    retired: bool

    def each_result(self) -> Iterator[WindowMetrics]:
        """For reading them all. Results keep their working, which for many segments is large: theirs is dropped."""
        return (result if result.segment == WHOLE else replace(result) for result in self.results)


@dataclass(frozen=True)
class Snapshot:
    settings: Settings
    time: float | None
    """Where the time windows end; None for a file without times."""
    since: float
    events: int
    rejected: Mapping[str, int]
    rejection_examples: Mapping[str, str]
    models: list[ModelView]
    join: JoinCounts | None = None
    service: ServiceStatus | None = None
    """None for a file."""


def snapshot_of(
    ledger: Ledger,
    now: float,
    join: JoinCounts | None = None,
    service: ServiceStatus | None = None,
    review_areas: bool = True,
) -> Snapshot:
    """Moves the windows up to `now`, and has the objectives reviewed unless a backlog hides the present."""
    review = not (service and service.catching_up)
    return Snapshot(
        ledger.settings,
        ledger.end(now) if ledger.live or math.isfinite(ledger.newest) else None,
        ledger.since,
        ledger.events,
        dict(ledger.rejections.counts),
        dict(ledger.rejections.examples),
        [_view(ledger, model, now, review, review and review_areas) for _, model in sorted(ledger.models.items())],
        join,
        service,
    )


def _view(ledger: Ledger, model: Model, now: float, review_rates: bool, review_areas: bool) -> ModelView:
    settings, state, diagnosis = ledger.settings, model.state, model.diagnosis()
    results, verdicts, current = [], [], []
    for segment, scope in sorted(model.scopes.items()):
        scope.advance(ledger.end(now))
        assessment = Assessment(scope, diagnosis, settings.confidence, now if ledger.live else None, state.last_label)
        verdicts += assessment.verdicts(review_rates, review_areas)
        results += _results(ledger, model, scope, diagnosis)
        if segment == WHOLE and ledger.live:
            current = [*scope.time_windows, *assessment.current_count_windows]
    return ModelView(
        model.name,
        diagnosis,
        results,
        verdicts,
        state.drift.changes,
        state.drift.in_force(now - seconds_in(settings.drift.hold), may_raise=review_rates) if ledger.live else [],
        current,
        state.first_event,
        state.last_event,
        state.last_label,
        state.future,
        ledger.is_retired(model, now),
    )


def _results(ledger: Ledger, model: Model, scope: Scope, diagnosis: Diagnosis) -> list[WindowMetrics]:
    total, history = scope.total, model.state.history if scope.segment == WHOLE else History()
    frozen = Frozen(lambda: total, history.timeline, resolution_of(scope.segment))
    overall = WindowMetrics(model.name, scope.segment, ALL, diagnosis, ledger.settings, frozen)
    windows = {name: window.freeze(model.score_class) for name, window in scope.count_windows.items()}
    if ledger.live or math.isfinite(ledger.newest):
        windows |= {name: window.freeze() for name, window in scope.time_windows.items()}
    sliding = [
        WindowMetrics(model.name, scope.segment, name, diagnosis, ledger.settings, windows[name], overall)
        for name in ledger.settings.windows
        if name in windows
    ]
    return [*sliding, overall]
