import re
from pathlib import Path

import msgspec
import pytest

from monitor.config.load import load_settings
from monitor.config.settings import Objective, Settings
from monitor.errors import MonitorError


@pytest.fixture
def load(tmp_path):
    def load(text, overrides=None, **environ):
        path = tmp_path / "monitor.yml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_settings(path, overrides or {}, environ)

    return load


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n", "kafka:\nobjectives:\n#  - {}\nwindows:\nmodels:\n"])
def test_nothing_means_defaults(load, text):
    assert load(text) == Settings() == load_settings(None, {}, {})


def test_flags_win_over_variables_which_win_over_the_file(load):
    settings = load(
        "kafka: {topic: file, group: file, labels_topic: file}\nthreshold: 0.5",
        {"kafka.topic": "flag", "threshold": 0.0, "windows": ("5m",), "positive": None, "segments": ()},
        MONITOR_KAFKA_TOPIC="variable",
        MONITOR_KAFKA_GROUP="variable",
        MONITOR_KAFKA_LABELS_TOPIC="",
        MONITOR_SEGMENTS="region",
    )
    assert (settings.kafka.topic, settings.kafka.group, settings.kafka.labels_topic) == ("flag", "variable", "file")
    assert (settings.threshold, settings.windows, settings.segments) == (0.0, ["5m"], ["region"])


def test_variables_of_every_shape(load):
    settings = load(
        "",
        MONITOR_WINDOWS="5m, 100",
        MONITOR_DRIFT_ENABLED="off",
        MONITOR_LABELS_FIELDS_ID="@key",
        MONITOR_KAFKA_BOOTSTRAP_SERVERS="[::1]:9092,b:9092",
        MONITOR_SCHEMA_REGISTRY_URL="http://registry",
        MONITOR_OBJECTIVES="[{metric: recall, min: .8}]",
        MONITOR_PORT="tcp://service:8710",
        MONITOR_KAFKA="ignored",
    )
    assert settings.windows == ["5m", "100"]
    assert settings.drift.enabled is False
    assert settings.labels.fields.id == "@key"
    assert settings.kafka.servers == "[::1]:9092,b:9092"
    assert settings.schema_registry.url == "http://registry"
    assert settings.objectives == [Objective(metric="recall", min=0.8)]


def test_scalars_stay_text(load):
    settings = load("segments: [007, no, NO, 1:30, 1e3, 2024-01-31, 'null']\nlabel_map: {actual: {-1: 010, null: ~}}")
    assert settings.segments == ["007", "no", "NO", "1:30", "1e3", "2024-01-31", "null"]
    assert settings.label_map.actual == {"-1": "010", "null": None}


def test_yaml_spellings_and_lone_scalars(load):
    settings = load(
        "threshold: .5\nbeta: 1e0\ndrift: {enabled: No}\nwindows: 100\nobjectives: {metric: recall, min: 1}"
    )
    assert (settings.threshold, settings.beta, settings.drift.enabled, settings.windows) == (0.5, 1, False, ["100"])
    assert settings.objectives == [Objective(metric="recall", min=1)]


def test_anchors_and_merges(load):
    settings = load("models:\n  a: &a {positive: x, threshold: 1}\n  b: {<<: *a, threshold: 2}\n  c:\n")
    assert (settings.models["b"].positive, settings.models["b"].threshold, settings.models["c"]) == ("x", 2, None)


def test_a_file_saved_on_windows(load):
    assert load("\ufeffkafka:\r\n  topic: t \r\npositive: café\r\n---\r\n") == load("kafka: {topic: t}\npositive: café")


def test_secrets_come_from_variables_and_files(load, tmp_path):
    (tmp_path / "secret").write_bytes(b"from ${env:FILE}\r\n")
    settings = load(
        "positive: ${env:USER}\nkafka:\n  properties:\n    a: x${env:USER}y\n"
        f"schema_registry:\n  url: u\n  password: ${{file:{tmp_path}/secret}}",
        USER="ann",
    )
    assert settings.kafka.properties == {"a": "xanny"}
    assert settings.schema_registry.password == "from ${env:FILE}"
    assert settings.positive == "${env:USER}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("kafka: {topc: t}", "`kafka.topc` is not a setting; did you mean `kafka.topic`?"),
        ("topic: t", "did you mean `kafka.topic`?"),
        ("kafka.topic: t", "nested keys"),
        ("models: {a: {treshold: 1}}", "did you mean `models.a.threshold`?"),
        ("drift: {zzz: 1}", "`drift` takes enabled, min_change"),
        ("kafka:\n  topic: a\n  topic: b", "line 3: `kafka.topic` is set twice"),
        ("threshold: 0,5", "`threshold` must be a number such as 0.5, not '0,5'"),
        ("threshold: nan", "`threshold` must be a number"),
        ("objectives: [{metric: recall, min: 80}]", "`objectives[0].min` must be a number <= 1.0"),
        ("objectives: [{metric: false_positive_rate, max: 5}]", "`objectives[0].max`: it must be a number <= 1.0"),
        ("objectives: [{metric: false_alarms_per_day, min: 1}]", "takes `max`, and no `min`"),
        ("objectives: [{metric: false_alarms_per_day, max: 5, per_segment: true}]", "is for the whole model"),
        ("objectives: [{metric: incident_recall, min: 0.5, class: a}]", "takes no `class`"),
        ("incidents: {settle: 7}", "`incidents.settle`: '7' is not a duration"),
        ("kafka: {incidents_topic: predictions}", "`incidents_topic` must differ"),
        ("objectives: [{min: 1}]", "`objectives[0].metric` is required"),
        ("models: {a: {objectives: [{metric: recall, max: 1}]}}", "`models.a.objectives[0]`: an objective on recall"),
        ("score_direction: up", "`score_direction` must be one of higher, lower"),
        ("drift: {enabled: maybe}", "`drift.enabled` must be true or false"),
        ("max_models: 1.5", "`max_models` must be a whole number"),
        ("positive: [a]", "`positive` must be a single value"),
        ("fields: actual", "`fields` must be a mapping"),
        ("classes: [a, null]", "an entry of `classes` has no value"),
        ("windows: [5x]", "`windows`: '5x' is not a duration"),
        ("kafka:\n\ttopic: t", "line 2, column 1: use spaces"),
        ("fields:\n  id: @key", "line 2, column 7"),
        ("- a", "must hold `key: value` lines"),
        ("beta: 1\n---\nbeta: 2", "several YAML documents"),
        ("classes: &a [*a]", "refers to itself"),
        ("positive: café".encode("latin-1"), "save it as UTF-8"),
        ("kafka:\n  properties:\n    a.b: ${env:NOPE}", "`kafka.properties.a.b` refers to the variable NOPE"),
        ("schema_registry:\n  url: ${file:absent}", "`schema_registry.url` refers to the file absent"),
        ('"\\e[2J": 1', "\\x1b[2J"),
    ],
)
def test_errors_name_the_file_and_the_setting(load, text, message):
    with pytest.raises(MonitorError, match=r"monitor\.yml: .*" + re.escape(message)):
        load(text)


def test_errors_name_the_variable_or_flag_at_fault(load, tmp_path):
    with pytest.raises(MonitorError, match=r"^MONITOR_THRESHOLD: `threshold`"):
        load("threshold: 1", MONITOR_THRESHOLD="high")
    with pytest.raises(MonitorError, match=r"^command line: `windows`"):
        load("windows: 5m", {"windows": ["soon"]})
    with pytest.raises(MonitorError, match=r"absent\.yml: cannot be read"):
        load_settings(tmp_path / "absent.yml", {}, {})


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"kafka:\n  properties:\n    sasl.password: {start}hunter2"
            for start in ("@", "*", "!", "'", "[", "a: ", "&")
        ),
        "kafka: {properties: {sasl.password: [hunter2]}}",
        "kafka: {properties: {sasl.password: a,hunter2}}",
        "kafka:\n  properties: sasl.password=hunter2",
        "kafka:\n  properties:\n    - sasl.password=hunter2",
        "kafka: sasl.password=hunter2",
        "schema_registry: https://ann:hunter2@registry",
        "schema_registry: {url: u, password:hunter2}",
        "schema_registry: {url: u, password: a,hunter2}",
        "schema_registry: {url: u, pasword: hunter2}",
    ],
)
def test_no_error_quotes_a_secret(load, text):
    with pytest.raises(MonitorError) as caught:
        load(text)
    assert "hunter2" not in str(caught.value)


def dotted_settings(kind, prefix=""):
    sections = [each for each in getattr(kind, "types", [kind]) if isinstance(each, msgspec.inspect.StructType)]
    if not sections:
        return [prefix[:-1]]
    return [name for each in sections[0].fields for name in dotted_settings(each.type, f"{prefix}{each.encode_name}.")]


def test_the_manual_lists_every_setting_and_no_other():
    manual = (Path(__file__).parents[2] / "docs/settings.md").read_text("utf-8").split("\n## Reference\n")[1]
    expected = dotted_settings(msgspec.inspect.type_info(Settings))
    expected += dotted_settings(msgspec.inspect.type_info(Objective), "objectives[].")
    assert sorted(re.findall(r"^\| `([^`]+)` \|", manual, re.MULTILINE)) == sorted(expected)
