"""From Kafka to a webhook, through the committed Prometheus and Alertmanager files with only addresses changed."""

import json
import random
import re
import subprocess
import sys
import urllib.request
from contextlib import contextmanager, suppress

import pytest

from tests.deployment.files import ROOT, alertmanager_config, prometheus_config
from tests.services import free_port, wait_until
from tests.services.alertmanager import Alertmanager, Webhook
from tests.services.monitor import Service, as_json
from tests.services.prometheus import Prometheus


@contextmanager
def alerting(*monitors):
    with (
        Webhook() as webhook,
        Alertmanager(alertmanager_config(webhook.url)) as alertmanager,
        Prometheus(prometheus_config(monitors, alertmanager)) as prometheus,
    ):
        yield prometheus, webhook


@pytest.fixture(scope="module")
def after_a_monitor_stopped():
    """The alert takes over a minute, which passes while the other test runs."""
    with Service("run", "--input", "-") as monitor, alerting(monitor) as (prometheus, webhook):
        wait_until(lambda: prometheus.query("classifier_monitor:serving"), 60)
        assert webhook.alerts == []
        monitor.stop()
        yield webhook


def events(count, recall, seed):
    chance = random.Random(seed).random
    return as_json({"actual": n % 2, "predicted": int(chance() < (recall if n % 2 else 0.01))} for n in range(count))


@pytest.mark.usefixtures("after_a_monitor_stopped")
def test_a_broken_model_pages_once_and_recovery_resolves_it(broker):
    topic = broker.create_topic()
    run = ["run", "--config", ROOT / "config/monitor.yml", "--bootstrap-servers", broker.address, "--topic", topic]
    with Service(*run) as one, Service(*run) as other, alerting(one, other) as (prometheus, webhook):
        broker.produce(topic, events(2000, recall=0.95, seed=1))
        wait_until(lambda: prometheus.value('sum(classifier_monitor:counted{kind="accepted"})') == 4000, 60)
        # The rules have run again since they saw every event.
        wait_until(lambda: prometheus.query('classifier_monitor:counted{kind="accepted"} offset 6s == 2000'))
        assert prometheus.query('ALERTS{alertstate="firing"}') == []
        assert webhook.alerts == []

        broker.produce(topic, events(2000, recall=0.3, seed=2))
        page = webhook.wait_for("firing", "ClassifierRecallLow")
        assert page["labels"] == {
            "alertname": "ClassifierRecallLow",
            "severity": "critical",
            "job": "classifier-monitor",
            "model": "default",
            "class": "1",
            "metric": "recall",
        }
        figures = r'Model "default", class "1": recall is (\S+), and (\S+) at best; the objective is 0\.8\.'
        value, bound = map(float, re.fullmatch(figures, page["annotations"]["description"]).groups())
        assert 0.3 < value < bound < 0.8

        broker.produce(topic, events(2000, recall=0.95, seed=3))
        webhook.wait_for("resolved", "ClassifierRecallLow")
        assert [(each["status"], each["labels"]) for each in webhook.alerts] == [
            ("firing", page["labels"]),
            ("resolved", page["labels"]),
        ]
        rules = [rule for group in prometheus.api("rules")["groups"] for rule in group["rules"]]
        assert {rule["health"] for rule in rules} == {"ok"}


def test_a_stopped_monitor_pages_and_the_alert_log_can_print_it(after_a_monitor_stopped):
    page = after_a_monitor_stopped.wait_for("firing", "ClassifierMonitorDown", 120)
    assert page["labels"]["severity"] == "critical"
    assert after_a_monitor_stopped.alerts == [page]

    port = free_port()
    script = [sys.executable, ROOT / "config/alertmanager/alert_log.py", "127.0.0.1", str(port)]
    with subprocess.Popen(script, stdout=subprocess.PIPE, text=True) as log:
        try:
            wait_until(lambda: answers(f"http://127.0.0.1:{port}/healthz"))
            assert answers(f"http://127.0.0.1:{port}/", json.dumps({"alerts": [page]}).encode())
            log.terminate()
            assert log.wait(5) == 0, "with no handler of its own, it would ignore SIGTERM in a container"
        finally:
            log.kill()
        assert log.stdout.read() == f"firing critical ClassifierMonitorDown {page['annotations']['description']}\n"


def answers(url, body=None):
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    with suppress(OSError), urllib.request.urlopen(request):
        return True
