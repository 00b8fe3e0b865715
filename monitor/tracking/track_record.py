"""Remembers which misreadings a model's past has ruled out, so that a later fault cannot pass for one of them."""

from collections.abc import Iterator, Mapping

from msgspec import field

from monitor import codec
from monitor.codec import Stored, stored_as
from monitor.stats.tally import Tally
from monitor.tracking.clues import Clues
from monitor.tracking.increment import Increment
from monitor.tracking.misreading import CONFIDENCE, INVERTED, MISMATCHED, PARTIAL, Misreading
from monitor.tracking.model import Accumulator, Model, Part
from monitor.tracking.of_events import OfEvents, tally_of
from monitor.tracking.segments import WHOLE
from monitor.tracking.windows import Windows, resolution_of

# One fold may hold a model's healthy start and its fault, so it is also looked at after so many events, or labels.
_MILESTONES = [50 * 2**doublings for doublings in range(11)]
# Each look is a chance to be misled, so they grow rarer.
_GROWTH = 1.25


class Record(Stored, rename=stored_as("ruled_out clues looked_at")):
    ruled_out: list[str] = field(default_factory=list)
    clues: Clues = field(default_factory=Clues)
    looked_at: int = 0
    """How many predictions and labels there were."""


class TrackRecord(Accumulator):
    """It comes before the windows, whose total it reads as the model's past."""

    kinds = ("track record",)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._own = Record()
        self._latest: Misreading | None = None

    @property
    def misreading(self) -> Misreading:
        """The same object until something changes, so that a fold, a review and a snapshot share what it finds."""
        new = self._misreading(self.model.accumulator(Windows).total, self._own.clues)
        if not (self._latest and self._latest.has_the_facts_of(new)):
            self._latest = new
        return self._latest

    def add(self, increment: Increment) -> None:
        own, past = self._own, self.model.accumulator(Windows).total
        if not self._open_in(increment):
            return
        events, predictions = int(past.confusion.counts.sum()), past.confusion.predictions
        if events > _GROWTH * own.looked_at:
            own.looked_at = events
            self._look(past, own.clues)
        if isinstance(increment, OfEvents):
            resolution = resolution_of(WHOLE.field)
            for head in increment.heads(_MILESTONES, predictions, events - predictions):
                if not self._open_in(increment):
                    return
                total = Tally.merge([past, tally_of(head, WHOLE.field, self.model, resolution)], resolution)
                self._look(total, Clues.merge([own.clues, Clues.of(head, self.model)]))
        if {CONFIDENCE, PARTIAL} & self._open_in(increment):
            own.clues = Clues.merge([own.clues, increment.clues])

    def encode(self) -> Iterator[tuple[Part, bytes]]:
        yield Part("track record"), codec.encode(self._own)

    def restore(self, parts: Mapping[Part, bytes]) -> list[str]:
        if data := parts.get(Part("track record")):
            self._own = codec.decode(data, Record)
        return []

    def _open_in(self, increment: Increment) -> set[str]:
        """The questions that it bears on, and that are not yet settled."""
        has_labels, (has_score, has_class_scores) = increment.has_labels, increment.has_scores
        bears = {
            MISMATCHED: has_labels,
            CONFIDENCE: has_score,
            INVERTED: has_labels and has_score,
            PARTIAL: has_class_scores,
        }
        return {kind for kind in bears if bears[kind] and kind not in self._own.ruled_out}

    def _look(self, total: Tally, clues: Clues) -> None:
        misreading = self._misreading(total, clues)
        kinds = (MISMATCHED, CONFIDENCE, INVERTED, PARTIAL)
        self._own.ruled_out += [
            each for each in kinds if each not in misreading.ruled_out and misreading.rules_out(each)
        ]

    def _misreading(self, total: Tally, clues: Clues) -> Misreading:
        classes = tuple(self.model.state.classes.names)
        return Misreading(self.model.settings, classes, total, clues, frozenset(self._own.ruled_out))
