import re
from pathlib import Path

import numpy as np
from prometheus_client import generate_latest

from monitor.alerting.objectives import OBSTACLES
from monitor.events.batch import REASONS
from monitor.outputs.prometheus.families import Families
from monitor.outputs.prometheus.health import Origin, add_health
from monitor.outputs.prometheus.models import HELP, add_window
from monitor.stats.metrics import SEGMENT_GAUGES
from monitor.tracking.doubts import DOUBTS
from tests.driver import Driver, events
from tests.services.monitor import value_in
from tests.services.prometheus import promtool

DOCS = Path(__file__).parents[2] / "docs"


def busy_driver(**settings):
    random = np.random.default_rng(0)
    scores = random.random(600)
    stream = [{"actual": int(random.random() < s), "score": s, "region": "ab"[row % 2]} for row, s in enumerate(scores)]
    objectives = [{"metric": "recall", "min": 0.9, "per_segment": each} for each in (False, True)]
    return Driver(threshold=0.5, segments=["region"], objectives=objectives, **settings).send(stream)


def test_every_figure_in_the_report_is_a_gauge_of_the_same_name_and_value():
    driver = busy_driver(export={"segment_metrics": list(SEGMENT_GAUGES)})
    gauges = {(each.name, frozenset(each.labels.items())): each.value for each in driver.series()}
    for result in driver.report()["results"]:
        prefix, labels = "classifier_", {"model": "default", "window": result["window"]}
        for field, segment in result["segment"].items():
            prefix, labels = "classifier_segment_", labels | {"field": field, "segment": segment}

        def gauge(name, more=(), prefix=prefix, labels=labels):
            return gauges.get((prefix + name, frozenset((labels | dict(more)).items())))

        assert {name: gauge(name) for name in result["metrics"]} == result["metrics"]
        for class_, figures in result["classes"].items():
            assert gauge("confusion", {"actual": class_, "predicted": "1"}) == result["confusion"][class_]["1"]
            if result["segment"] and class_ != "1":
                assert gauge("outcomes", {"class": class_, "outcome": "fn"}) is None
                continue
            for name in figures.keys() & HELP.keys():
                assert gauge(name, {"class": class_}) == figures[name]
            assert gauge("outcomes", {"class": class_, "outcome": "fn"}) == figures["fn"]
            best = (
                figures["thresholds"]["best_f1"]["threshold"]
                if figures["thresholds"] and not result["segment"]
                else None
            )
            assert gauge("advised_threshold", {"class": class_, "goal": "best_f1"}) == best


def test_promtool_finds_nothing_to_object_to_even_in_odd_labels():
    odd = ["\ud800", 'a"b', "c\nd", "e\\", "{f}"]
    driver = busy_driver().send([{"model": name, "actual": name, "predicted": name, "region": name} for name in odd])
    checked = promtool("check", "metrics", input=driver.exposition())
    assert (checked.returncode, checked.stdout, checked.stderr) == (0, "", "")
    assert value_in(driver.series(), "classifier_recall", model="c\nd", class_="c\nd", window="all") == 1


def test_the_text_is_the_librarys_own():
    snapshot, families = busy_driver().send([{"model": 'a"\\\né', "predicted": 1}]).snapshot(), Families()
    for model in snapshot.models:
        add_window(families, next(model.results()))
    add_health(families, snapshot, Origin(snapshot))
    assert b"".join(heading + lines for heading, lines in families.rendered().items()) == generate_latest(families)


def test_many_classes_have_all_their_counts_and_a_bounded_matrix():
    actual, predicted = np.random.default_rng(0).integers(150, size=(2, 30_000)).tolist()
    stream = events(*zip(actual, predicted, strict=True), *[(7, 9)] * 50)
    series = Driver(windows=[], segments=["actual"]).send(stream).series()
    assert sum(each.name == "classifier_outcomes" for each in series) == 150 * 4
    assert sum(each.name == "classifier_confusion" for each in series) <= 400
    assert value_in(series, "classifier_confusion", actual="7", predicted="9") >= 50
    assert len(series) < 7000


def test_curves_are_a_few_real_points_that_span_the_range():
    series = busy_driver().series()
    recall = [
        each.value for each in series if each.name == "classifier_curve_recall" and each.labels["window"] == "all"
    ]
    assert 10 < len(recall) <= 20
    assert recall == sorted(recall)
    assert (recall[0] < 0.05, recall[-1]) == (True, 1)


def test_the_reference_names_every_metric_series_and_reason():
    text = "".join(page.read_text() for page in DOCS.glob("*.md"))
    source = "".join(path.read_text() for path in (DOCS.parent / "monitor/outputs/prometheus").glob("*.py"))
    series = set(re.findall(r'(?:gauge|counter)\(\s*"(\w+)"', source))
    assert len(series) > 20
    assert [
        name
        for name in [*HELP, *REASONS, *(each.kind for each in DOUBTS), *OBSTACLES, "series_limit", *series]
        if name not in text
    ] == []
