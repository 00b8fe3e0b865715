"""One model in the ledger, and what its accumulators have in common."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, TypeVar, cast

import numpy as np
from msgspec import field

from monitor.codec import Stored, StoredValue, stored_as
from monitor.config.settings import Settings, seconds_in
from monitor.incidents.ranges import Ranges
from monitor.stats.arrays import Codes, Mask
from monitor.stats.cadence import Cadence
from monitor.stats.coverage import Delays
from monitor.stats.events import NONE, Events
from monitor.stats.examples import Examples
from monitor.text import place_in_any_case
from monitor.tracking.segments import SegmentValues
from monitor.tracking.vocabulary import Classes

if TYPE_CHECKING:
    from monitor.tracking.increment import Increment
    from monitor.tracking.of_events import OfEvents

_NO_CLASS = -2
_FEW_STEPS = 10


@dataclass
class Conditions:
    """What all the models of a ledger share."""

    settings: Settings
    live: bool
    """If so, windows end at the clock; otherwise at the newest event."""
    started: float
    joins_labels: bool
    ranges: Ranges | None = None
    """The true incidents, if they do not come from labels."""
    followers: int = 0
    """How many models are judged by incident."""
    labels_match_nothing: bool = False
    replaces_predictions: bool = False
    """The threshold decides, even where an event has a prediction."""
    is_crowded: bool = False
    """There are so many segments that each keeps less."""
    read_until: float = -math.inf
    """The latest record time that the join had read when the state was stored."""
    run: int = 0
    """Counts restarts. A window or segment field that was added in a later run than a pair's does not hold it."""

    @property
    def labels_as_they_come(self) -> bool:
        """Labels are joined with no default, so they may be an unfair sample."""
        return self.joins_labels and self.settings.labels.default_label is None

    @property
    def default_after(self) -> int:
        """The seconds for which a prediction waits for its default label. 0 if none does."""
        return seconds_in(self.settings.labels.default_after or "0s") if self.live and self.joins_labels else 0


class ModelState(
    Stored,
    rename=stored_as(
        "classes segments thresholded ranked first_event last_event last_label earliest latest future delays repeats "
        "event_cadence label_cadence"
    ),
):
    """What a model remembers beside its accumulators."""

    classes: Classes = field(default_factory=Classes)
    segments: dict[str, SegmentValues] = field(default_factory=dict)
    thresholded: bool = False
    """Some prediction was derived from `threshold`."""
    ranked: bool = False
    """Some prediction was derived from class scores."""
    first_event: float | None = None
    """This and the next two are by the clock."""
    last_event: float | None = None
    last_label: float | None = None
    earliest: float = math.inf
    """This and the next are by the events' own times."""
    latest: float = -math.inf
    future: int = 0
    delays: Delays = field(default_factory=Delays)
    repeats: int = 0
    """Predictions that the join left out, since it already had their ids."""
    event_cadence: Cadence = Cadence()
    label_cadence: Cadence = Cadence()
    """Of real labels: a default one comes by the clock, and shows nothing."""


class Retraction(NamedTuple):
    """Pairs that were counted as `was`, in one run, and whose labels are now `actual`."""

    was: Events
    actual: Codes
    run: int


class Part(NamedTuple):
    """Names a piece of a model's state in a checkpoint."""

    kind: str
    field: str = ""
    segment: str = ""
    window: str = ""
    number: int = 0


class Accumulator:
    """Something that is kept up for each model. The ledger hands it all that the model counts."""

    kinds: ClassVar[tuple[str, ...]] = ()
    """The kinds of its parts."""

    def __init__(self, model: "Model") -> None:
        self.model = model

    def add(self, increment: "Increment") -> None:
        """Takes events, or tallies that workers have made of them."""
        raise NotImplementedError

    def retract(self, retraction: Retraction) -> None:
        """One that does nothing here keeps the events as they were first counted."""

    def add_answers(self, increment: "OfEvents") -> None:
        """Where pairs wait for a default label: first real labels as they come, if on a flag or `is_late`."""

    def retract_answers(self, retraction: Retraction) -> None:
        """Some of those have changed."""

    def add_traced(self, events: Events) -> None:
        """All the events of the four above, with their positions and ids. A pair comes again with each new label."""

    def add_examples(self, examples: Examples) -> None:
        """The errors that workers have picked."""

    def read_up_to(self, time: float) -> bool:
        """Every prediction and label up to this record time has come. True if that changes what readers see."""
        return False

    def merge_segments(self, field: str, codes: Codes) -> None:
        """What it has for segment i now belongs to `codes[i]`."""

    def encode(self) -> Iterable[tuple[Part, StoredValue | bytes]]:
        """Its state. A part that never changes may come as itself, and is then written only once."""
        return ()

    def restore(self, parts: Mapping[Part, bytes]) -> Iterable[str]:
        """Takes back its parts, and names whatever the settings no longer leave room for."""
        return ()


Kind = TypeVar("Kind", bound=Accumulator)


class Model:
    def __init__(
        self, name: str, conditions: Conditions, kinds: Sequence[type[Accumulator]], state: ModelState | None = None
    ) -> None:
        self.name, self.conditions = name, conditions
        self.settings = conditions.settings.for_model(name)
        self.follows_incidents = conditions.settings.follows_incidents(self.settings)
        self.state = state or ModelState()
        self.state.classes.declare(self.settings)
        stored = self.state.segments
        self.state.segments = {name: stored.get(name) or SegmentValues() for name in conditions.settings.segment_fields}
        self.accumulators: dict[type[Accumulator], Accumulator] = {}
        for kind in kinds:  # One may read those before it.
            self.accumulators[kind] = kind(self)
        self.has_replaced_predictions, self.untimed = False, 0
        self.steps_on = self.steps_back = 0
        """These four are only for a file. The steps are in time, from one row to the next."""
        self.writes = self.reviews = 0
        """How often the ledger has changed it, and how often it was reviewed, so that an idle one costs nothing."""

    def accumulator(self, kind: type[Kind]) -> Kind:
        return cast(Kind, self.accumulators[kind])

    @property
    def default_class(self) -> int:
        """The class of `labels.default_label`."""
        label = self.conditions.settings.labels.default_label or ""
        code = self.state.classes.code(self.settings.spelling(label) or self.settings.class_of(label))
        return _NO_CLASS if code is None else code

    def flags(self, events: Events) -> Mask:
        """Which were predicted to be anything but that."""
        return np.asarray((events.predicted != NONE) & (events.predicted != self.default_class))

    @property
    def is_newest_first(self) -> bool:
        return self.steps_back > _FEW_STEPS * max(self.steps_on, 1)

    @property
    def score_class(self) -> int:
        """The class that `score` is counted for. Unless `positive` is set, it can only turn out to be 1."""
        return self.code_of(None)

    def code_of(self, name: str | None) -> int:
        """An objective's class, in any letter case that is clear. One that has not occurred matches no event."""
        classes = self.state.classes
        if (code := classes.code(name or self.settings.positive or "1")) is not None:
            return code
        code = place_in_any_case(name, classes.names) if name else None
        return _NO_CLASS if code is None else code
