"""What the join's two ways of working share: its terms, its counts, and what it has made so far."""

import math
from collections import defaultdict
from typing import Any, Protocol

from monitor.config.settings import JoinSettings, seconds_in
from monitor.events.batch import Rejection
from monitor.join.names import NameList
from monitor.join.pairs import Joined
from monitor.status import JoinCounts


class Classes(Protocol):
    def knows_label(self, model: str, label: str) -> bool:
        """Whether the model is sure to take it."""

    def is_third_class(self, model: str, code: int) -> bool:
        """Whether the model declares two classes, and this is neither."""

    def default_class(self, model: str) -> int:
        """The default label's class code in a model; below 0 if it has not occurred."""

    def admit_label(self, model: str, label: str, events: int = 1, is_default: bool = False) -> int:
        """A label's class code in a model; below 0 if the model cannot take it."""


class Terms:
    def __init__(
        self, settings: JoinSettings, live: bool, classes: Classes, run: int, counts: JoinCounts, names: NameList
    ) -> None:
        """Over files, which are not live, nothing expires and nothing waits."""
        self.classes, self.run, self.counts = classes, run, counts
        self.max_age = seconds_in(settings.max_age) if live else math.inf
        self.default = settings.default_label
        self.delay = seconds_in(settings.default_after) if settings.default_after and live else None
        self.joined: dict[str, Joined] = defaultdict(lambda: Joined(names))
        self.rejections: list[Rejection] = []

    def is_answer(self, model: str, predicted: Any, is_late: Any) -> Any:
        """Whether a first label is wanted apart from its pair. For one prediction, or for columns."""
        return is_late | (predicted != self.classes.default_class(model))
