"""A snapshot as Prometheus series."""

from prometheus_client import generate_latest

from monitor.outputs.prometheus.families import Families
from monitor.outputs.prometheus.health import add_health
from monitor.outputs.prometheus.models import add_model
from monitor.snapshot import Snapshot


def exposition(snapshot: Snapshot, origin: Snapshot) -> bytes:
    """`origin` is the snapshot at start-up. Counters run from there, since a restored one would look like a reset."""
    families = Families()
    for model in snapshot.models:
        if not model.retired:
            add_model(families, model)
    add_health(families, snapshot, origin)
    return generate_latest(families)
