import json
import time
from collections import Counter
from contextlib import ExitStack, closing
from types import SimpleNamespace
from unittest.mock import ANY

import pytest

from tests.alerting.test_versions import VERSIONED, serve
from tests.deployment.environments import COLLIDING, HONORS_LABELS
from tests.deployment.files import DASHBOARD, PANELS, ROOT, read
from tests.deployment.grafana import Viewer
from tests.join.test_reviews import WAITING, Team
from tests.rig import Rig
from tests.services import wait_until
from tests.services.monitor import Service, settings_file
from tests.services.prometheus import Prometheus, scraping
from tests.services.served import served
from tests.tracking.test_estimates import weakening_unseen
from tools.dashboard import render

WELL_INTO_THE_FAULT = 20_000
LIMITS = {"flag_rate": 0.999, "false_positive_rate": 0.9}
OF_INCIDENTS = [
    "Incidents by window",
    "Incidents caught and missed",
    "Incident recall",
    "False alarms a day",
    "Time to detect",
]
AGES = {("figure", name) for name in ("seconds silent", "minutes ago", "minutes up")}
OF_VERSIONS = [title for title in PANELS if title.endswith(" by version")]
OF_ESTIMATES = [title for title in PANELS if "estimate" in title.lower()]


def test_the_committed_json_is_current():
    assert DASHBOARD.read_text() == render(), "run `make dashboard`"


def sensor_events():
    """One a minute for a day. Of four incidents, three are caught after two minutes; there are six false alarms."""
    start = time.time() - 86400
    inside = {first + minute for first in (100, 300, 500, 700) for minute in range(10)}
    flagged = {102, 302, 502, *range(800, 1400, 100)}
    return [{"at": start + 60 * n, "actual": int(n in inside), "predicted": int(n in flagged)} for n in range(1441)]


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    """The compose file's own commands and settings, `scale` profile included, and a second monitor.

    Workers cannot follow incidents, so those have a monitor in a job of its own.
    """
    topic, summaries = broker.create_topic(3), broker.create_topic()
    addresses = {"kafka:19092": broker.address, "summaries": summaries}

    def service(name, *more):
        command = [addresses.get(word, word) for word in read("docker-compose.yml")["services"][name]["command"]]
        settings = ["--config", ROOT / "config/compose.yml", "--client", "librdkafka"]
        return Service(*command, *settings, "--bootstrap-servers", broker.address, "--topic", topic, *more)

    with ExitStack() as running:
        processes = [service(name) for name in ("monitor", "monitor", "merger", "worker")]
        objectives = [{"metric": "incident_recall", "min": 0.7}, {"metric": "false_alarms_per_day", "max": 12}]
        settings = {"fields": {"timestamp": "at"}, "objectives": objectives, "drift": {"enabled": False}}
        sensors = Service("run", "--input", "-", "--config", settings_file(tmp_path_factory.mktemp("own"), **settings))
        config = scraping(*(each.address for each in processes))
        config["scrape_configs"] += [scraping(sensors.address)["scrape_configs"][0] | {"job_name": "sensors"}]
        prometheus = running.enter_context(Prometheus(config))
        demo = service("demo", "--rate", 4000)
        for each in (*processes, demo, sensors):
            running.push(each.start(wait=False))
        sensors.write(sensor_events())
        wait_until(lambda: sum(broker.end_offsets(topic).values()) > WELL_INTO_THE_FAULT, 120)
        # At this pace one summary may hold both sides of the fault's start, so the merger may need more events.
        wait_until(lambda: prometheus.value("count(count by (instance) (classifier_drift))") == 3, 120)
        assert demo.stop() == 0
        events = list(map(json.loads, broker.consume(topic)))
        everyone_has_all = f"count(classifier_monitor_events_total offset 2s == {len(events)})"
        wait_until(lambda: prometheus.value(everyone_has_all) == len(processes), 90)
        wait_until(lambda: prometheus.value('classifier_predictions{job="sensors",window="all"}') == 1441)
        yield SimpleNamespace(prometheus=prometheus, events=events, monitors=processes[:3])


@pytest.mark.parametrize("title", [title for title in PANELS if title not in OF_VERSIONS + OF_ESTIMATES])
def test_every_query_returns_data(stack, title):
    choices = {"job": "sensors", "window": "all"} if title in OF_INCIDENTS else {}
    answers = Viewer(stack.prometheus, **choices).panel(title)
    assert answers and all(answers)
    if any(step["id"] == "merge" for step in PANELS[title].get("transformations", [])):
        # Grafana's merge mixes up rows that lack a label.
        assert len({frozenset(labels) for labels, _ in answers[0]}) == 1


def test_it_opens_on_the_positive_class_with_its_bounds_and_objective(stack):
    viewer = Viewer(stack.prometheus)
    assert (viewer.values["model"], viewer.values["window"], viewer.options["class"]) == ("shuttle", "5m", ["1", "0"])
    caught = [event["predicted"] for event in stack.events if event["actual"] == 1]
    shown = viewer.figures("Recall", "figure")
    assert shown["lower bound",] < shown["recall",] < shown["upper bound",]
    assert (shown["recall",], shown["objective",]) == (pytest.approx(sum(caught) / len(caught)), 0.8)


def test_incidents_are_shown_beside_their_objectives_and_a_count_a_day_is_no_share(stack):
    viewer = Viewer(stack.prometheus, job="sensors", window="all")
    by_chance = 1 - (1 - 6 / 1401) ** 10
    for title, unit, expected in (
        ("Incidents caught and missed", "short", {"caught": 3, "missed": 1}),
        ("Incident recall", "percentunit", {"incident recall": 0.75, "by chance": by_chance, "objective": 0.7}),
        ("False alarms a day", "short", {"false alarms a day": 6, "objective": 12}),
        ("Time to detect", "s", {"median": 120}),
    ):
        assert {name: value for (name,), value in viewer.figures(title, "figure").items()} == pytest.approx(expected)
        assert PANELS[title]["fieldConfig"]["defaults"]["unit"] == unit
    assert viewer.figures("Incidents by window", "window", "figure")["all", "false alarms"] == 6
    assert viewer.figures("How the objectives stand", "metric", "figure")["false_alarms_per_day", "objective"] == 12
    for title, panel in PANELS.items():
        if panel["fieldConfig"]["defaults"]["unit"] == "percentunit":
            assert all(value <= 1 for answer in viewer.panel(title) for _, value in answer), title


def test_three_monitors_and_a_worker_show_the_counts_of_one(stack):
    confusion = Counter((str(event["actual"]), str(event["predicted"])) for event in stack.events)
    flags = {(f3,): [each["predicted"] for each in stack.events if each["f3"] == f3] for f3 in ("high", "low")}
    flag_rates = {segment: sum(own) / len(own) for segment, own in flags.items()}
    for instance in ["$__all", *(each.address for each in stack.monitors)]:
        viewer = Viewer(stack.prometheus, instance=instance)
        assert viewer.figures("Confusion matrix", "actual", "predicted") == confusion
        assert viewer.figures("Outcomes", "outcome")["tp",] == confusion["1", "1"]
        assert viewer.figures("Flag rate by segment", "segment") == pytest.approx(flag_rates, abs=1e-12)
        assert viewer.figures("Models", "model", "figure")["shuttle", "predictions"] == len(stack.events)


def with_colliding_labels(config):
    """The same targets twice more, in two namespaces that share a job."""
    [job] = config["scrape_configs"]
    for namespace, honor in HONORS_LABELS.items():
        targets = job["static_configs"][0] | {"labels": COLLIDING | {"job": "shared", "namespace": namespace}}
        config["scrape_configs"].append({"job_name": namespace, "honor_labels": honor, "static_configs": [targets]})
    return config


@pytest.fixture(scope="module")
def rigs(tmp_path_factory):
    """Monitors under a test's clock, and one Prometheus that has scraped them all."""
    with ExitStack() as running:

        def rig(**settings):
            return running.enter_context(closing(Rig(tmp_path_factory.mktemp("rig"), **settings)))

        objectives = [
            {"metric": "precision", "min": 0.1},
            *({"metric": name, "max": each} for name, each in LIMITS.items()),
        ]
        versions = rig(**VERSIONED | {"objectives": VERSIONED["objectives"] + objectives}, segments=["region"])
        serve(versions, 3, v1=0.3), serve(versions, 2, v2=0.9)
        monitors = {
            "versions": versions,
            "reviews": Team(rig(**WAITING)).work(48).monitor,
            "estimates": weakening_unseen(rig(objectives=[{"metric": "recall", "min": 0.55}], windows=["10s", "1h"])),
        }
        addresses = {name: running.enter_context(served(each)).address for name, each in monitors.items()}
        store = running.enter_context(Prometheus(with_colliding_labels(scraping(*addresses.values()))))
        wait_until(lambda: store.value("count(rate(classifier_monitor_events_total[1m]))") == 3 * len(monitors))

        def viewer(name, window, **choices):
            return Viewer(store, instance=addresses[name], window=window, **choices)

        yield SimpleNamespace(**monitors, viewer=viewer)


@pytest.mark.parametrize("namespace", HONORS_LABELS)
def test_a_targets_labels_change_no_panel(rigs, namespace):
    def shown(viewer, title):
        return [{frozenset(labels.items()): value for labels, value in each} for each in viewer.panel(title)]

    for name, window in (("versions", "all"), ("estimates", "1h")):
        plain, other = rigs.viewer(name, window), rigs.viewer(name, window, job="shared", namespace=namespace)
        assert all(other.options[each] == plain.options[each] != [""] for each in ("model", "window", "class"))
        for title in PANELS:
            for ours, theirs in zip(shown(plain, title), shown(other, title), strict=True):
                # The clock moves between two queries.
                assert theirs == {key: ANY if AGES & key else value for key, value in ours.items()}, title


def test_estimates_have_panels_of_their_own_and_their_warning_does_not_page(rigs):
    viewer, figures = rigs.viewer("estimates", "1h"), rigs.estimates.result("1h")["classes"]["1"]
    *graphs, checks, reasons = OF_ESTIMATES
    for title in graphs:
        name = title.lower().replace(" ", "_")
        expected = {
            ("estimate",): figures[name],
            ("from",): figures[f"{name}_lower"],
            ("to",): figures[f"{name}_upper"],
        }
        assert viewer.figures(title, "figure") == expected | ({("objective",): 0.55} if "recall" in name else {})
    assert viewer.figures("Recall", "figure") == {("objective",): 0.55}
    assert (
        viewer.figures(checks, "metric", "figure")
        == {
            (metric, name.replace("_", " ")): value
            for metric, own in rigs.estimates.report()["models"][0]["estimates"]["checks"].items()
            for name, value in own.items()
        }
        != {}
    )
    assert viewer.figures(reasons, "window", "reason") == {("10s", "no_predictions"): 1}
    standing = viewer.figures("How the objectives stand", "figure")
    assert (standing["estimate warns",], standing["breached",], standing.get(("pages",), 0)) == (1, 0, 0)
    assert viewer.figures("Models", "figure")["estimates warn",] == 1
    assert all(rigs.viewer("versions", "all").panel(title) == [[]] for title in OF_ESTIMATES)


def test_a_change_names_its_version_in_the_same_row(rigs):
    latest = {each["metric"]: each for each in rigs.versions.report()["changes"]}
    shown = rigs.viewer("versions", "all").figures("Latest changes", "metric", "version", "figure")
    assert {key[:2] for key in shown} == {(metric, each["version"] or "-") for metric, each in latest.items()}
    assert shown["recall", "v2", "after"] == latest["recall"]["after"]


def test_versions_have_panels_of_their_own_and_a_former_one_does_not_page(rigs):
    viewer, versions = rigs.viewer("versions", "all"), rigs.versions
    for title in OF_VERSIONS:
        metric = title.removesuffix(" by version").lower().replace(" ", "_")
        lines, [(_, limit)] = viewer.panel(title)
        assert {labels["segment"]: value for labels, value in lines} == {
            name: versions.result(segment={"version": name})["classes"]["1"][metric] for name in ("v1", "v2")
        }
        assert limit == (LIMITS | {"recall": 0.8, "precision": 0.1})[metric]
    assert viewer.figures("Recall by segment", "field").keys() == {("region",)}
    standing = viewer.figures("How the objectives stand", "metric", "segment", "figure")
    assert (standing["recall", "v1", "breached"], standing["recall", "v1", "pages"]) == (1, 0)
    shown = rigs.viewer("reviews", "all").figures("Outcomes", "outcome")
    assert shown["reviews",] == rigs.reviews.result()["classes"]["1"]["reviews"] > 200


def test_workers_are_told_from_monitors(stack):
    processes = Viewer(stack.prometheus).figures("Processes", "instance", "role")
    assert {instance for instance, role in processes if role == "monitor"} == {each.address for each in stack.monitors}
    assert [role for _, role in processes].count("worker") == 1


@pytest.mark.parametrize("title", ["ROC curve", "Precision-recall curve"])
def test_each_point_of_a_curve_has_both_coordinates(stack, title):
    [axes] = PANELS[title]["options"]["series"]
    shown = Viewer(stack.prometheus).figures(title, "figure", "point")
    x, y = ({point for name, point in shown if name == axes[axis]["matcher"]["options"]} for axis in "xy")
    assert x == y and 10 <= len(x) <= 20


def test_names_with_quotes_backslashes_and_regex_characters_select_only_themselves():
    names = ['say "hi"', "it's", "back\\slash", "a.c", "abc", "(x|y)+[z]{2}$", "a/b, c", '"} 1', "ünï"]
    events = [
        {"model": model, "actual": name, "predicted": name}
        for row, model in enumerate(names)
        for column, name in enumerate(names)
        for _ in range(20 * row + column + 1)
    ]
    with Service("run", "--input", "-") as monitor, Prometheus(scraping(monitor.address)) as prometheus:
        monitor.write(events)
        wait_until(lambda: prometheus.value("classifier_monitor_events_total") == len(events))
        for row, (model, name) in enumerate(zip(names, reversed(names), strict=True)):
            viewer = Viewer(prometheus, model=model, class_=name)
            assert sorted(viewer.options["class"]) == viewer.options["model"] == sorted(names)
            assert viewer.figures("Outcomes", "outcome")["tp",] == 20 * row + names.index(name) + 1
