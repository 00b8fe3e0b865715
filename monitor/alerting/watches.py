"""Which limits of a model are judged, and where."""

import dataclasses
import math

from monitor.alerting.panel import Panel
from monitor.config.settings import Objective
from monitor.stats.confusion import HITS_AND_MISSES, RATE_OUTCOMES
from monitor.stats.limits import Limit
from monitor.tracking.model import Model, Part
from monitor.tracking.segments import WHOLE

REVIEWS = "reviews"


@dataclasses.dataclass(eq=False)
class Watch:
    """One limit of an objective, in one field."""

    objective: Objective
    limit: Limit
    field: str
    panel: Panel = dataclasses.field(default_factory=Panel)
    waits_since: float = math.inf
    """For a sheet of ranges, or a history of events, to be complete."""
    by_reviews: bool = False

    @property
    def trial(self) -> str | None:
        """The rate that has all of its kind of trial: labelled events, or predictions; or REVIEWS. Else None."""
        metric = self.limit.metric
        if self.by_reviews:
            return REVIEWS
        return "accuracy" if metric in HITS_AND_MISSES else metric if metric in RATE_OUTCOMES else None

    @property
    def part(self) -> Part:
        limit = self.limit
        side = " max" if limit.metric == "flag_rate" and limit.is_max else ""
        return Part("judges", self.field, window=f"{limit.metric}{side} {limit.value!r} {self.objective.class_ or ''}")


def watches_of(model: Model) -> list[Watch]:
    """By field, and then by objective."""
    settings = model.conditions.settings

    def applies(objective: Objective, field: str) -> bool:
        if settings.is_version(field):  # An incident may outlast a release.
            return not (objective.per_segment or objective.is_by_incident)
        return objective.per_segment == bool(field)

    return [
        Watch(objective, Limit(objective.metric, limit, side == "max", settings.confidence), field)
        for field in (WHOLE.field, *model.state.segments)
        for objective in model.settings.objectives or []
        if applies(objective, field)
        for side, limit in objective.limits.items()
    ]
