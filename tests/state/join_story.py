"""Predictions and labels of every kind. Each release read BEFORE, and stored its sample of joins.

A step is (second, max_age, records); with no records it is a sweep. A change here would no longer fit those files.
"""

SETTINGS = {"kafka": {"labels_topic": "labels"}, "windows": ["1h"], "segments": ["region"]}
CLASSES = ("ok", "fraud", "abuse")


def predictions(keys, model="v1"):
    return [
        {"id": key, "model": model, "predicted": CLASSES[key % 3], "region": ("eu", "us")[key % 2]}
        | ({"scores": {"ok": key % 17 / 17, "fraud": key % 13 / 13}} if key % 5 else {"score": 0.5})
        for key in keys
    ]


def labels(keys, shift=0):
    return [{"id": key, "actual": CLASSES[(key // 2 + shift) % 3]} for key in keys]


def topic_of(records):
    return "predictions" if records and "predicted" in records[0] else "labels"


BEFORE = [
    (0, 3000, predictions(range(20))),
    (10, 300, labels(range(10))),  # These end long before their outdated rows fall due.
    (400, 300, []),
    (410, 3000, predictions(range(100, 300))),
    (420, 3000, labels(range(250, 350))),
    (430, 3000, predictions(range(200, 320, 4), "v2")),
    (440, 3000, labels(range(240, 340, 3), shift=1)),
    (450, 3000, predictions(range(100, 300, 7))),
]
AFTER = [
    (500, 3000, labels(range(20))),
    (510, 3000, labels(range(120, 280), shift=2)),
    (520, 3000, predictions(range(280, 340))),
    (4000, 3000, []),
]
