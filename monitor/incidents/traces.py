"""The scores of the few entities that a reader is likeliest to ask about."""

from collections.abc import Mapping

import numpy as np

from monitor.codec import StoredValue, stored_as
from monitor.incidents.findings import Trace
from monitor.incidents.outcomes import edges_by_age
from monitor.incidents.tables import Points
from monitor.stats.arrays import Codes, Floats, no_floats

MOST_TRACED = 20

_MOST_SCORES, _CELLS = 3000, 32


class Traced(StoredValue, rename=stored_as("notable time score"), frozen=True):
    notable: float
    """When the entity last had an incident or an alarm."""
    time: Floats
    score: Floats


Traces = Mapping[int, Traced]
"""By entity."""


def chosen(traces: Traces, entity: Codes, notable: Floats) -> Traces:
    """Given more incidents and alarms. An entity with none has minus infinity, and gets a place that is spare."""
    latest = np.full(entity.max(initial=-1) + 1, np.nan)
    np.fmax.at(latest, entity, notable)
    present = np.flatnonzero(~np.isnan(latest))
    every = dict(traces)
    for number in present[np.argsort(-latest[present], kind="stable")[:MOST_TRACED]].tolist():
        was = every.get(number) or Traced(-np.inf, no_floats(), no_floats())
        if number not in every or latest[number] > was.notable:
            every[number] = Traced(float(latest[number]), was.time, was.score)
    return {number: every[number] for number in sorted(every, key=lambda each: -every[each].notable)[:MOST_TRACED]}


def extended(traces: Traces, points: Points) -> Traces:
    """The points are in order. Old scores thin out."""
    longer = dict(traces)
    for number, was in traces.items():
        if len(own := points.scored(number)):
            trace = Trace(np.append(was.time, own.time), np.append(was.score, own.score))
            if len(trace.time) > _MOST_SCORES:
                trace = trace.extremes(edges_by_age(trace.time[-1], _CELLS).searchsorted(trace.time))
            longer[number] = Traced(was.notable, *trace)
    return longer
