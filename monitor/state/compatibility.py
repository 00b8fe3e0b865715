"""Whether counts stored under earlier settings still mean the same under the present ones."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from monitor.codec import StoredValue, stored_as
from monitor.config.settings import ModelSettings, Settings, overlap
from monitor.stats.events import SCORE
from monitor.text import folded, written_label
from monitor.tracking.diagnosis import Diagnosis
from monitor.tracking.model import Model


class CountingSettings(StoredValue, rename=stored_as("fixed label_map models score_of"), frozen=True):
    """The settings that decide what a stored count stands for. It holds no secret."""

    fixed: dict[str, Any]
    """By dotted name: those that can only gain or lose alternatives."""
    label_map: dict[str, dict[str, str | None]]
    models: dict[str, tuple[str, str]]
    """Each model's positive class and score direction."""
    score_of: dict[str, str] = msgspec.field(default_factory=dict)

    @staticmethod
    def of(settings: Settings, models: Iterable[Model]) -> "CountingSettings":
        kafka, labels = settings.kafka, settings.labels
        topic = kafka.topics if kafka.topics[1:] else kafka.topics[0]
        fixed = settings.fields.counted | {"kafka.topic": topic, "kafka.summary_topic": kafka.summary_topic}
        if kafka.labels_topic:
            fixed |= {
                "kafka.labels_topic": kafka.labels_topic,
                "fields.id": settings.fields.id,
                "labels.fields.actual": labels.fields.actual or settings.fields.actual,
                "labels.default_label": labels.default_label,
            }
        own = {model.name: model.settings for model in models}
        return CountingSettings(
            fixed,
            msgspec.to_builtins(settings.label_map),
            {name: (each.positive or "1", each.score_direction or "higher") for name, each in own.items()},
            {name: each.score_of or "positive" for name, each in own.items()},
        )

    def terms_of(self, model: Model) -> tuple[str, str]:
        """Its entry in `models`, with the class under its present name."""
        positive, direction = self.models[model.name]
        renamed = model.state.classes.renamed if model.settings.positive else {}
        return renamed.get(positive, positive), direction


def conflicts(stored: CountingSettings, settings: Settings, models: list[Model]) -> Iterator[str]:
    """Each setting whose change would mix counts that mean different things."""
    present = CountingSettings.of(settings, models)
    for name, value in ({"fields.score_classes": None, "fields.weight": None} | stored.fixed).items():
        if name == "labels.default_label" and value and (label := settings.labels.default_label):
            is_alike = all(_is_same_class(value, label, model) for model in models)
        else:
            is_alike = overlap(value, present.fixed.get(name))
        if not is_alike:
            yield f"`{name}` was {value!r} and is now {present.fixed.get(name)!r}"
    for model in models:
        diagnosis = Diagnosis.of(model)
        counted = [diagnosis.classes[code] for code in diagnosis.occurring]
        (positive, direction), (new_positive, new_direction) = stored.terms_of(model), present.models[model.name]
        state, whose = model.state, f"for the model {model.name!r}"
        if positive != new_positive and (SCORE in diagnosis.score_keys or state.thresholded):
            yield f"`positive` {whose} is now {new_positive!r}, but its scores were counted for {positive!r}"
        if (
            state.thresholded
            and model.settings.classes
            and (lost := {"0", "1"} & {*counted} - {*model.settings.classes})
        ):
            yield f"`classes` {whose} leaves out {min(lost)!r}, which `threshold` gave as a prediction"
        if direction != new_direction and (state.thresholded or state.ranked):
            yield f"`score_direction` {whose} was {direction}, and its predictions were derived by it"
        score_of = stored.score_of.get(model.name, "positive")
        if score_of != present.score_of[model.name] and SCORE in diagnosis.score_keys:
            yield f"`score_of` {whose} was {score_of}, and its scores were counted so"
        if renamed := _respelled(counted, model.settings):
            yield f"`{'classes' if model.settings.classes else 'positive'}` {whose} {renamed}"
        for word in () if model.settings.folds_words else state.classes.words:
            digit = folded(word)
            if digit in counted and model.settings.spelling(word) and not model.settings.only_word_for(digit):
                yield f"`classes` {whose} now tells {word!r} from others that were counted with it as {digit!r}"
        # A label outside `classes` can be mapped without a reset, unless all that was counted is of that kind.
        spared = set() if diagnosis.has_only_outsiders else {diagnosis.classes[code] for code in diagnosis.outsiders}
        inside = [name for name in counted if name not in spared]
        for field, mapping in present.label_map.items():
            if changed := _remapped(stored.label_map[field], mapping, inside, model.settings):
                yield f"`label_map.{field}` now reads {changed!r} differently"


def _is_same_class(was: str, now: str, model: Model) -> bool:
    own, renamed = model.settings, model.state.classes.renamed
    return len({own.spelling(name) or own.class_of(name) for name in (renamed.get(was, was), now)}) == 1


def _respelled(counted: list[str], settings: ModelSettings) -> str | None:
    for name in counted:
        if (spelling := settings.spelling(name) or settings.class_of(name)) != name:
            return f"would count the stored class {name!r} as {spelling!r}"
    if settings.classes and counted and set(counted).isdisjoint(settings.classes):
        return "names none of the stored classes"
    return None


def _remapped(
    was: dict[str, str | None], now: dict[str, str | None], counted: list[str], own: ModelSettings
) -> str | None:
    """A label whose earlier events were counted otherwise than they would be now. Mapping a new label is harmless."""
    seen = {name.casefold() for name in counted}
    changed = [source for source in was if source not in now or now[source] != was[source]]
    added = [
        source for source in now if source not in was and own.class_of(written_label(source) or "").casefold() in seen
    ]
    return next(iter(changed + added), None)
