"""What a report's reader should know before trusting its figures."""

from collections.abc import Iterator

from monitor.events.batch import SKIPPED, UNREADABLE
from monitor.snapshot import Snapshot


def warnings_about(snapshot: Snapshot) -> Iterator[str]:
    which = "For example" if snapshot.service else "The first"
    for reason, example in snapshot.examples.items():
        count = f"{snapshot.left_out[reason]:,}"
        if reason in UNREADABLE:
            yield f"Counted {count} without a readable {UNREADABLE[reason]}. {which}: {example}"
        elif reason != SKIPPED:
            yield f"Rejected {count} as {reason}. {which}: {example}"
    has_truth = any(
        each.diagnosis.counts.labelled or (each.incidents and each.incidents.findings.ranges)
        for each in snapshot.models
    )
    if not (snapshot.join or snapshot.service or has_truth):
        yield "No event has a label: name its field with --actual, or give a file of labels with --labels."
    for model in (each for each in snapshot.models if each.future):
        yield f"Model {model.name}: {model.future} events are dated in the future, and count in no time window."


def notices_in(snapshot: Snapshot) -> Iterator[str]:
    return (f"Model {model.name}: {words}" for model in snapshot.models for words in snapshot.notices(model).values())
