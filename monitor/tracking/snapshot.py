"""What readers see: the ledger at one moment. Nothing in a snapshot changes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from monitor.config.settings import Settings, seconds_in
from monitor.stats.history import History
from monitor.stats.windows import Frozen
from monitor.status import JoinCounts, ServiceStatus
from monitor.tracking.changes import Change
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model
from monitor.tracking.objectives import Hearing, Verdict
from monitor.tracking.reading import Reading
from monitor.tracking.results import Result
from monitor.tracking.scope import ALL, WHOLE, Scope, resolution_of


@dataclass(frozen=True)
class ModelView:
    name: str
    reading: Reading
    results: list[Result]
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

    def each_result(self) -> Iterator[Result]:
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
    settings, state, reading = ledger.settings, model.state, model.reading()
    results, verdicts, current = [], [], []
    for segment, scope in sorted(model.scopes.items()):
        scope.advance(ledger.end(now))
        hearing = Hearing(scope, reading, settings.confidence, now if ledger.live else None, state.last_label)
        verdicts += hearing.verdicts(review_rates, review_areas)
        results += _results(ledger, model, scope, reading)
        if segment == WHOLE and ledger.live:
            current = [*scope.time_windows, *hearing.current_count_windows]
    return ModelView(
        model.name,
        reading,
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


def _results(ledger: Ledger, model: Model, scope: Scope, reading: Reading) -> list[Result]:
    total, history = scope.total, model.state.history if scope.segment == WHOLE else History()
    frozen = Frozen(lambda: total, history.timeline, resolution_of(scope.segment))
    overall = Result(model.name, scope.segment, ALL, reading, ledger.settings, frozen)
    windows = {name: window.freeze(model.score_class) for name, window in scope.count_windows.items()}
    if ledger.live or math.isfinite(ledger.newest):
        windows |= {name: window.freeze() for name, window in scope.time_windows.items()}
    sliding = [
        Result(model.name, scope.segment, name, reading, ledger.settings, windows[name], overall)
        for name in ledger.settings.windows
        if name in windows
    ]
    return [*sliding, overall]
