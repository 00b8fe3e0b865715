"""Why a model's figures may not speak for the present, or for all its events. While one applies, nothing is green."""

from collections.abc import Iterator
from dataclasses import dataclass

from monitor.outputs.sentences import span
from monitor.snapshot import ModelView, Snapshot
from monitor.status import ServiceStatus

_HEAVY_REJECTION, _SOME_REJECTION = 0.05, 0.01
# However long a stream usually pauses, the alert rules fire after these.
_LONGEST_WITHOUT_EVENTS, _LONGEST_WITHOUT_LABELS, _LONGEST_WITHOUT_JOINED_LABELS = 900, 3600, 3 * 86400


@dataclass(frozen=True)
class Caution:
    kind: str
    words: str
    """A clause."""


def cautions_about_all(snapshot: Snapshot) -> Iterator[Caution]:
    """Those that hold for every model alike."""
    if snapshot.service:
        yield from _about_reading(snapshot.service)
    if snapshot.lately.share_rejected > _HEAVY_REJECTION:
        yield Caution("rejected", _rejection(snapshot))


def some_rejected(snapshot: Snapshot) -> str | None:
    """Enough for the alert rule, though not always for a caution."""
    return _rejection(snapshot) if snapshot.lately.share_rejected > _SOME_REJECTION else None


def _rejection(snapshot: Snapshot) -> str:
    lately, is_live = snapshot.lately, snapshot.service or any(each.diagnosis.is_live for each in snapshot.models)
    verb = "was" if lately.rejected == 1 else "were"
    return f"{lately.rejected:,} of {'the last ' * bool(is_live)}{sum(lately):,} records {verb} rejected"


def cautions_about(snapshot: Snapshot, model: ModelView) -> list[Caution]:
    cautions = list(cautions_about_all(snapshot))
    if model.diagnosis.is_live and snapshot.time and all(each.kind == "rejected" for each in cautions):
        cautions += _about_silence(snapshot, model, snapshot.time)
    return cautions


def as_of(snapshot: Snapshot) -> float | None:
    """The time up to which the figures hold every event. None if that is not known."""
    service = snapshot.service
    if service and not service.source.connected:
        return max((each.last_event for each in snapshot.models if each.last_event), default=None)
    return (service.source.behind_since or None) if service and service.catching_up else snapshot.time


def last_real_label(model: ModelView) -> float | None:
    return model.label_cadence.last or model.last_label


def _about_silence(snapshot: Snapshot, model: ModelView, now: float) -> Iterator[Caution]:
    last_event, last_label = model.last_event or snapshot.since, last_real_label(model)
    longest = _LONGEST_WITHOUT_JOINED_LABELS if snapshot.join else _LONGEST_WITHOUT_LABELS
    if now - last_event > min(model.event_cadence.patience, _LONGEST_WITHOUT_EVENTS):
        yield Caution("no_events", f"no event has come for {span(now - last_event)}")
    elif last_label and _needs_labels(model) and last_event - last_label > min(model.label_cadence.patience, longest):
        yield Caution("no_labels", f"no label has come for {span(now - last_label)}")


def _needs_labels(model: ModelView) -> bool:
    has_ranges = model.incidents is not None and model.incidents.findings.ranges is not None
    objectives = model.diagnosis.settings.objectives or []
    needs = [each.metric != "flag_rate" and not (has_ranges and each.is_by_incident) for each in objectives]
    return any(needs or [not has_ranges])


def _about_reading(service: ServiceStatus) -> Iterator[Caution]:
    source = service.source
    if not source.connected:
        yield Caution("disconnected", "the monitor cannot read its input")
    elif service.catching_up:
        lag = sum(source.lag.values())
        yield Caution("catching_up", "the monitor is catching up" + f", with {lag:,} records to go" * (lag > 1))
    elif service.workers == 0:
        yield Caution("no_workers", "no worker is sending its counts")
