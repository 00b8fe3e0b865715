"""The record of changes to a model's threshold and objectives. Settings change only at a restart."""

from collections.abc import Iterator, Mapping

from monitor import codec
from monitor.codec import StoredValue, stored_as
from monitor.config.settings import ModelSettings
from monitor.tracking.model import Accumulator, Model, Part

THRESHOLD = "threshold"

_MOST_REVISIONS = 100


class Term(StoredValue, rename=stored_as("subject class_ per_segment"), frozen=True):
    subject: str
    """THRESHOLD, or an objective's metric."""
    class_: str | None = None
    per_segment: bool = False


Values = dict[str, float]
"""An objective's limits, or a threshold as `at`. Empty if there is none."""


class Revision(StoredValue, rename=stored_as("term time before after"), frozen=True):
    term: Term
    time: float
    before: Values
    after: Values


class Terms(StoredValue, rename=stored_as("in_force revisions"), frozen=True):
    in_force: tuple[tuple[Term, Values], ...]
    revisions: tuple[Revision, ...] = ()


class Revisions(Accumulator):
    kinds = ("terms",)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self.terms = Terms(tuple(_terms_of(model.settings)))

    def add(self, increment: object) -> None:
        """No event bears on them."""

    def encode(self) -> Iterator[tuple[Part, bytes]]:
        yield Part("terms"), codec.encode(self.terms)

    def restore(self, parts: Mapping[Part, bytes]) -> tuple[()]:
        stored = codec.decode(parts[Part("terms")], Terms) if parts else self.terms
        before, after, conditions = dict(stored.in_force), dict(self.terms.in_force), self.model.conditions
        # A new threshold applies from the first event that was not yet counted, however long the restart took.
        counted_until = min(conditions.started, self.model.state.last_event or conditions.started)
        new = [
            Revision(term, counted_until if term.subject == THRESHOLD else conditions.started, was, now)
            for term in before | after
            if (was := before.get(term, {})) != (now := after.get(term, {}))
        ]
        self.terms = Terms(self.terms.in_force, (*stored.revisions, *new)[-_MOST_REVISIONS:])
        return ()


def _terms_of(settings: ModelSettings) -> Iterator[tuple[Term, Values]]:
    if settings.threshold is not None:
        yield Term(THRESHOLD), {"at": settings.threshold}
    for each in settings.objectives or []:
        yield Term(each.metric, each.class_, each.per_segment), each.limits
