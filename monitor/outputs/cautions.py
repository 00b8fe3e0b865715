"""Why a model's figures may not speak for the present, or for all its events. While one applies, nothing is green."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np

from monitor.config.settings import VERSION
from monitor.outputs.names import amount
from monitor.outputs.sentences import span, where
from monitor.snapshot import ModelView, Snapshot
from monitor.stats.sketch import PREDICTIONS
from monitor.status import ServiceStatus
from monitor.tracking.rejections import Acceptance
from monitor.tracking.segments import WHOLE, Segment, version_named
from monitor.tracking.window_metrics import WindowMetrics
from monitor.tracking.windows import ALL

REJECTED = "rejected"

_HEAVY_REJECTION, _SOME_REJECTION = 0.05, 0.01
_FEWEST_OF_A_MODEL = 10
# Until a stream's own pauses are known, the limits of the alert rules serve.
_WITHOUT_EVENTS, _WITHOUT_LABELS, _WITHOUT_JOINED_LABELS = 900, 3600, 3 * 86400
_DWINDLED, _FEWEST_EXPECTED, _FEWEST_LABELS_EXPECTED = 0.1, 20, 50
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
        if model.diagnosis.is_live:
            found = chain(_about_silence(snapshot, model, snapshot.time), _about_dwindling(snapshot, model))
        else:
            found = chain(_about_dwindling(snapshot, model), _about_a_files_end(model, snapshot.time))
        cautions += islice(found, 1)
    return cautions


def uncounted_models(snapshot: Snapshot) -> dict[str, Caution]:
    """Those that have no figures, since all their records were rejected."""
    known = {model.name for model in snapshot.models}
    return {
        name: Caution(REJECTED, f"all {rejected:,} of its {'latest ' * _is_live(snapshot)}records were rejected")
        for name, rejected in Counter(snapshot.lately.of_unknown_models).most_common()
        if rejected >= _FEWEST_OF_A_MODEL and name not in known
    }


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


def _is_live(snapshot: Snapshot) -> bool:
    return bool(snapshot.service) or any(each.diagnosis.is_live for each in snapshot.models)


def _rejection(snapshot: Snapshot, records: Acceptance, whose: str) -> str:
    among = f"{whose} last " if _is_live(snapshot) else "its " * (whose == "its")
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


def _about_dwindling(snapshot: Snapshot, model: ModelView) -> Iterator[Caution]:
    """Events go on, but nearly all now lack what the objectives rest on. Longer windows would hide that."""
    are_areas = [each.metric.endswith("_auc") for each in model.diagnosis.settings.objectives or []]
    counters = {} if are_areas and all(are_areas) else {"a prediction": _with_predictions}
    if any(are_areas):
        counters["a score"] = _with_scores
    if _needs_labels(model) and not snapshot.join:
        counters["a label"] = _with_labels
    serving = [Segment(VERSION, each.name) for each in model.releases if each.serves]
    for what, count in counters.items():
        for segment in (WHOLE, *serving) if serving[1:] else (WHOLE,):
            if (latest := _dwindled(model, segment, count)) is None:
                continue
            seen = count(latest)
            # Labels may come in batches, and a file's last ones may be still to come. Other cautions tell.
            if segment == WHOLE and count is _with_labels and not (seen and model.diagnosis.is_live):
                break
            words = f"{f'only {amount(seen)}' if seen else 'none'} of the last {amount(latest.predictions)} events"
            yield Caution("dwindling", f"{words}{where(segment, version_named(segment.value) or None)} had {what}")


def _dwindled(model: ModelView, segment: Segment, count: Callable[[WindowMetrics], float]) -> WindowMetrics | None:
    """The shortest window that can tell, if its share is far below the usual one."""
    place = model.breakdowns[segment.field].values.index(segment.value)
    windows = [model.result(segment.field, place, name) for name in (*model.settings.time_windows_by_length, ALL)]
    # A team may choose to label less, so that becomes usual.
    is_choice = count is _with_labels and model.diagnosis.is_live
    longest = windows[-2:-1] if is_choice else windows[-2:]
    usual = max((count(each) / max(each.predictions, 1) for each in longest), default=0)
    fewest = _FEWEST_LABELS_EXPECTED if count is _with_labels else _FEWEST_EXPECTED
    latest = next((each for each in windows if usual * each.predictions >= fewest), None)
    return latest if latest and count(latest) < _DWINDLED * usual * latest.predictions else None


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
    elif _needs_labels(model) and _dwindled(model, WHOLE, _with_labels):
        labels = timeline.tp + timeline.fp + timeline.fn + timeline.tn
        if labels[timeline.end > end - longest].sum() < _DWINDLED * _MUCH_OF_A_FILE * labels.sum():
            yield Caution("dwindling", f"it has hardly any labels in the file's last {span(longest)}")


def _needs_labels(model: ModelView) -> bool:
    has_ranges = model.incidents is not None and model.incidents.findings.ranges is not None
    objectives = model.diagnosis.settings.objectives or []
    needs = [each.metric != "flag_rate" and not (has_ranges and each.is_by_incident) for each in objectives]
    return any(needs or [not has_ranges])
