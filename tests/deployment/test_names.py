"""Prometheus accepts a misspelt series or label, and the alert then never fires."""

import re
from collections import defaultdict

import msgspec
import pytest

from monitor.config.settings import Settings
from monitor.events.records import Records
from monitor.outputs.prometheus import Exposition
from monitor.status import ServiceStatus, SourceStatus
from monitor.wiring import engine_for
from tests.deployment.files import PANELS, SOURCE_RULES, VARIABLES
from tests.services.monitor import as_json, series_in
from tools.labels import OWN

NOW = 1_800_000_000.0
FROM_PROMETHEUS = {
    "job",
    "namespace",
    "instance",
    "pod",
    "alertname",
    "alertstate",
    "severity",
    "REPLICA",
    "ENVIRONMENT",
}
SERIES = r"\b((?:classifier|process)_\w+)(?![\w:])"


def served(settings, events, labels=(), workers=None, ranges=()):
    engine = engine_for(msgspec.convert(settings, Settings), NOW, joins_labels=bool(labels), has_ranges=bool(ranges))
    source = SourceStatus(lag={("t", 0): 0}, lack="it has no leader" if ranges else None)
    service = ServiceStatus(NOW, source, catching_up=False, last_checkpoint=NOW, workers=workers)
    engine.take(Records("t", as_json(events), str), NOW)
    if labels:
        engine.take_labels(Records("labels", as_json(labels), str), NOW)
        engine.join.sweep(NOW)
    if ranges:
        engine.take_ranges(Records("ranges", as_json(ranges), str), NOW)
    engine.fold(NOW)
    engine.review(NOW)
    snapshot = engine.snapshot(NOW, service)
    return series_in(Exposition(snapshot).render(snapshot).decode())


@pytest.fixture(scope="module")
def exported():
    """The values of each label of each series, over monitors of every kind."""
    objectives = [
        {"metric": metric, "max" if metric == "false_positive_rate" else "min": 0.8, "per_segment": per_segment}
        for metric in ("recall", "false_positive_rate", "precision", "flag_rate", "roc_auc", "pr_auc")
        for per_segment in (False, True)
    ]
    settings = {"segments": ["region"], "objectives": objectives}
    events = [
        {"id": n, "actual": n % 2, "predicted": n % 2 * (n < 2000), "score": n % 97 / 97, "region": "eu"}
        for n in range(4000)
    ]
    without_positive = [{"model": "pets", "actual": "cat", "predicted": "dog", "region": "eu"}]
    thin = [{"model": "thin", "actual": 1, "predicted": 0, "region": "eu"}]
    samples = served(settings, events + without_positive + thin, workers=1)
    samples += served(settings, events, labels=events)
    samples += served({"labels": {"default_label": "0", "default_after": "2d"}}, events, labels=events)
    unflagged = [{"predicted": 0, "score": n % 97 / 97} for n in range(4000)]
    samples += served(settings, events + unflagged)
    past = [each | {"at": NOW - 20 * (4000 - each["id"]), "actual": each["id"] // 2 % 2} for each in events]
    samples += served({"fields": {"timestamp": "at"}}, past + unflagged)
    samples += served({"kafka": {"summary_topic": "summaries"}}, [])
    samples += served({"classes": ["cat", "dog"]}, [{"actual": "bird", "predicted": "cat"}])
    samples += served({"fields": {"version": "v"}}, [each | {"v": each["id"] // 2000} for each in events])
    by_incident = [{"metric": "incident_recall", "min": 0.8}, {"metric": "false_alarms_per_day", "max": 1}]
    samples += served(
        {"fields": {"timestamp": "at", "entity": "host"}, "objectives": by_incident},
        [{"at": NOW - 86400 * day, "host": "a", "predicted": day % 2} for day in range(30, 0, -1)],
        ranges=[{"start": NOW - 86400 * 20, "entity": host} for host in "ab"],
    )
    found = defaultdict(lambda: defaultdict(set))
    for sample in samples:
        labels = found[sample.name]
        for label, value in sample.labels.items():
            labels[label].add(value)
    return dict(found)


TEXTS = {
    **{
        f"{rule.get('alert') or rule['record']} {number}": " ".join(
            [rule["expr"], *rule.get("annotations", {}).values()]
        )
        for number, rule in enumerate(SOURCE_RULES)
    },
    **{
        title: " ".join(f"{q['expr']} {q.get('legendFormat')}" for q in panel["targets"])
        for title, panel in PANELS.items()
    },
    **{f"${name}": variable["query"] for name, variable in VARIABLES.items() if variable["type"] == "query"},
}


def labels_of(text, exported):
    """The labels that the series in a query bring, through recording rules too."""
    labels = {label for name in re.findall(SERIES, text) for label in exported[name]}
    for rule in SOURCE_RULES:
        if "record" in rule and rule["record"] in text:
            labels |= {*rule.get("labels", {}), *labels_of(rule["expr"].replace(rule["record"], ""), exported)}
    return labels


@pytest.mark.parametrize("name", TEXTS)
def test_every_series_and_label_is_really_exported(name, exported):
    text = re.sub(r"\$\{(\w+)_label:raw\}", r"\1", TEXTS[name])
    text = re.sub(r', exported_\w+!?=""', "", text).replace("exported_", "")
    assert set(re.findall(SERIES, text)) <= set(exported)
    assert set(re.findall(r"classifier\w*:[\w:]+", text)) <= {rule.get("record") for rule in SOURCE_RULES}

    for series, matchers in re.findall(SERIES + r"\{((?:`.*?`|[^}])*)\}", text):
        assert set(re.findall(r"(\w+)=", matchers)) - FROM_PROMETHEUS <= set(exported[series])
        for label, value in re.findall(r'(\w+)="(.*?)"', matchers):
            assert value in exported[series][label]
        for label, values in re.findall(r'(\w+)=~"(.*?)"', matchers):
            assert set(values.split("|")) <= exported[series][label]

    groupings = re.findall(r"\b(?:by|without|on|ignoring|group_left) \(([\w, ]*)\)", text)
    named = {*re.findall(r"\w+", " ".join(groupings)), *re.findall(r"(?:\$labels\.|\.Labels\.|\{\{(?=\w))(\w+)", text)}
    assert named - FROM_PROMETHEUS - {"figure"} <= labels_of(text, exported)


def test_every_exported_label_is_known_to_be_one_that_a_target_may_have_too(exported):
    assert {label for labels in exported.values() for label in labels} - {"le"} == set(OWN)
