"""A snapshot as the JSON report."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from monitor.alerting.change import Change
from monitor.alerting.objectives import Verdict
from monitor.alerting.record import MOST_BREACHES, PastBreach
from monitor.events.batch import UNREADABLE
from monitor.incidents.live import MOST_LISTED
from monitor.outputs.estimates import estimates_json
from monitor.outputs.sentences import describe
from monitor.snapshot import ModelView, Snapshot
from monitor.stats.coverage import DELAY_BUCKETS
from monitor.status import JoinCounts, ServiceStatus
from monitor.tracking.segments import WHOLE, Segment
from monitor.tracking.window_metrics import WindowMetrics

Json = dict[str, Any]


class Reports:
    """Encodes reports a result at a time. A retired model's results are worked out once."""

    def __init__(self, make_way: Callable[[], object] = lambda: None) -> None:
        """`make_way` is called between results."""
        self._make_way = make_way
        self._retired: WeakKeyDictionary[ModelView, bytes] = WeakKeyDictionary()

    def encoded(self, snapshot: Snapshot) -> Iterator[bytes]:
        """In pieces. A large report takes long, so it holds on only to the models that are still to come."""
        head, models = msgspec.json.encode(overview(snapshot)), snapshot.models[::-1]
        del snapshot
        yield head[:-1] + b',"results":['
        while models:
            yield self._results(models.pop()) + (b"," if models else b"")
        yield b"]}"

    def _results(self, model: ModelView) -> bytes:
        text = self._retired.get(model) or b",".join(map(self._result, model.results()))
        if model.retired:
            self._retired[model] = text
        return text

    def _result(self, result: WindowMetrics) -> bytes:
        self._make_way()
        return msgspec.json.encode(result_json(result))


def overview(snapshot: Snapshot) -> Json:
    """All of the report but its `results`."""
    models, rejected, examples = snapshot.models, snapshot.rejected, snapshot.examples
    return {
        "events": snapshot.events,
        "rejected": rejected,
        "rejection_examples": {reason: examples[reason] for reason in rejected if reason in examples},
        "unreadable": snapshot.unreadable,
        "unreadable_examples": {value: examples[reason] for reason, value in UNREADABLE.items() if reason in examples},
        "skipped": snapshot.skipped,
        "time": snapshot.time,
        "models": [_model(model) | {"notices": snapshot.notices(model)} for model in models],
        "objectives": [_verdict(model, verdict) for model in models for verdict in model.standing.verdicts],
        "breaches": [_breach(*each) for each in latest_breaches(models)],
        "incidents": true_incidents(models, MOST_LISTED if snapshot.service else None),
        "changes": [_change(model, change) for model in models for change in model.changes],
        "join": snapshot.join and _join(snapshot.join),
        "monitor": snapshot.service and _service(snapshot.service, snapshot.since),
    }


def latest_breaches(models: list[ModelView]) -> list[tuple[ModelView, PastBreach]]:
    """Oldest first. One that still lasts is never left out."""
    every = sorted(
        ((model, each) for model in models for each in model.standing.record), key=lambda pair: pair[1].started
    )
    surplus = len(every) - MOST_BREACHES
    return [pair for pair in every if pair[1].ended is None or (surplus := surplus - 1) < 0]


def true_incidents(models: list[ModelView], most: int | None) -> list[Json]:
    """Oldest first."""
    every: list[Json] = [
        {
            "model": model.name,
            "entity": entity or None,
            "start": start,
            "end": _finite(end),
            "detected": _finite(detected),
        }
        for model in models
        if model.incidents and not model.incidents.spoiler
        for entity, start, end, detected in model.incidents.findings.incidents.rows()
    ]
    return sorted(every, key=lambda each: each["start"])[-(most or len(every)) :]


def result_json(result: WindowMetrics) -> Json:
    confusion: dict[str, dict[str, float]] = defaultdict(dict)
    for actual, predicted, count in result.cells:
        confusion[actual][predicted] = count
    return {
        "model": result.model,
        "segment": _segment(result.segment),
        "window": result.window,
        "partial": result.is_partial,
        "predictions": result.predictions,
        "labelled": result.counts.labelled,
        "withheld": result.withheld,
        "confusion": dict(confusion),
        "metrics": result.model_figures | result.incident_figures,
        "classes": {
            result.diagnosis.classes[code]: figures
            | {"thresholds": result.thresholds(code), "reliability": _reliability(result, code)}
            for code, figures in result.class_figures.items()
        },
    }


def _segment(segment: Segment) -> dict[str, str]:
    return {} if segment == WHOLE else {segment.field: segment.value}


def _reliability(result: WindowMetrics, code: int) -> list[Json] | None:
    if (calibration := result.calibration(code)) is None:
        return None
    return [
        dict(zip(("score", "observed", "events"), row, strict=True))
        for row in zip(*calibration.reliability(), strict=True)
    ]


def _model(model: ModelView) -> Json:
    diagnosis = model.diagnosis
    return {
        "name": model.name,
        "positive": None if diagnosis.positive is None else diagnosis.classes[diagnosis.positive],
        "threshold": diagnosis.settings.threshold,
        "score_direction": diagnosis.settings.score_direction or "higher",
        "events": diagnosis.predictions,
        "future_events": model.future,
        "retired": model.retired,
        "hourly_flag_rates": {name: each._asdict() for name, each in model.hourly_flag_rates.items()},
        "estimates": estimates_json(model),
        "unfollowed_events": dict(model.incidents.findings.left_out) if model.incidents else {},
        "incident_thresholds": model.incidents.advice if model.incidents else [],
    }


def _verdict(model: ModelView, verdict: Verdict) -> Json:
    objective, sensitivity = verdict.objective, verdict.sensitivity
    return {
        "model": model.name,
        "segment": _segment(verdict.segment),
        "version": verdict.version,
        "class": verdict.class_,
        "metric": objective.metric,
        **objective.limits,
        "severity": objective.severity or "critical",
        "state": verdict.state,
        "reason": verdict.obstacle,
        "window": verdict.window,
        "value": verdict.value,
        "bound": verdict.bound,
        "since": verdict.since,
        "recovered": verdict.recovered,
        "sensitivity": sensitivity and {"value": sensitivity[0], "seconds": _finite(sensitivity[1])},
        "message": describe(verdict),
    }


def _breach(model: ModelView, breach: PastBreach) -> Json:
    return {
        "model": model.name,
        "segment": _segment(breach.segment),
        "class": breach.class_,
        "metric": breach.metric,
        "version": breach.version,
        "started": breach.started,
        "ended": breach.ended,
        "worst": breach.worst,
    }


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _change(model: ModelView, change: Change) -> Json:
    return {
        "model": model.name,
        "class": change.class_,
        "metric": change.metric,
        "event": change.event,
        "time": _finite(change.time),
        "before": change.before,
        "after": change.after,
        "size": change.size,
        "expected": change.expected,
        "version": change.version,
        "in_force": change in model.standing.alarms,
    }


def _join(counts: JoinCounts) -> Json:
    join = msgspec.structs.asdict(counts)
    buckets = [*map(str, DELAY_BUCKETS), "longer"]
    join["delay_seconds"] = dict(zip(buckets, join.pop("delay_counts"), strict=True))
    total = join.pop("delay_sum")
    return join | {"mean_delay_seconds": total / counts.matched if counts.matched else None}


def _service(service: ServiceStatus, since: float) -> Json:
    source = service.source
    return {
        "counting_since": since,
        "connected": source.connected,
        "problem": source.problem,
        "catching_up": service.catching_up,
        "lag": [{"topic": topic, "partition": n, "events": lag} for (topic, n), lag in sorted(source.lag.items())],
        "last_checkpoint": service.last_checkpoint,
        "checkpoint_problem": service.checkpoint_problem,
        "workers": service.workers,
    }
