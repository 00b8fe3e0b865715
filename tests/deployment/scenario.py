"""Plays series through the rules with `promtool test rules`. Times are in minutes."""

import json
import os
from dataclasses import dataclass, field

from tests.deployment.files import ALERTS, RULES
from tests.services.prometheus import promtool

JOB = "fraud"
# promtool makes much garbage on a small heap, and would spend two fifths of its time collecting it.
SELDOM_COLLECTING = {"GOGC": "400", "GOMAXPROCS": "1"}


def series(name, **labels):
    """`class_` stands for `class`."""
    return name, tuple(sorted((key.rstrip("_"), value) for key, value in labels.items()))


def own(name, **labels):
    return series(f"classifier_monitor_{name}", **labels)


def now(minute):
    return minute * 60


def during(start, end, inside=1, outside=0):
    return lambda minute: value_at(inside if start <= minute < end else outside, minute)


def after(start, inside=1, outside=0):
    return during(start, float("inf"), inside, outside)


def stops_at(end):
    """A timestamp that follows the clock until then."""
    return lambda minute: min(minute, end) * 60


def value_at(value, minute):
    return value(minute) if callable(value) else value


PROCESS = {
    own("start_timestamp_seconds"): 0,
    own("counting_since_timestamp_seconds"): 0,
    own("connected"): 1,
    own("catching_up"): 0,
    own("events_total"): lambda minute: 1000 * minute,
    own("rejected_total", reason="malformed"): 0,
    own("lag_events", topic="t", partition="0"): 3,
}
WORKER = PROCESS | {own("info", role="worker", input_topic="t"): 1}
MONITOR = PROCESS | {
    own("info", role="monitor", input_topic="t"): 1,
    own("checkpoint_failing"): 0,
    own("last_event_timestamp_seconds"): now,
    own("model_last_event_timestamp_seconds", model="m"): now,
    own("model_last_label_timestamp_seconds", model="m"): now,
    series("classifier_labelled_events", model="m", window="all"): 500,
}


def target(changes=None, *, base=MONITOR, instance="a", job=JOB, up=1, **labels):
    """A healthy process's series, with changes. None is an absent value; an `up` of None, a vanished target."""

    def while_up(value):
        return lambda minute: value_at(value, minute) if value_at(up, minute) else None

    found = {key: while_up(value) for key, value in (base | (changes or {})).items()} | {series("up"): up}
    return labelled(found, labels | {"job": job, "instance": instance})


def labelled(found, labels, honor=False):
    """Series as Prometheus stores them for a target with these labels."""
    return {(name, tuple(scraped(dict(ours), labels, honor).items())): value for (name, ours), value in found.items()}


def scraped(ours, targets, honor):
    if honor:
        return targets | ours
    return {f"exported_{name}" if name in targets else name: value for name, value in ours.items()} | targets


def pair(changes):
    """Two monitors side by side, which see the same."""
    return target(changes) | target(changes, instance="b")


@dataclass
class Alert:
    name: str
    labels: dict
    description: str | None


def alert(name, description=None, /, **labels):
    labels = {"job": JOB, "severity": ALERTS[name]["labels"]["severity"]} | labels
    return Alert(name, {key.rstrip("_"): value for key, value in labels.items() if value}, description)


@dataclass
class Scenario:
    """`firing` lists all the alerts that fire at each of some minutes, and not only the one that it is `about`."""

    about: str
    story: str
    series: dict
    firing: dict = field(default_factory=dict)
    step: int = 1

    def play(self, folder, rules=(RULES,)):
        minutes = range(0, max(self.firing) + 1, self.step)
        test = {
            "interval": f"{self.step}m",
            "input_series": [
                {"series": _selector(name, dict(labels)), "values": _samples(value, minutes)}
                for (name, labels), value in self.series.items()
            ],
            "promql_expr_test": [_all_firing(minute, alerts) for minute, alerts in self.firing.items()],
            "alert_rule_test": [
                _described(minute, name, [each for each in alerts if each.name == name])
                for minute, alerts in self.firing.items()
                for name in {each.name for each in alerts if each.description}
            ],
        }
        path = folder / "test.yml"
        files = list(map(str, rules))
        path.write_text(json.dumps({"rule_files": files, "evaluation_interval": f"{self.step}m", "tests": [test]}))
        done = promtool("test", "rules", path, env=os.environ | SELDOM_COLLECTING)
        assert done.returncode == 0, done.stdout + done.stderr


def _selector(name, labels):
    return name + "{" + ",".join(f"{key}={json.dumps(value)}" for key, value in labels.items()) + "}"


def _samples(value, minutes):
    return " ".join("stale" if (sample := value_at(value, minute)) is None else str(sample) for minute in minutes)


def _all_firing(minute, alerts):
    named = [each.labels | {"alertname": each.name, "alertstate": "firing"} for each in alerts]
    samples = [{"labels": _selector("ALERTS", labels), "value": 1} for labels in named]
    return {"expr": 'ALERTS{alertstate="firing"}', "eval_time": f"{minute}m", "exp_samples": samples}


def _described(minute, name, alerts):
    expected = [
        {"exp_labels": each.labels, "exp_annotations": ALERTS[name]["annotations"] | {"description": each.description}}
        for each in alerts
    ]
    return {"alertname": name, "eval_time": f"{minute}m", "exp_alerts": expected}
