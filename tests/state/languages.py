"""What release 0.2.0 was given for `format-2-languages.sqlite.gz`, and for its summaries. It stored "no" as 0."""

from tests.end_to_end.streams import labels_of, unlabelled

COUNTING = {"classes": ["no", "sv", "yes"], "positive": "yes", "windows": ["1h"]}
SETTINGS = COUNTING | {
    "kafka": {"labels_topic": "labels"},
    "labels": {"default_label": "no", "default_after": "1m", "max_age": "5m"},
    "objectives": [{"metric": "recall", "min": 0.8, "class": "no"}, {"metric": "recall", "min": 0.8}],
}
SECONDS = 1320


def events(count, heard, first_id=0):
    """Each of the three classes `count` times. "no" is predicted as `heard`."""
    pairs = [("no", heard), ("sv", "sv"), ("yes", "yes")] * count
    return [
        {"id": first_id + row, "actual": actual, "predicted": predicted, "score": 0.75 if actual == "yes" else 0.25}
        for row, (actual, predicted) in enumerate(pairs)
    ]


def tell(monitor):
    for each in events(300, "no"), events(200, "sv", 1000):
        monitor.send(unlabelled(each)).label(labels_of(each)).wait(600).age().report()
    monitor.send([{"id": "counted", "actual": "no", "predicted": "no"}]).wait(120).age()
    monitor.send([{"id": "waits", "predicted": "no"}]).label([("early", "no")]).age().report()
