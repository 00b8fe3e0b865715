"""The text of /metrics, kept up a sheet at a time, so that no size makes an alert wait for it."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from weakref import ReferenceType, ref

from monitor.outputs.prometheus.budget import Plan, Sheet, plan_for
from monitor.outputs.prometheus.families import Families
from monitor.outputs.prometheus.health import Origin, add_health
from monitor.outputs.prometheus.models import SegmentGauges, add_standing, add_window
from monitor.snapshot import ModelView, Snapshot
from monitor.tracking.segments import WHOLE

_RENEWED_WITHIN = 7.0
_MARGIN = 0.05  # Series that were left out come back only with this much more room, or they would come and go.
_LEAST_SECONDS = 0.15
_BEFORE_SEGMENTS = 0.75


@dataclass(frozen=True)
class _Rendered:
    lines: dict[bytes, bytes]
    series: int
    view: ReferenceType[ModelView]
    subjects: object
    """What it has series for: alerts, or segments."""
    at: float
    cost: float


class Exposition:
    def __init__(self, origin: Snapshot) -> None:
        """`origin` is the snapshot at start-up."""
        self._origin, self._export = Origin(origin), origin.settings.export
        self._segments = SegmentGauges(self._export.segment_metrics)
        self._sheets: dict[Sheet, _Rendered] = {}
        self._plan: Plan = {}
        self._room = 0
        self._basis: object = None
        self._began = self._planned = time.monotonic()
        self.notices: dict[str, dict[str, str]] = {}
        """By model: what the last text left out."""

    def render(self, snapshot: Snapshot, seconds: float = math.inf) -> bytes:
        """With a limit on its `seconds`, a costly text is renewed in turns, oldest first. Alerts never wait."""
        models = {model.name: model for model in snapshot.models if not model.retired}
        began, self._began = self._began, time.monotonic()
        is_behind = snapshot.service and (snapshot.service.catching_up or snapshot.service.source.has_backlog)
        share = math.inf if math.isinf(seconds) else 0 if is_behind else (self._began - began) / _RENEWED_WITHIN

        own: dict[Sheet, object] = {Sheet(name): model.standing.alerts.keys() for name, model in models.items()}
        own |= {
            Sheet(name, window=each): () for name in models for each in models[name].breakdowns[WHOLE.field].windows
        }
        self._renew(own, models, share, seconds * _BEFORE_SEGMENTS, urgent=[sheet for sheet in own if not sheet.window])
        health = self._health(snapshot)
        # Each model may come to have a notice that it lost series.
        room = self._export.max_series - len(health) - self._series(own) - (len(models) - len(self.notices))
        if not self.notices or not 0 < room - self._room < _MARGIN * self._export.max_series:
            self._room = room
        losers = self._replan(list(models.values()), is_hurried=math.isfinite(seconds))
        self._sheets = {sheet: each for sheet, each in self._sheets.items() if sheet in own or sheet in self._plan}
        self._renew(self._plan, models, share, seconds, urgent=[])
        if self._series(self._plan) > room:
            self._renew(self._plan, models, 0, 0, urgent=list(self._plan))

        if losers != self.notices.keys():
            self.notices = {name: {"series_limit": self._notice()} for name in losers}
            health = self._health(snapshot)
        by_heading = defaultdict(list)
        for lines in [*(each.lines for each in self._sheets.values()), health.rendered()]:
            for heading, text in lines.items():
                by_heading[heading].append(text)
        return b"".join(part for heading, texts in by_heading.items() for part in (heading, *texts))

    def _replan(self, models: list[ModelView], is_hurried: bool) -> set[str]:
        """Returns the models that lose series. Which segments are quietest changes slowly, and is costly to find."""
        sizes = {model.name: self._segments.most_series(model) for model in models}
        shapes = [[(len(own.values), len(own.windows)) for own in model.breakdowns.values()] for model in models]
        basis = self._room, sizes, shapes, [model.standing.alerts.keys() for model in models]
        if is_hurried and basis == self._basis and self._began - self._planned < _RENEWED_WITHIN:
            return set(self.notices)
        self._basis, self._planned = basis, self._began
        self._plan, losers = plan_for(models, sizes, self._room, self._plan)
        return losers

    def _renew(
        self,
        wanted: Mapping[Sheet, object],
        models: Mapping[str, ModelView],
        share: float,
        most: float,
        urgent: list[Sheet],
    ) -> None:
        """Spends about `share` of what all these sheets cost, and ends `most` seconds into the text.

        An urgent sheet does not wait if its subjects have changed, and the oldest of the others is always renewed.
        """
        held = self._sheets
        changed = {sheet for sheet in wanted if sheet not in held or held[sheet].subjects != wanted[sheet]}
        for sheet in (each for each in urgent if each in changed):
            self._render(sheet, models[sheet.model], wanted[sheet])
            changed.remove(sheet)
        seconds = share
        if math.isfinite(share):
            cost = sum(held[sheet].cost for sheet in wanted if sheet in held)
            seconds = max(cost * share, _LEAST_SECONDS)
        stale = [sheet for sheet in wanted if sheet in changed or held[sheet].view() is not models[sheet.model]]
        for sheet in sorted(stale, key=lambda each: held[each].at if each in held else -math.inf):
            seconds -= self._render(sheet, models[sheet.model], wanted[sheet])
            if seconds <= 0 or time.monotonic() - self._began >= most:
                break

    def _render(self, sheet: Sheet, model: ModelView, subjects: object) -> float:
        families, began = Families(), time.thread_time()
        if not sheet.window:
            add_standing(families, model)
        elif sheet.field == WHOLE.field:
            add_window(families, model.result(sheet.field, 0, sheet.window))
        else:
            for code in self._plan[sheet]:
                self._segments.add(families, model.result(sheet.field, code, sheet.window))
        lines = families.rendered()
        cost = time.thread_time() - began
        self._sheets[sheet] = _Rendered(lines, len(families), ref(model), subjects, time.monotonic(), cost)
        return cost

    def _series(self, sheets: Mapping[Sheet, object]) -> int:
        return sum(self._sheets[sheet].series for sheet in sheets if sheet in self._sheets)

    def _health(self, snapshot: Snapshot) -> Families:
        families = Families()
        add_health(families, replace(snapshot, export_notices=self.notices), self._origin)
        return families

    def _notice(self) -> str:
        return (
            "/metrics leaves out some segments' series, to stay within `export.max_series` "
            f"({self._export.max_series:,}). Objectives and breached segments are always there, and the page and the "
            "JSON report have everything."
        )
