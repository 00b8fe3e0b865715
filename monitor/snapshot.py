"""What readers see: the ledger and its alerts at one moment. Taking a snapshot changes nothing, nor does it change."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from monitor.alerting.change import Change
from monitor.alerting.changes import Drift
from monitor.alerting.review import Standing
from monitor.alerting.revisions import Revision, Revisions
from monitor.alerting.versions import Release, releases
from monitor.config.settings import Settings
from monitor.events.batch import REST_OF_BATCH, SKIPPED, UNREADABLE
from monitor.stats.cadence import Cadence
from monitor.stats.examples import Examples
from monitor.stats.steps import Steps
from monitor.status import JoinCounts, ServiceStatus
from monitor.text import natural, natural_order
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.doubts import Doubts
from monitor.tracking.estimates import Estimates
from monitor.tracking.examples import LatestErrors
from monitor.tracking.flag_rates import FlagRates, HourlyRange, hourly_ranges
from monitor.tracking.incident_notices import notices_of
from monitor.tracking.incident_view import IncidentView
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Model
from monitor.tracking.rejections import Acceptances
from monitor.tracking.reviews import Reviews
from monitor.tracking.segments import WHOLE, Segment
from monitor.tracking.window_metrics import WindowMetrics
from monitor.tracking.windows import ALL, FrozenBreakdown, Windows

_RESTING_SECONDS = 600


@dataclass(frozen=True, eq=False)
class ModelView:
    name: str
    settings: Settings
    diagnosis: Diagnosis
    doubts: Doubts
    breakdowns: Mapping[str, FrozenBreakdown]
    """By segment field, with the whole model's first."""
    estimates: Estimates
    standing: Standing
    changes: list[Change]
    first_event: float | None
    last_event: float | None
    last_label: float | None
    latest: float | None
    """The newest of the events' own times. The three above are by the clock."""
    future: int
    retired: bool
    hours: Steps
    incidents: IncidentView | None
    reviews: Mapping[str, FrozenBreakdown]
    """Like `breakdowns`, if precision comes from reviews."""
    releases: list[Release]
    examples: Examples | None
    revisions: tuple[Revision, ...]
    event_cadence: Cadence
    label_cadence: Cadence

    @cached_property
    def hourly_flag_rates(self) -> dict[str, HourlyRange]:
        """By class."""
        return {
            self.diagnosis.classes[code]: each
            for code, each in hourly_ranges(self.hours).items()
            if code in self.diagnosis.featured and not self.doubts.spoil("flag_rate", code)
        }

    @cached_property
    def incident_notices(self) -> dict[str, str]:
        return notices_of(self.incidents) if self.incidents else {}

    def since(self, time: float) -> "ModelView":
        """With only the events known to be later than `time`, in the windows that every segment has."""
        names = [name for name in self.breakdowns[WHOLE.field].windows if name != ALL or math.isinf(time)]
        shared = [name for name in names if all(name in each.windows for each in self.breakdowns.values())]

        def cut(breakdowns: Mapping[str, FrozenBreakdown]) -> dict[str, FrozenBreakdown]:
            return {
                field: replace(each, windows={name: each.windows[name].since(time) for name in shared})
                for field, each in breakdowns.items()
            }

        return replace(self, breakdowns=cut(self.breakdowns), reviews=cut(self.reviews))

    def results(self) -> Iterator[WindowMetrics]:
        """The whole model's windows in the configured order, `all` last; then each segment's.

        They are made afresh, since each keeps its working, which is large.
        """
        for name, breakdown in self.breakdowns.items():
            for place in natural_order(breakdown.values):
                yield from (self.result(name, place, window) for window in breakdown.windows)

    @cached_property
    def overall(self) -> WindowMetrics:
        return self.result(WHOLE.field, 0, ALL)

    def result(self, field: str, place: int, window: str) -> WindowMetrics:
        breakdown = self.breakdowns[field]
        is_compared = field == WHOLE.field and window in self.settings.time_windows and ALL in breakdown.windows
        return WindowMetrics(
            self.name,
            Segment(field, breakdown.values[place]),
            window,
            self.diagnosis,
            self.doubts,
            self.settings,
            breakdown.windows[window],
            place,
            self.incidents,
            self.estimates,
            self.overall if is_compared else None,
            self.reviews[field].windows[window] if self.reviews else None,
        )


@dataclass(frozen=True)
class Snapshot:
    settings: Settings
    time: float | None
    """Where the time windows end; None for a file without times."""
    since: float
    events: int
    left_out: Mapping[str, int]
    """By reason: records that were rejected or skipped, and values that could not be read."""
    examples: Mapping[str, str]
    models: list[ModelView]
    join: JoinCounts | None = None
    service: ServiceStatus | None = None
    """None for a file."""
    lately: Acceptances = field(default_factory=Acceptances)
    """The records of the last quarter of an hour, or of a whole file."""
    export_notices: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By model: what /metrics leaves out."""

    @property
    def rejected(self) -> dict[str, int]:
        return {
            reason: count
            for reason, count in self.left_out.items()
            if reason not in (*UNREADABLE, SKIPPED, REST_OF_BATCH)
        }

    @property
    def unreadable(self) -> dict[str, int]:
        """How many events count without their `score`, or their `time`."""
        return {value: self.left_out[reason] for reason, value in UNREADABLE.items() if reason in self.left_out}

    @property
    def skipped(self) -> int:
        return self.left_out.get(SKIPPED, 0)

    def notices(self, model: ModelView) -> dict[str, str]:
        by_incident = model.incident_notices
        if self.service and (lack := self.service.source.lack):
            words = "Until they can, no new incident counts, and its alarms will count as false."
            by_incident = by_incident | {"no_incidents_topic": f"Ranges cannot be read: {lack}. {words}"}
        return {**model.doubts.notices, **by_incident, **self.export_notices.get(model.name, {})}


class Views:
    """Keeps each model's view for as long as it is true, so that an idle model costs its readers nothing."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._kept: dict[str, tuple[ModelView, int, float, float]] = {}

    def of(self, standings: Mapping[str, Standing], now: float) -> list[ModelView]:
        models = self._ledger.models
        return [self._view(models[name], standings.get(name), now) for name in sorted(models, key=natural)]

    def _view(self, model: Model, standing: Standing | None, now: float) -> ModelView:
        ledger, state = self._ledger, model.state
        retired, end = ledger.is_retired(model, now), ledger.end(now)
        if end is not None and model.name in self._kept:
            view, writes, since, until = self._kept[model.name]
            if (writes, view.retired) == (model.writes, retired) and view.standing is standing and since <= end < until:
                return view
        diagnosis, breakdowns = Diagnosis.of(model), model.accumulator(Windows).freeze(end)
        doubts, changes = Doubts(diagnosis), model.accumulator(Drift).changes
        view = ModelView(
            model.name,
            ledger.settings,
            diagnosis,
            doubts,
            breakdowns,
            Estimates.of(model, diagnosis, doubts, end),
            standing or Standing(),
            [] if model.is_newest_first else changes,
            state.first_event,
            state.last_event,
            state.last_label,
            state.latest if math.isfinite(state.latest) else None,
            state.future,
            retired,
            model.accumulator(FlagRates).hours,
            IncidentView.of(model, diagnosis, doubts, end),
            model.accumulator(Reviews).freeze(end),
            releases(model),
            model.accumulator(LatestErrors).held,
            model.accumulator(Revisions).terms.revisions,
            state.event_cadence,
            state.label_cadence,
        )
        until = min(each.until for each in (*breakdowns.values(), *view.reviews.values()))
        if view.incidents:  # Alarms settle, and incidents leave their windows, with the clock alone.
            until = min(until, now + (_RESTING_SECONDS if retired else 0))
        self._kept[model.name] = view, model.writes, math.inf if end is None else end, until
        return view
