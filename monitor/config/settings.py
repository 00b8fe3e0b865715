"""Every setting, with its default and its limits."""

import re
from difflib import get_close_matches
from typing import Annotated, Literal, Self
from unicodedata import normalize
from zoneinfo import ZoneInfo

from msgspec import Meta, Struct, field, structs

from monitor.text import FOLDED_EARLIER, folded, written_label

MAX_CLASSES = 1000
MAX_WINDOWS = 10
MAX_COUNT_WINDOW = 1_000_000
MAX_TIME_WINDOW_DAYS = 400
MAX_SEGMENT_FIELDS = 10
MAX_SEGMENT_VALUES = 1000
MAX_MODELS = 1000
MAX_VERSIONS = 20
MAX_EXAMPLES = 1000

VERSION = "version"
"""The segment field whose values are a model's releases."""

WEIGHTED_INCIDENTS = "incidents are runs of events, which a sampled log breaks up: drop `fields.weight`, or incidents"

_SEGMENT_METRICS = ("outcomes", "recall", "false_positive_rate", "precision", "flag_rate")
_MOST_PER_DAY = 1_000_000
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}

Share = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Finite = Annotated[float, Meta(ge=-1e308, le=1e308)]
Text = Annotated[str, Meta(min_length=1)]
Field = Text | Annotated[list[Text], Meta(min_length=1)]
"""Where a record keeps a value: one path, or several of which the first that is not null counts."""
Step = Literal["base64", "json", "csv"]
Direction = Literal["higher", "lower"]
Severity = Literal["critical", "warning", "none"]


class BadSetting(ValueError):
    """A fault in one of a section's settings."""

    def __init__(self, setting: str, problem: str) -> None:
        super().__init__(problem)
        self.setting = setting


def seconds_in(duration: str) -> int:
    """Read "90s", "5m", "1h30m", "14d" or "2w"."""
    if not re.fullmatch(r"(?:[0-9]{1,9} ?[smhdw] ?)+", duration):
        raise ValueError(f"{duration!r} is not a duration such as 90s, 5m, 1h or 14d")
    return sum(int(amount) * _UNIT_SECONDS[unit] for amount, unit in re.findall(r"([0-9]+) ?([smhdw])", duration))


def listed(given: str | list[str]) -> list[str]:
    return [given] if isinstance(given, str) else given


def overlap(one: object, other: object) -> bool:
    """Whether two values of a setting have a topic or a path in common, so that one may go on from the other."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(overlap(one[key], other[key]) for key in one)
    if isinstance(one, str | list) and isinstance(other, str | list):
        return not set(listed(one)).isdisjoint(listed(other))
    return one == other


def _class_name(setting: str, value: str) -> str:
    try:
        name = written_label(value)
    except OverflowError as error:
        raise ValueError(f"a class in `{setting}` {error}") from None
    if name is None:
        raise ValueError(f"`{setting}` holds {value!r}, which means a missing label and cannot be a class")
    return name


class Section(Struct, forbid_unknown_fields=True, kw_only=True):
    pass


class KafkaSettings(Section):
    bootstrap_servers: Text | list[Text] = "localhost:9092"
    topic: Text | Annotated[list[Text], Meta(min_length=1)] = "predictions"
    labels_topic: Text | None = None
    incidents_topic: Text | None = None
    summary_topic: Text | None = None
    group: Text = "classifier-monitor"
    client: Literal["kafka-python", "librdkafka"] = "kafka-python"
    properties: dict[str, str] = {}

    def __post_init__(self) -> None:
        for topic in filter(None, (*self.topics, self.labels_topic, self.incidents_topic, self.summary_topic)):
            if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
                raise ValueError(f"{topic!r} is not a topic name: Kafka allows letters, digits, '.', '_' and '-'")
        if self.summary_topic in self.topics:
            raise ValueError("`summary_topic` must differ from `topic`")
        if self.incidents_topic and self.incidents_topic in (*self.topics, self.labels_topic):
            raise ValueError("`incidents_topic` must differ from `topic` and `labels_topic`")
        if self.summary_topic and self.labels_topic:
            raise ValueError("workers cannot join labels exactly: set `labels_topic` or `summary_topic`, not both")

    @property
    def servers(self) -> str:
        """The bootstrap servers, comma-separated."""
        return ",".join(listed(self.bootstrap_servers))

    @property
    def topics(self) -> list[str]:
        """The topics of events. A comma cannot be part of a name, so it parts two."""
        return list(dict.fromkeys(name.strip() for each in listed(self.topic) for name in each.split(",")))


class OAuthSettings(Section):
    token_endpoint_url: Text
    client_id: Text
    client_secret: Text
    scope: str | None = None
    ca_file: str | None = None


class RegistrySettings(Section):
    url: Text
    username: str | None = None
    password: str | None = None
    token: Text | None = None
    oauth: OAuthSettings | None = None
    logical_cluster: Text | None = None
    identity_pool_id: Text | None = None
    ca_file: str | None = None
    context: Text | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.username or self.password, self.token, self.oauth))) > 1:
            raise ValueError("give one way to log in: `username` and `password`, `token`, or `oauth`")
        for name in ("token", "logical_cluster", "identity_pool_id"):
            if (value := getattr(self, name)) is not None:
                if not re.fullmatch(r"[!-~]+", value.strip()):
                    raise BadSetting(name, "it goes into an HTTP header, so it must be one word of ASCII")
                setattr(self, name, value.strip())
        if self.context is not None:
            if not re.fullmatch(r"[\w.-]+", name := self.context.strip(":")):
                raise BadSetting("context", "it must be a name such as .staging, or . for the default context")
            self.context = "." + name.removeprefix(".")


class ProtobufSettings(Section):
    descriptor_set: Text
    message: Text
    labels_message: Text | None = None


class Fields(Section):
    actual: Field = "actual"
    predicted: Field = "predicted"
    score: Field = "score"
    scores: Field | dict[str, Field] = "scores"
    score_classes: Field | None = None
    timestamp: Field | None = None
    model: Field = "model"
    id: Field = "id"
    entity: Field | None = None
    weight: Field | None = None
    version: Field | None = None

    @property
    def score_fields(self) -> list[Field]:
        return [self.score, *(self.scores.values() if isinstance(self.scores, dict) else [self.scores])]

    @property
    def score_paths(self) -> list[str]:
        return [path for each in self.score_fields for path in listed(each)]

    @property
    def counted(self) -> dict[str, object]:
        """By dotted name, those that decide what a count stands for."""
        fields, others = structs.asdict(self), ("timestamp", "id", "entity", "version")
        return {f"fields.{name}": fields[name] for name in fields if name not in others}


class LabelFields(Section):
    """Where a label record keeps its values, if not where `fields` says."""

    actual: Field | None = None
    id: Field | None = None


class LabelMap(Section):
    actual: dict[str, str | None] = {}
    predicted: dict[str, str | None] = {}


class JoinSettings(Section):
    fields: LabelFields = field(default_factory=LabelFields)
    max_age: str = "14d"
    default_label: str | None = None
    default_after: str | None = None

    def __post_init__(self) -> None:
        if (self.default_label is None) != (self.default_after is None):
            raise ValueError("`default_label` and `default_after` go together")
        if seconds_in(self.default_after or "0s") > seconds_in(self.max_age):
            raise ValueError(f"`default_after` must not be longer than `max_age` ({self.max_age})")
        if self.default_label is not None:
            self.default_label = _class_name("default_label", self.default_label)


class Objective(Section):
    metric: Literal[
        "recall",
        "false_positive_rate",
        "precision",
        "flag_rate",
        "roc_auc",
        "pr_auc",
        "incident_recall",
        "false_alarms_per_day",
    ]
    min: Share | None = None
    max: Annotated[float, Meta(ge=0)] | None = None
    class_: str | None = field(name="class", default=None)
    per_segment: bool = False
    severity: Severity | None = None

    def __post_init__(self) -> None:
        is_per_day = self.metric == "false_alarms_per_day"
        takes, other = ("max", "min") if self.metric == "false_positive_rate" or is_per_day else ("min", "max")
        if (self.max or 0) > (most := _MOST_PER_DAY if is_per_day else 1.0):
            raise BadSetting("max", f"it must be a number <= {most:,}")
        if self.is_by_incident and self.class_ is not None:
            raise ValueError(f"an objective on {self.metric} takes no `class`: incidents are of the `positive` one")
        if is_per_day and self.per_segment:
            raise ValueError(f"an objective on {self.metric} is for the whole model, and cannot be `per_segment`")
        if self.metric == "flag_rate":
            if not self.limits:
                raise ValueError("an objective on flag_rate takes `min`, `max` or both")
            if self.min is not None and self.max is not None and self.min >= self.max:
                raise ValueError("an objective's `min` must be below its `max`")
        elif getattr(self, takes) is None or getattr(self, other) is not None:
            raise ValueError(f"an objective on {self.metric} takes `{takes}`, and no `{other}`")
        if self.class_ is not None:
            self.class_ = _class_name("class", self.class_)

    @property
    def is_by_incident(self) -> bool:
        return self.metric in ("incident_recall", "false_alarms_per_day")

    @property
    def limits(self) -> dict[str, float]:
        """Its `min` and `max`, as far as it has them."""
        return {side: limit for side, limit in (("min", self.min), ("max", self.max)) if limit is not None}


class ModelSettings(Section):
    """What can differ from model to model. Under `models`, an absent key takes the top-level value."""

    positive: str | None = None
    classes: Annotated[list[str], Meta(max_length=MAX_CLASSES)] | None = None
    threshold: Finite | None = None
    score_direction: Direction | None = None
    score_of: Literal["positive", "predicted"] | None = None
    objectives: list[Objective] | None = None
    severity: Severity | None = None

    def __post_init__(self) -> None:
        if self.positive is not None:
            self.positive = _class_name("positive", self.positive)
        if self.classes:
            self.classes = [_class_name("classes", name) for name in self.classes]
            if self.folds_words:
                self.classes = list(map(folded, self.classes))
            if len(set(self.classes)) < len(self.classes):
                raise ValueError("`classes` names one class twice")

    @property
    def threshold_classes(self) -> tuple[str, str] | None:
        """The classes on the positive and the negative side of `threshold`, if both can be named."""
        positive, names = self.positive or "1", self.classes or ["0", "1"]
        if len(names) != 2 or positive not in names or not (self.positive or "0" in names):
            return None
        return positive, names[1 - names.index(positive)]

    @property
    def folds_words(self) -> bool:
        """Among many classes, "no" is a name like any other."""
        return len(self.classes or []) <= 2

    def class_of(self, label: str) -> str:
        """What this model makes of yes, no, true and false."""
        if self.folds_words:
            return folded(label)
        if label in FOLDED_EARLIER.values():
            return self.only_word_for(folded(label)) or folded(label)
        # JSON's true and false are read as 1 and 0.
        word = self.only_word_for(label) if label in FOLDED_EARLIER else None
        return word if word and word.lower() in ("true", "false") else label

    def only_word_for(self, digit: str) -> str | None:
        """The declared class that folds to "0" or "1", if there is just one."""
        words = [name for name in self.classes or [] if folded(name) == digit]
        return words[0] if len(words) == 1 else None

    def spelling(self, label: str) -> str | None:
        """The declared class that a label stands for, in any letter case; None if there is no single one."""
        declared = self.classes or ([self.class_of(self.positive)] if self.positive else [])
        if (label := self.class_of(label)) in declared:
            return label
        matches = [name for name in declared if name.casefold() == label.casefold()]
        return matches[0] if len(matches) == 1 else None

    def resolved(self) -> Self:
        """With `positive` and the objectives' classes spelled as declared, and each objective's severity."""

        def declared(setting: str, label: str | None) -> str | None:
            if label is not None and self.classes and self.spelling(label) is None:
                raise ValueError(f"{setting} is {label!r}, which is not one of `classes`")
            return label and (self.spelling(label) or self.class_of(label))

        positive = declared("`positive`", self.positive)
        objectives = [
            structs.replace(
                each, class_=declared("an objective's `class`", each.class_), severity=each.severity or self.severity
            )
            for each in self.objectives or []
        ]
        targets = [(each.metric, each.class_ or positive or "1", each.per_segment) for each in objectives]
        if len(set(targets)) < len(targets):
            raise ValueError("`objectives` sets one metric twice for the same class")
        return structs.replace(self, positive=positive, objectives=objectives)


class DriftSettings(Section):
    enabled: bool = True
    min_change: Share = 0.05
    min_score_distance: Share = 0.1
    hold: str = "1h"

    def __post_init__(self) -> None:
        seconds_in(self.hold)


class IncidentSettings(Section):
    enabled: bool = False
    gap: str = "0s"
    settle: str = "7d"

    def __post_init__(self) -> None:
        _check_durations(self, "gap", "settle")


class AdviceSettings(Section):
    """The goals of threshold advice. Without `max_fpr` or `min_precision`, the objectives' limits serve."""

    max_fpr: Share | None = None
    min_precision: Share | None = None
    false_positive_cost: Positive = 1.0
    false_negative_cost: Positive = 1.0


class ExampleSettings(Section):
    keep: Annotated[int, Meta(ge=0, le=MAX_EXAMPLES)] = 100
    ids: bool = False

    @property
    def keeps_ids(self) -> bool:
        return self.ids and self.keep > 0


class ExportSettings(Section):
    max_series: Annotated[int, Meta(ge=1)] = 100_000
    segment_metrics: list[str] = field(default_factory=lambda: list(_SEGMENT_METRICS))

    def __post_init__(self) -> None:
        self.segment_metrics = list(dict.fromkeys(self.segment_metrics))
        if others := [name for name in self.segment_metrics if name not in _SEGMENT_METRICS]:
            from monitor.stats.metrics import SEGMENT_GAUGES  # It loads scipy, which `monitor rules` can do without.

            for name in (each for each in others if each not in SEGMENT_GAUGES):
                like = "".join(f"; did you mean {each}?" for each in get_close_matches(name, SEGMENT_GAUGES, 1))
                raise BadSetting("segment_metrics", f"{name!r} is no metric of a segment{like}")


class Settings(ModelSettings):
    kafka: KafkaSettings = field(default_factory=KafkaSettings)
    schema_registry: RegistrySettings | None = None
    protobuf: ProtobufSettings | None = None
    decode: dict[str, Annotated[list[Step], Meta(min_length=1)]] = {}
    skip: dict[str, Annotated[list[Text], Meta(min_length=1)]] = {}
    fields: Fields = field(default_factory=Fields)
    label_map: LabelMap = field(default_factory=LabelMap)
    labels: JoinSettings = field(default_factory=JoinSettings)
    timezone: str = "UTC"
    date_order: Literal["day-first", "month-first"] | None = None
    windows: Annotated[list[str], Meta(max_length=MAX_WINDOWS)] = field(
        default_factory=lambda: ["5m", "1h", "24h", "10000"]
    )
    segments: Annotated[list[Text], Meta(max_length=MAX_SEGMENT_FIELDS)] = []
    models: dict[str, ModelSettings | None] = {}
    max_models: Annotated[int, Meta(ge=1, le=MAX_MODELS)] = 50
    max_segment_values: Annotated[int, Meta(ge=1, le=MAX_SEGMENT_VALUES)] | None = None
    retire_after: str = "7d"
    false_page_interval: str = "30d"
    confidence: Annotated[float, Meta(ge=0.5, lt=1)] = 0.999
    beta: Positive = 2.0
    incidents: IncidentSettings = field(default_factory=IncidentSettings)
    drift: DriftSettings = field(default_factory=DriftSettings)
    advice: AdviceSettings = field(default_factory=AdviceSettings)
    examples: ExampleSettings = field(default_factory=ExampleSettings)
    export: ExportSettings = field(default_factory=ExportSettings)
    listen: str = "127.0.0.1:8710"
    state_dir: Text | None = None
    checkpoint_interval: Annotated[float, Meta(gt=0, le=3600)] = 5.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.windows = [window for window in dict.fromkeys(self.windows) if window != "all"]
        self.segments = list(dict.fromkeys(self.segments))
        if self.fields.version and VERSION in self.segments:
            if VERSION not in listed(self.fields.version):
                raise BadSetting("segments", "beside `fields.version`, the name 'version' is taken by the releases")
            self.segments.remove(VERSION)
        self.models = {normalize("NFC", name.strip()): own for name, own in self.models.items()}
        for window in self.windows:
            _check_window(window)
        _check_durations(self, "retire_after", "false_page_interval")
        if seconds_in(self.false_page_interval) < _UNIT_SECONDS["h"]:
            raise BadSetting("false_page_interval", "it must be at least 1h")
        try:
            ZoneInfo(self.timezone)
        except (KeyError, ValueError, OSError):
            raise BadSetting("timezone", f"{self.timezone!r} is not a zone such as UTC or Europe/Paris") from None
        for name in ("default", *self.models):
            try:
                model = self.for_model(name)
                if (label := self.labels.default_label) and model.classes and model.spelling(label) is None:
                    raise ValueError(f"`labels.default_label` is {label!r}, which is not one of `classes`")
            except ValueError as error:
                raise ValueError(f"`models.{name}`: {error}" if name in self.models else str(error)) from None
            if not self.segments and any(objective.per_segment for objective in model.objectives or []):
                raise ValueError("an objective is `per_segment`, but `segments` names no field")
        if self.fields.weight and self.has_incidents:
            raise ValueError(WEIGHTED_INCIDENTS)

    @property
    def segment_fields(self) -> dict[str, Field]:
        """Each field by which the figures are broken down, and where it is read."""
        version = self.fields.version
        return {name: name for name in self.segments} | ({VERSION: version} if version else {})

    def is_version(self, field: str) -> bool:
        """Without `fields.version`, a segment field of that name is like any other."""
        return field == VERSION and self.fields.version is not None

    @property
    def time_windows(self) -> dict[str, int]:
        """Each time window's seconds."""
        return {window: seconds_in(window) for window in self.windows if not window.isdecimal()}

    @property
    def time_windows_by_length(self) -> list[str]:
        """The shortest first."""
        return sorted(self.time_windows, key=seconds_in)

    @property
    def for_each_model(self) -> list[ModelSettings]:
        """Those of the default model, and of each declared one."""
        return [self.for_model(name) for name in ("default", *self.models)]

    def follows_incidents(self, model: ModelSettings) -> bool:
        """They are on for all models, or else for those that have an objective on them."""
        is_on = self.incidents.enabled or self.fields.entity or self.kafka.incidents_topic
        return bool(is_on) or any(each.is_by_incident for each in model.objectives or [])

    @property
    def has_incidents(self) -> bool:
        return any(map(self.follows_incidents, self.for_each_model))

    def for_model(self, name: str) -> ModelSettings:
        own = structs.asdict(self.models.get(name) or ModelSettings())
        merged = {key: getattr(self, key) if value is None else value for key, value in own.items()}
        return ModelSettings(**merged).resolved()


def _check_durations(section: Section, *settings: str) -> None:
    for setting in settings:
        try:
            seconds_in(getattr(section, setting))
        except ValueError as error:
            raise BadSetting(setting, f"{error}") from None


def _check_window(window: str) -> None:
    if re.fullmatch(r"[0-9]+", window):
        if len(window) > 9 or not 1 <= int(window) <= MAX_COUNT_WINDOW:
            raise BadSetting("windows", f"a count window holds 1 to {MAX_COUNT_WINDOW:,} events, not {window}")
        return
    try:
        seconds = seconds_in(window)
    except ValueError as error:
        raise BadSetting("windows", f"{error}, nor a number of events") from None
    if not 1 <= seconds <= MAX_TIME_WINDOW_DAYS * 86400:
        raise BadSetting("windows", f"a time window spans 1s to {MAX_TIME_WINDOW_DAYS}d, not {window}")
