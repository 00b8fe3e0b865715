"""Which segments' windows are exported, within `export.max_series`."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from monitor.snapshot import ModelView
from monitor.tracking.segments import WHOLE
from monitor.tracking.windows import ALL

# A segment that is exported stays so until another is this much busier, or its series would come and go.
_HEAD_START = 1.5


class Sheet(NamedTuple):
    """A part of /metrics that is rendered in one go: a window of a model or of its segments, or else its standing."""

    model: str
    field: str = WHOLE.field
    window: str = ""


Plan = dict[Sheet, tuple[int, ...]]
"""The codes of the segments in each sheet."""


class _Segment(NamedTuple):
    model: str
    field: str
    code: int


def plan_for(models: Sequence[ModelView], sizes: Mapping[str, int], room: int, before: Plan) -> tuple[Plan, set[str]]:
    """The plan, and the models that lose series to it. `sizes` gives a model's most series in one segment's window.

    Count windows go first, then the shortest time windows down to the longest, and then the quietest segments.
    """
    everything = {
        Sheet(model.name, field, window): tuple(range(len(breakdown.values)))
        for model in models
        for field, breakdown in model.breakdowns.items()
        for window in breakdown.windows
        if field != WHOLE.field and sizes[model.name] and breakdown.values
    }

    def size_of(plan: Plan) -> int:
        return sum(sizes[sheet.model] * len(codes) for sheet, codes in plan.items())

    if not everything or size_of(everything) <= room:
        return everything, set()
    settings, plan, breached = models[0].settings, dict(everything), _breached(models)
    by_length = [*settings.time_windows_by_length, ALL]
    kept, dropped = by_length[-2:], by_length[:-2]
    for windows in ([name for name in settings.windows if name.isdecimal()], *([name] for name in dropped)):
        if size_of(plan) > room:
            plan |= {sheet: _among(sheet, plan[sheet], breached) for sheet in plan if sheet.window in windows}

    if (excess := size_of(plan) - room) > 0:
        chosen = set(breached)
        for segment in _quietest_first(models, plan, kept[0], before):
            if excess > 0 and segment not in breached:
                excess -= sizes[segment.model] * len(kept)
            else:
                chosen.add(segment)
        plan = {sheet: _among(sheet, codes, chosen) for sheet, codes in plan.items()}
    losers = {sheet.model for sheet in plan if plan[sheet] != everything[sheet]}
    return {sheet: codes for sheet, codes in plan.items() if codes}, losers


def _among(sheet: Sheet, codes: tuple[int, ...], segments: set[_Segment]) -> tuple[int, ...]:
    return tuple(code for code in codes if (sheet.model, sheet.field, code) in segments) if segments else ()


def _breached(models: Sequence[ModelView]) -> set[_Segment]:
    return {
        _Segment(model.name, each.segment.field, model.breakdowns[each.segment.field].values.index(each.segment.value))
        for model in models
        for each in model.standing.breaches
    }


def _quietest_first(models: Sequence[ModelView], plan: Plan, window: str, before: Plan) -> list[_Segment]:
    traffic: dict[_Segment, float] = {}
    for model in models:
        for field, breakdown in model.breakdowns.items():
            if (sheet := Sheet(model.name, field, window)) in plan:
                exported = set(before.get(sheet, ()))
                for code, events in enumerate(breakdown.windows[window].counts.predictions):
                    traffic[_Segment(model.name, field, code)] = (events + 1) * (_HEAD_START if code in exported else 1)
    return sorted(traffic, key=traffic.__getitem__)
