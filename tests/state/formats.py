"""One story, of which every state format has a sample."""

import gzip
import tempfile
from contextlib import closing
from pathlib import Path

from monitor.state.schema import FORMAT
from tests.end_to_end.streams import labels_of, unlabelled
from tests.rig import JOINED, MINUTE, Rig

CURSOR = b'{"predictions":{"id":"","offsets":{"0":1503}},"labels":{"id":"","offsets":{"0":1}}}'
SETTINGS = JOINED | {
    "windows": ["5m", "1h", "100"],
    "segments": ["region"],
    "objectives": [{"metric": "recall", "min": 0.8}, {"metric": "roc_auc", "min": 0.6}],
    "labels": {"max_age": "15m"},
}


def file_of(number):
    return Path(__file__).with_name(f"format-{number}.sqlite.gz")


def rounds(count, caught, first_id):
    """Rounds of ten events: five positives, of which `caught` are flagged, and five unflagged negatives."""
    flags = [(1, 1)] * caught + [(1, 0)] * (5 - caught) + [(0, 0)] * 5
    return [
        {
            "id": first_id + 10 * number + row,
            "actual": actual,
            "predicted": predicted,
            "score": 0.75 if predicted else 0.25,
            "region": ("eu", "us")[number % 2],
        }
        for number in range(count)
        for row, (actual, predicted) in enumerate(flags)
    ]


def store_state():
    with tempfile.TemporaryDirectory() as folder:
        with closing(Rig(Path(folder), **SETTINGS)) as monitor:
            monitor.send(rounds(100, 5, 0)).wait(20 * MINUTE).send(rounds(49, 1, 1000)).wait(12 * MINUTE)
            monitor.send(unlabelled(last := rounds(1, 1, 2000))).save().label(labels_of(last)).wait(4 * MINUTE)
            monitor.send([{"id": key, "predicted": 1, "score": 0.75, "region": "eu"} for key in "ab"] + [{"id": "c"}])
            monitor.label([("early", 0)]).age().report()
            monitor.save(CURSOR).checkpoints.connection.execute("VACUUM")
        with file_of(FORMAT).open("xb") as file:
            file.write(gzip.compress(monitor.file.read_bytes(), mtime=0))
