"""Why a model's figures may not speak for the present, or for all its events. While one applies, nothing is green."""

from collections.abc import Iterator
from typing import NamedTuple

from monitor.outputs.sentences import span
from monitor.snapshot import ModelView, Snapshot
from monitor.status import ServiceStatus

_HEAVY_REJECTION = 0.05


class Caution(NamedTuple):
    kind: str
    words: str
    """A clause."""


def cautions_about_all(snapshot: Snapshot) -> Iterator[Caution]:
    """Those that hold for every model alike."""
    if snapshot.service:
        yield from _about_reading(snapshot.service)
    rejected = sum(snapshot.rejected.values())
    if rejected > _HEAVY_REJECTION * (records := rejected + snapshot.events):
        yield Caution("rejected", f"{rejected:,} of {records:,} records were rejected")


def cautions_about(snapshot: Snapshot, model: ModelView) -> list[Caution]:
    cautions = list(cautions_about_all(snapshot))
    if (
        model.diagnosis.is_live
        and snapshot.time
        and (silence := snapshot.time - (model.last_event or snapshot.since)) > 900
    ):
        cautions.append(Caution("no_events", f"no event has come for {span(silence)}"))
    return cautions


def _about_reading(service: ServiceStatus) -> Iterator[Caution]:
    source = service.source
    if not source.connected:
        yield Caution("disconnected", "the monitor cannot read its input")
    elif service.catching_up:
        lag = sum(source.lag.values())
        yield Caution("catching_up", "the monitor is catching up" + f", with {lag:,} records to go" * (lag > 1))
    elif service.workers == 0:
        yield Caution("no_workers", "no worker is sending its counts")
