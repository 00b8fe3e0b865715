"""One model's events as columns of numbers: what every window folds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from monitor.stats.arrays import Codes, Floats, Mask, Selection

NONE = -1
"""The class code of a missing label or prediction."""

SCORE = -1
"""The key of the single `score`, beside the class codes that key per-class scores."""


@dataclass(frozen=True)
class Events:
    actual: Codes
    predicted: Codes
    time: Floats
    """Epoch seconds; NaN for an event that belongs to no time window."""
    new: Mask
    """False for a prediction that was counted when it arrived, and now returns with its label."""
    scores: dict[int, Floats] = field(default_factory=dict)
    """NaN where a score is missing."""
    segments: list[Codes] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.actual)

    def __getitem__(self, rows: Selection) -> "Events":
        return Events(
            self.actual[rows],
            self.predicted[rows],
            self.time[rows],
            self.new[rows],
            {key: scores[rows] for key, scores in self.scores.items()},
            [codes[rows] for codes in self.segments],
        )

    def where(self, mask: Mask) -> "Events":
        return self if mask.all() else self[np.flatnonzero(mask)]

    @staticmethod
    def concatenate(parts: Sequence["Events"]) -> "Events":
        if len(parts) == 1:
            return parts[0]
        return Events(
            np.concatenate([part.actual for part in parts]),
            np.concatenate([part.predicted for part in parts]),
            np.concatenate([part.time for part in parts]),
            np.concatenate([part.new for part in parts]),
            {
                key: np.concatenate(
                    [part.scores[key] if key in part.scores else np.full(len(part), np.nan) for part in parts]
                )
                for key in {key for part in parts for key in part.scores}
            },
            [np.concatenate(codes) for codes in zip(*(part.segments for part in parts), strict=True)],
        )
