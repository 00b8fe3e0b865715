"""The series that describe the monitor itself."""

from collections import Counter
from itertools import accumulate

from prometheus_client import ProcessCollector
from prometheus_client.core import HistogramMetricFamily

from monitor.config.settings import Settings, seconds_in
from monitor.events.batch import REASONS, REST_OF_BATCH, SKIPPED, UNREADABLE
from monitor.incidents.findings import LEFT_OUT
from monitor.outputs.prometheus.families import PREFIX, Families
from monitor.snapshot import Snapshot
from monitor.stats.coverage import DELAY_BUCKETS
from monitor.status import JoinCounts, ServiceStatus

_JOIN_COUNTERS = {
    "matched": "Predictions that met their label.",
    "defaulted": "Predictions that took the default label.",
    "corrected": "Labels that differ from another for the same id.",
    "expired": "Predictions that reached the maximum age without a label.",
    "orphans": "Labels that reached the maximum age without a prediction.",
    "repeated_predictions": "Predictions that were repeats, and counted once.",
    "repeated_labels": "Labels that were repeats, and counted once.",
}


class Origin:
    """The counts at start-up. Counters run from there, since a restored one would look like a reset."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.events, self.left_out, self.join = snapshot.events, snapshot.left_out, snapshot.join
        self.future = {model.name: model.future for model in snapshot.models}
        self.unfollowed = {each.name: each.incidents.findings.left_out for each in snapshot.models if each.incidents}


def add_health(families: Families, snapshot: Snapshot, origin: Origin) -> None:
    for family in ProcessCollector(registry=None).collect():
        families.add(family)
    families.counter("monitor_events", "Predictions accepted.", {}, snapshot.events - origin.events)
    left_out = Counter(snapshot.left_out) - Counter(origin.left_out)
    for reason in {**REASONS, **snapshot.rejected}:
        families.counter("monitor_rejected", "Records rejected.", {"reason": reason}, left_out[reason])
    for reason, value in UNREADABLE.items():
        help = "Events that count without a value that could not be read."
        families.counter("monitor_unreadable_values", help, {"field": value}, left_out[reason])
    help = "Events past the first in batches that were rejected whole."
    families.counter("monitor_rejected_in_batches", help, {}, left_out[REST_OF_BATCH])
    families.counter("monitor_skipped", "Records that `skip` names, and empty batches.", {}, left_out[SKIPPED])
    families.gauge("monitor_counting_since_timestamp_seconds", "When `all` began to count.", {}, snapshot.since)
    last_event = max((model.last_event for model in snapshot.models if model.last_event), default=None)
    families.gauge("monitor_last_event_timestamp_seconds", "When an event was last accepted.", {}, last_event)
    _add_models(families, snapshot, origin)
    if snapshot.service:
        _add_identity(families, snapshot.settings, snapshot.service)
        _add_service(families, snapshot.service)
    if snapshot.join and origin.join:
        max_age = seconds_in(snapshot.settings.labels.max_age)
        families.gauge("monitor_join_max_age_seconds", "How long a prediction waits for its label.", {}, max_age)
        _add_join(families, snapshot.join, origin.join)


def _add_models(families: Families, snapshot: Snapshot, origin: Origin) -> None:
    for model in snapshot.models:
        if model.retired:
            continue
        labels = {"model": model.name}
        families.gauge(
            "monitor_model_last_event_timestamp_seconds",
            "When the model's last event was read; until then, when counting began.",
            labels,
            model.last_event or snapshot.since,
        )
        objectives = model.diagnosis.settings.objectives or []
        wants_labels = snapshot.join or any(
            not each.is_by_incident and each.metric != "flag_rate" for each in objectives
        )
        has_ranges = model.incidents and model.incidents.findings.ranges and not wants_labels
        families.gauge(
            "monitor_model_last_label_timestamp_seconds",
            "When the model's last labelled event was counted; until then, when its first event was.",
            labels,
            model.last_label or (None if has_ranges else model.first_event),
        )
        if model.incidents:
            unfollowed = Counter(model.incidents.findings.left_out) - Counter(origin.unfollowed.get(model.name))
            for reason in LEFT_OUT:
                help = "Events that are left out of incidents."
                families.counter("monitor_unfollowed_events", help, labels | {"reason": reason}, unfollowed[reason])
        future = model.future - origin.future.get(model.name, 0)
        families.counter("monitor_future_events", "Events dated over five minutes past the clock.", labels, future)
        for kind in snapshot.notices(model):
            help = "1 while something about the model needs attention; /api/report says what."
            families.gauge("monitor_notice", help, labels | {"kind": kind}, 1)


def _add_identity(families: Families, settings: Settings, service: ServiceStatus) -> None:
    is_worker = settings.kafka.summary_topic and service.workers is None
    labels = {"role": "worker" if is_worker else "monitor", "input_topic": settings.kafka.topics[0]}
    families.gauge("monitor_info", "1, with this process's role and its `kafka.topic`.", labels, 1)


def _add_service(families: Families, service: ServiceStatus) -> None:
    source = service.source
    families.gauge("monitor_start_timestamp_seconds", "When this process began to serve.", {}, service.started)
    families.gauge("monitor_connected", "1 while the input can be read.", {}, source.connected)
    families.gauge("monitor_catching_up", "1 while a backlog hides the present.", {}, service.catching_up)
    families.gauge("monitor_workers", "Workers heard from in the last 30 seconds.", {}, service.workers)
    for (topic, partition), lag in source.lag.items():
        labels = {"topic": topic, "partition": str(partition)}
        families.gauge("monitor_lag_events", "Committed offsets not yet read.", labels, lag)
    for topic in sorted({topic for topic, _ in [*source.lag, *source.missed, *source.unreadable]} | {*source.resets}):
        for name, help, counts in (
            ("missed_events", "Offsets deleted before they were read.", source.missed),
            ("unreadable_events", "Offsets skipped because they could not be fetched.", source.unreadable),
        ):
            total = sum(count for (own, _), count in counts.items() if own == topic)
            families.counter(f"monitor_{name}", help, {"topic": topic}, total)
        help = "Times the topic was found recreated or truncated."
        families.counter("monitor_topic_resets", help, {"topic": topic}, source.resets.get(topic, 0))
    if service.last_checkpoint or service.checkpoint_problem:
        failing = bool(service.checkpoint_problem)
        families.gauge("monitor_checkpoint_failing", "1 while checkpoints cannot be written.", {}, failing)
        help = "When a checkpoint was last written."
        families.gauge("monitor_last_checkpoint_timestamp_seconds", help, {}, service.last_checkpoint)


def _add_join(families: Families, join: JoinCounts, origin: JoinCounts) -> None:
    families.gauge("monitor_join_pending", "Predictions that wait for a label, or for their release.", {}, join.pending)
    families.gauge("monitor_join_early_labels", "Labels that wait for a prediction.", {}, join.early_labels)
    for name, help in _JOIN_COUNTERS.items():
        families.counter(f"monitor_join_{name}", help, {}, getattr(join, name) - getattr(origin, name))
    counts = accumulate(now - before for now, before in zip(join.delay_counts, origin.delay_counts, strict=True))
    families.add(
        HistogramMetricFamily(
            f"{PREFIX}monitor_label_delay_seconds",
            "Record time from a prediction to its label.",
            buckets=list(zip([*(str(float(bound)) for bound in DELAY_BUCKETS), "+Inf"], counts, strict=True)),
            sum_value=join.delay_sum - origin.delay_sum,
        )
    )
