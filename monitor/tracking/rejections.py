"""The count of rejected and skipped records and of unreadable values, and their rate-limited log."""

import logging
import math
from collections import Counter, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from monitor.events.batch import REST_OF_BATCH, SKIPPED, UNREADABLE, Rejection

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LINES = 10
_LATELY_SECONDS, _SECONDS_BETWEEN_MARKS = 900, 15
_MOST_UNKNOWN_MODELS = 100


class Acceptance(NamedTuple):
    accepted: int = 0
    rejected: int = 0

    @property
    def share_rejected(self) -> float:
        return self.rejected and self.rejected / (self.accepted + self.rejected)

    def since(self, before: "Acceptance") -> "Acceptance":
        return Acceptance(self.accepted - before.accepted, self.rejected - before.rejected)


@dataclass(frozen=True)
class Acceptances:
    total: Acceptance = field(default_factory=Acceptance)
    by_model: Mapping[str, Acceptance] = field(default_factory=dict)
    """A rejected record is here only if it names a model that is known."""
    of_unknown_models: Mapping[str, int] = field(default_factory=dict)
    """Rejected records by the name that they give, which may be garbled."""

    @cached_property
    def of_no_model(self) -> Acceptance:
        """All records, of which only those that might be any model's count as rejected."""
        named = sum(each.rejected for each in self.by_model.values())
        return Acceptance(self.total.accepted + named, self.total.rejected - named)


class Rejections:
    def __init__(self, logs: bool) -> None:
        self._logs = logs
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}
        """For each reason, the position and fault of a recent one."""
        self.ambiguity: str | None = None
        """The position and fault of the first record that a setting must say how to read."""
        self._logged: dict[str, float] = {}
        self.accepted_by: Counter[str] = Counter()
        self.rejected_by: Counter[str] = Counter()
        self._of_unknown_models: Counter[str] = Counter()
        """These three are by model, since this process started."""
        self._before = Acceptances()
        self._marks: deque[tuple[float, Acceptances]] = deque()

    def restore(self, counts: Mapping[str, int], accepted: int) -> None:
        self.counts.update(counts)
        self._before = self._so_far(accepted)

    def note_unknown_model(self, name: str, rejected: int) -> None:
        self._of_unknown_models[name] += rejected
        if len(self._of_unknown_models) > 2 * _MOST_UNKNOWN_MODELS:
            self._of_unknown_models = Counter(dict(self._of_unknown_models.most_common(_MOST_UNKNOWN_MODELS)))

    def mark(self, accepted: int, now: float) -> None:
        """Lets what is older than a quarter of an hour leave `lately`."""
        while self._marks and self._marks[0][0] < now - _LATELY_SECONDS:
            self._before = self._marks.popleft()[1]
        if not self._marks or abs(now - self._marks[-1][0]) >= _SECONDS_BETWEEN_MARKS:
            self._marks.append((now, self._so_far(accepted)))

    def lately(self, accepted: int) -> Acceptances:
        now, before = self._so_far(accepted), self._before
        own = {name: each.since(before.by_model.get(name, Acceptance())) for name, each in now.by_model.items()}
        unknown = Counter(now.of_unknown_models) - Counter(before.of_unknown_models)
        return Acceptances(now.total.since(before.total), own, unknown)

    def _so_far(self, accepted: int) -> Acceptances:
        rejected = sum(self.counts[each] for each in self.counts.keys() - {*UNREADABLE, SKIPPED})
        names = self.accepted_by.keys() | self.rejected_by.keys()
        by_model = {name: Acceptance(self.accepted_by[name], self.rejected_by[name]) for name in names}
        return Acceptances(Acceptance(accepted, rejected), by_model, dict(self._of_unknown_models))

    def take_examples(self) -> dict[str, str]:
        """The next rejection for each reason then becomes its example."""
        examples, self.examples, self._logged = self.examples, {}, {}
        return examples

    def add(self, rejections: Iterable[Rejection], now: float) -> None:
        for rejection in rejections:
            reason = rejection.reason
            self.counts[reason] += rejection.count
            if rejection.is_ambiguity and not self.ambiguity:
                self.ambiguity = f"{rejection.position}: {rejection.detail}"
            if reason != REST_OF_BATCH and abs(now - self._logged.get(reason, -math.inf)) >= _SECONDS_BETWEEN_LINES:
                self._logged[reason] = now
                self.examples[reason] = f"{rejection.position}: {rejection.detail}"
                if self._logs and reason != SKIPPED:
                    verb = "Could not read" if reason in UNREADABLE else "Rejected"
                    log.warning("%s %s (%s: %d so far)", verb, self.examples[reason], reason, self.counts[reason])
