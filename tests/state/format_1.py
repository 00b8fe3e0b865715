"""How format-1.sqlite.gz was made: `python -m tests.state.format_1`.

Once a release has written format 1, the file must never be made again: it stands for the state that users have.
"""

import gzip
import tempfile
from contextlib import closing
from pathlib import Path

from tests.state.rig import JOINED, MINUTE, Rig

FILE = Path(__file__).with_name("format-1.sqlite.gz")
CURSOR = b'{"predictions":{"id":"","offsets":{"0":1503}},"labels":{"id":"","offsets":{"0":1}}}'
SETTINGS = JOINED | {
    "windows": ["5m", "1h", "100"],
    "segments": ["region"],
    "objectives": [{"metric": "recall", "min": 0.8}, {"metric": "roc_auc", "min": 0.6}],
    "labels": {"max_age": "15m"},
}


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


def main():
    with tempfile.TemporaryDirectory() as folder:
        with closing(Rig(Path(folder), **SETTINGS)) as monitor:
            monitor.send(rounds(100, 5, 0)).wait(20 * MINUTE).send(rounds(49, 1, 1000)).wait(12 * MINUTE)
            monitor.send(rounds(1, 1, 2000)).wait(4 * MINUTE)
            monitor.send([{"id": key, "predicted": 1, "score": 0.75, "region": "eu"} for key in "ab"] + [{"id": "c"}])
            monitor.label([("early", 0)]).age().report()
            monitor.save(CURSOR).checkpoints.connection.execute("VACUUM")
        FILE.write_bytes(gzip.compress(monitor.file.read_bytes(), mtime=0))


if __name__ == "__main__":
    main()
