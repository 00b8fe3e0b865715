"""Why a model's figures may not speak for the present, or for all its events. While one applies, nothing is green."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitor.outputs.names import amount
from monitor.outputs.sentences import span
from monitor.snapshot import ModelView, Snapshot
from monitor.stats.sketch import PREDICTIONS
from monitor.status import ServiceStatus
from monitor.tracking.rejections import Acceptance
from monitor.tracking.segments import WHOLE
from monitor.tracking.window_metrics import WindowMetrics

REJECTED = "rejected"

_HEAVY_REJECTION, _SOME_REJECTION = 0.05, 0.01
# Until a stream's own pauses are known, the limits of the alert rules serve.
_WITHOUT_EVENTS, _WITHOUT_LABELS, _WITHOUT_JOINED_LABELS = 900, 3600, 3 * 86400
_DWINDLED, _FEWEST_EXPECTED = 0.1, 50
_MUCH_OF_A_FILE = 0.25


@dataclass(frozen=True)
class Caution:
    kind: str
    words: str
    """A clause."""


def cautions_about_all(snapshot: Snapshot) -> Iterator[Caution]:
    """Those that hold for every model alike."""
    if snapshot.service:
        yield from _about_reading(snapshot.service)
    lately = snapshot.lately
    if (shared := lately.of_no_model if snapshot.models[1:] else lately.total).share_rejected > _HEAVY_REJECTION:
        yield Caution(REJECTED, _rejection(snapshot, shared, "the"))


def cautions_about(snapshot: Snapshot, model: ModelView) -> list[Caution]:
    cautions, own = list(cautions_about_all(snapshot)), snapshot.lately.by_model.get(model.name, Acceptance())
    if own.share_rejected > _HEAVY_REJECTION and all(each.kind != REJECTED for each in cautions):
        cautions.append(Caution(REJECTED, _rejection(snapshot, own, "its")))
    if snapshot.time and all(each.kind == REJECTED for each in cautions):
        if not model.diagnosis.is_live:
            return [*cautions, *_about_a_files_end(model, snapshot.time)]
        cautions += list(_about_silence(snapshot, model, snapshot.time)) or _about_dwindling(snapshot, model)
    return cautions


def some_rejected(snapshot: Snapshot) -> str | None:
    """Enough for the alert rule, though not always for a caution."""
    total = snapshot.lately.total
    return _rejection(snapshot, total, "the") if total.share_rejected > _SOME_REJECTION else None


def as_of(snapshot: Snapshot) -> float | None:
    """The time up to which the figures hold every event. None if that is not known."""
    service = snapshot.service
    if service and not service.source.connected:
        return max((each.last_event for each in snapshot.models if each.last_event), default=None)
    if service and service.catching_up:
        return service.source.behind_since or None
    newest = max((each.latest for each in snapshot.models if each.latest), default=None)
    return newest if newest and is_old(snapshot, newest) else snapshot.time


def is_old(snapshot: Snapshot, time: float) -> bool:
    """Events may come in batches, or long after their own times, with nothing amiss."""
    return snapshot.time is not None and snapshot.time - time > _WITHOUT_EVENTS


def last_real_label(model: ModelView) -> float | None:
    """A state from before cadences were kept knows only its last label of any kind."""
    return model.label_cadence.last or (None if model.settings.labels.default_label else model.last_label)


def _about_reading(service: ServiceStatus) -> Iterator[Caution]:
    source = service.source
    if not source.connected:
        yield Caution("disconnected", "the monitor cannot read its input")
    elif service.catching_up:
        lag = sum(source.lag.values())
        yield Caution("catching_up", "the monitor is catching up" + f", with {lag:,} records to go" * (lag > 1))
    elif service.workers == 0:
        yield Caution("no_workers", "no worker is sending its counts")


def _rejection(snapshot: Snapshot, records: Acceptance, whose: str) -> str:
    is_live = snapshot.service or any(each.diagnosis.is_live for each in snapshot.models)
    among = f"{whose} last " if is_live else "its " * (whose == "its")
    return (
        f"{records.rejected:,} of {among}{sum(records):,} records {'was' if records.rejected == 1 else 'were'} rejected"
    )


def _about_silence(snapshot: Snapshot, model: ModelView, now: float) -> Iterator[Caution]:
    last_event, last_label = model.last_event or snapshot.since, last_real_label(model)
    if snapshot.join and not snapshot.join.matched:
        last_label = model.first_event if snapshot.join.defaulted else None
    patience = model.label_cadence.patience(_WITHOUT_JOINED_LABELS if snapshot.join else _WITHOUT_LABELS)
    if now - last_event > model.event_cadence.patience(_WITHOUT_EVENTS):
        yield Caution("no_events", f"no event has come for {span(now - last_event)}")
    elif last_label and _needs_labels(model) and last_event - last_label > patience:
        yield Caution("no_labels", f"no label has come for {span(now - last_label)}")


def _about_dwindling(snapshot: Snapshot, model: ModelView) -> list[Caution]:
    """Events go on, but nearly all now lack what the objectives rest on. The longest window would hide that."""
    objectives = model.diagnosis.settings.objectives or []
    windows = [model.result(WHOLE.field, 0, name) for name in snapshot.settings.time_windows_by_length]
    counters = {"a prediction": _with_predictions}
    if any(each.metric.endswith("_auc") for each in objectives):
        counters["a score"] = _with_scores
    if _needs_labels(model) and not snapshot.join:
        counters["a label"] = _with_labels
    for what, count in counters.items() if windows[1:] else ():
        usual = count(windows[-1]) / max(windows[-1].predictions, 1)
        latest = next((each for each in windows if usual * each.predictions >= _FEWEST_EXPECTED), windows[-1])
        # Labels may come in batches, and their cadence tells when those have stopped.
        if (seen := count(latest)) < _DWINDLED * usual * latest.predictions and (seen or count is not _with_labels):
            words = f"{f'only {amount(seen)}' if seen else 'none'} of the last {amount(latest.predictions)} events had"
            return [Caution("dwindling", f"{words} {what}")]
    return []


def _with_predictions(result: WindowMetrics) -> float:
    return float(result.counts.flagged.sum())


def _with_labels(result: WindowMetrics) -> float:
    return result.counts.labelled


def _with_scores(result: WindowMetrics) -> float:
    sketches = filter(None, map(result.sketch, result.diagnosis.featured))
    return max((float(each.weighted[PREDICTIONS].sum()) for each in sketches), default=0.0)


def _about_a_files_end(model: ModelView, end: float) -> Iterator[Caution]:
    """Of a silence that takes much of the time since the model began, and is far longer than any before it."""
    timeline = model.overall.timeline(0)
    if not (model.latest and timeline.is_dated and len(timeline.end)):
        return
    usual = np.max(timeline.start[1:] - timeline.end[:-1], initial=0)
    longest = max(_MUCH_OF_A_FILE * (end - timeline.start[0]), 2 * usual, _WITHOUT_EVENTS)
    if end - model.latest > longest:
        yield Caution("no_events", f"it has no event in the file's last {span(end - model.latest)}")
    elif _needs_labels(model) and end - timeline.end[-1] > longest:
        yield Caution("no_labels", f"it has no label in the file's last {span(end - timeline.end[-1])}")


def _needs_labels(model: ModelView) -> bool:
    has_ranges = model.incidents is not None and model.incidents.findings.ranges is not None
    objectives = model.diagnosis.settings.objectives or []
    needs = [each.metric != "flag_rate" and not (has_ranges and each.is_by_incident) for each in objectives]
    return any(needs or [not has_ranges])
