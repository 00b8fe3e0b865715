import json
import os

import pytest

from monitor.config.flags import settings_from
from tests.services.monitor import monitor


@pytest.fixture
def warnings_for(monkeypatch, caplog):
    def load(config=None, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        settings_from(config)
        return caplog.messages

    return load


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("MONITOR_WINDWOS", "did you mean MONITOR_WINDOWS?"),
        ("MONITOR_KAFKA_TOPICS", "did you mean MONITOR_KAFKA_TOPIC?"),
        ("MONITOR_MIN_RECAL", "did you mean MONITOR_MIN_RECALL?"),
        ("monitor_threshold", "did you mean MONITOR_THRESHOLD?"),
        ("MONITOR_XYZ", "is ignored."),
    ],
)
def test_an_unknown_variable_gets_a_warning_without_its_value(warnings_for, name, ending):
    [warning] = warnings_for(**{name: "hunter2"})
    assert name in warning and warning.endswith(ending) and "hunter2" not in warning


def test_service_links_flags_secrets_and_empty_variables_get_none(warnings_for):
    links = ["PORT", "SERVICE_HOST", "SERVICE_PORT", "SERVICE_PORT_HTTP"]
    links += [f"PORT_8710_TCP{part}" for part in ("", "_ADDR", "_PORT", "_PROTO")]
    names = [f"{service}_{link}" for service in ("MONITOR", "MONITOR_WORKER") for link in links]
    names += ["MONITOR_WINDOW", "MONITOR_TOPIC", "MONITOR_CONFIG", "MONITOR_MAX_FPR", "MONITOR_SECRET", "MONITORING"]
    config = {"kafka": {"properties": {"sasl.password": "${env:MONITOR_SECRET}"}}}
    assert warnings_for(config, **dict.fromkeys(names, "1"), MONITOR_EMPTY="") == []


def test_a_command_obeys_its_flags_variable_and_warns_of_a_misspelt_one():
    variables = os.environ | {"MONITOR_WINDOW": "2", "MONITOR_TRESHOLD": "0.5"}
    done = monitor("report", "-", "--format=json", input="actual,predicted\n1,1\n", env=variables)
    assert [each["window"] for each in json.loads(done.stdout)["results"]] == ["2", "all"]
    assert done.stderr.count("did you mean") == 1 and "MONITOR_THRESHOLD?" in done.stderr
