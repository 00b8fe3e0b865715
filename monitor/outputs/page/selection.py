"""What the page can show of a model, and what it opens on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from monitor.alerting.objectives import Verdict
from monitor.config.settings import VERSION, seconds_in
from monitor.outputs.report import Json
from monitor.snapshot import ModelView
from monitor.tracking.segments import WHOLE, Segment, version_named
from monitor.tracking.window_metrics import WindowMetrics
from monitor.tracking.windows import ALL

_ENOUGH_INCIDENTS = 10


@dataclass(frozen=True)
class View:
    """One class in one window of one model or segment."""

    model: ModelView
    result: WindowMetrics
    code: int | None
    """None while the model has no class."""

    @property
    def class_(self) -> str | None:
        return None if self.code is None else self.model.diagnosis.classes[self.code]

    @property
    def verdicts(self) -> list[Verdict]:
        return [each for each in self.model.standing.verdicts if each.class_ == self.class_]

    @property
    def breaches(self) -> list[Verdict]:
        """Those that the page answers for, with the one that it opens on first."""
        own = (each for each in self.verdicts if each.state == "breached" and each.segment == self.result.segment)
        return sorted(own, key=_precedence)

    @property
    def selection(self) -> Json:
        """As the page's URL spells it."""
        (field, value), window = self.result.segment, self.result.window
        place = {"field": field or None, "segment": value or None}
        return {"model": self.model.name, "window": window, "class": self.class_} | place


def _precedence(breach: Verdict) -> tuple[bool, bool]:
    return breach.former == "alone", not breach.objective.is_by_incident


def is_withheld(result: WindowMetrics, code: int, metric: str) -> bool:
    return result.rates_withheld is not None or metric in result.withholds(code)


def label_delay(result: WindowMetrics) -> int:
    """The seconds for which a prediction waits before it counts with its label."""
    waits = result.diagnosis.is_live and not result.diagnosis.lacks_default_label
    return seconds_in(result.settings.labels.default_after or "0s") if waits else 0


def _has_reviews(result: WindowMetrics) -> bool:
    return result.reviewed is not None and result.reviewed.counts.labelled > 0


@dataclass(frozen=True)
class Menu:
    model: ModelView
    live: bool

    @cached_property
    def results(self) -> dict[tuple[Segment, str], WindowMetrics]:
        return {(each.segment, each.window): each for each in self.model.results()}

    @cached_property
    def windows(self) -> list[str]:
        return [window for segment, window in self.results if segment == WHOLE]

    @cached_property
    def segments(self) -> list[Segment]:
        """Versions come first."""
        versions = [Segment(VERSION, each.name) for each in self.model.releases]
        others = (segment for segment, window in self.results if segment != WHOLE and window == ALL)
        return list(dict.fromkeys([*versions, *others]))

    @cached_property
    def codes(self) -> dict[str, int]:
        return {self.model.diagnosis.classes[code]: code for code in self.results[WHOLE, ALL].codes}

    @property
    def has_figures_by_event(self) -> bool:
        """Where ranges are the truth, nothing is amiss if there are no labels."""
        incidents = self.model.incidents
        return incidents is None or incidents.findings.ranges is None or self.model.diagnosis.counts.labelled > 0

    def as_json(self) -> Json:
        return {
            "model": self.model.name,
            "windows": self.windows,
            "segment_windows": [
                window for window in self.windows if all((each, window) in self.results for each in self.segments[:1])
            ],
            "classes": list(self.codes),
            "segments": self.segments,
            "versions": [
                each._asdict() | {"is_release": version_named(each.name) is not None} for each in self.model.releases
            ],
            "by_event": self.has_figures_by_event,
            "opening": self.view({}).selection,
        }

    def view(self, wanted: Mapping[str, str]) -> View:
        """What was not asked for, or does not exist, is chosen so as to show a breach if there is one."""
        breach = min(self.model.standing.breaches, key=_precedence, default=None)
        segment = Segment(wanted.get("field", ""), wanted.get("segment", ""))
        if segment not in self.segments:
            segment = breach.segment if breach and "window" not in wanted else WHOLE
            if self.model.settings.is_version(segment.field) and not (self.live and version_named(segment.value)):
                segment = WHOLE  # It answers for its version, and has a history of all events.
        window = wanted.get("window", "")
        if (segment, window) not in self.results:
            window = self._window_showing(breach) if breach and self.live else self._usual_window()
        if (segment, window) not in self.results:  # A compact segment has no count window.
            window = ALL
        code = self.codes.get(wanted.get("class", ""))
        if code is None:
            code = self.codes.get(breach.class_ or "") if breach else self._usual_class()
        return View(self.model, self.results[segment, window], code)

    def _window_showing(self, breach: Verdict) -> str:
        """The shortest time window that misses the objective: segments share its span, as in no count window."""
        limit, overall = breach.limit, self.results[WHOLE, ALL]
        # A short window misses an objective by incident on next to no evidence.
        for window in [] if breach.objective.is_by_incident else overall.settings.time_windows_by_length:
            figures = self.results[breach.segment, window].class_figures.get(self.codes[breach.class_ or ""], {})
            value = figures.get(limit.metric)
            if value is not None and limit.as_error_rate(value) > limit.allowed:
                return window
        return breach.window if breach.window in self.windows else ALL

    def _usual_window(self) -> str:
        """One whose estimate warns, or else the first with labels or reviews.

        For incidents, the longest time window if it tells enough, or `all`.
        """
        if self.live and (warnings := self.model.standing.early_warnings) and warnings[0].window in self.windows:
            return warnings[0].window
        if self.model.incidents:
            longest = [ALL, *self.model.settings.time_windows_by_length][-1] if self.live else ALL
            figures = self.results[WHOLE, longest].incident_figures
            tells_enough = (figures["incidents"] or 0) >= _ENOUGH_INCIDENTS and figures["false_alarms"] is not None
            return longest if tells_enough else ALL
        results = (self.results[WHOLE, each] for each in self.windows if self.live)
        return next((each.window for each in results if each.counts.labelled or _has_reviews(each)), ALL)

    def _usual_class(self) -> int | None:
        """The positive class, or else the one whose recall is most surely low."""
        if self.model.diagnosis.positive is not None:
            return self.model.diagnosis.positive
        if self.model.incidents and self.model.incidents.code in self.codes.values():
            return self.model.incidents.code
        figures = self.results[WHOLE, ALL].figures(list(self.codes.values()), ["recall_upper"])
        return min(figures, key=lambda code: figures[code]["recall_upper"] or 1, default=None)
