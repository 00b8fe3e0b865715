"""Published figures, all the way from a file through Kafka."""

import csv
import json
import random

import pytest

from tests.end_to_end.streams import OBJECTIVES
from tests.published import HPC, TWO_CLASS, TWO_CLASS_OVERALL
from tests.services import wait_until
from tests.services.monitor import Service, as_json, monitor, result_in, value_in
from tests.services.prometheus import Prometheus, promtool, scraping

CALIFORNIA = {"predicted": "y_pred", "score": "y_pred_proba", "actual": "clf_target"}


def test_files_sent_through_kafka_give_the_published_figures_in_prometheus(broker, configure, reference_data, tmp_path):
    binary = configure(broker.create_topic(3), fields={"actual": "truth", "score": "Class1"}, positive="Class1")
    multiclass = configure(
        broker.create_topic(2),
        {"client": "librdkafka"},
        fields={"actual": "obs", "predicted": "pred", "scores": {name: name for name in ("VF", "F", "M", "L")}},
        state_dir=str(tmp_path / "other"),
    )
    with (
        Service("run", binary) as first,
        Service("run", multiclass) as second,
        Prometheus(scraping(first.address, second.address)) as prometheus,
    ):
        assert "Sent 500 records" in monitor("send", reference_data / "yardstick/two_class_example.csv", binary).stderr
        monitor("send", reference_data / "yardstick/hpc_cv.csv", multiclass)
        wait_until(lambda: prometheus.value('sum(classifier_labelled_events{window="all"})') == 500 + 3467, 60)
        for window in ("5m", "10000", "all"):
            for service, of_class, published in (
                (first, ',class="Class1"', TWO_CLASS),
                (first, "", TWO_CLASS_OVERALL),
                (second, "", HPC),
            ):
                labels = f'{{instance="{service.address}",window="{window}"{of_class}}}'
                found = {name: prometheus.value(f"classifier_{name}{labels}") for name in published}
                assert found == pytest.approx(published, abs=1e-7)


def assert_is_california(report):
    figures = result_in(report)["classes"]["1"]
    assert [figures[name] for name in ("tp", "fp", "fn", "tn")] == [945, 16, 3370, 3901]
    assert figures["roc_auc"] == pytest.approx(0.8402458783, abs=1e-10)
    assert (report["events"], report["join"]["matched"], report["rejected"]) == (8232, 8232, {})


def california(reference_data):
    return [reference_data / f"california/california_housing_analysis{end}.csv" for end in ("", "_gt")]


def test_california_as_two_topics_with_a_kill_midway(broker, configure, reference_data):
    predictions, labels = (list(csv.DictReader(path.read_text().splitlines())) for path in california(reference_data))
    chance = random.Random(0)
    labels += chance.sample(labels, 700)
    chance.shuffle(labels)
    predictions = [each | {"year": each["timestamp"][:4]} for each in predictions]
    topic, labels_topic = broker.create_topic(3), broker.create_topic(5)
    objectives = [*OBJECTIVES, {"metric": "roc_auc", "min": 0.7, "per_segment": True}]
    config = configure(
        topic,
        {"labels_topic": labels_topic},
        fields=CALIFORNIA | {"id": "@key"},
        labels={"fields": {"id": "@header:id"}},
        segments=["year"],
        objectives=objectives,
    )

    def send(predictions, labels):
        broker.produce(labels_topic, as_json(labels), headers=[{"id": each["id"]} for each in labels])
        broker.produce(topic, as_json(predictions), keys=[each["id"] for each in predictions])

    send(predictions[:2000], labels[:3000])
    with Service("run", config) as service:
        seen = service.report_when(lambda report: report["join"]["early_labels"] and report["events"] == 2000)
        service.report_when(lambda report: (report["monitor"]["last_checkpoint"] or 0) > seen["time"])
        send(predictions[2000:6000], labels[3000:5000])
        service.kill()
        service.start()
        send(predictions[6000:], labels[5000:])
        report = service.report_when(
            lambda report: report["join"]["matched"] + report["join"]["repeated_labels"] >= len(labels)
        )
        scrape, series = service.get("/metrics")[1], service.series()
    assert_is_california(report)
    assert result_in(report, "1h")["confusion"] == result_in(report)["confusion"]
    assert [report["join"][name] for name in ("repeated_labels", "pending", "early_labels", "corrected")] == [
        700,
        0,
        0,
        0,
    ]

    checked = promtool("check", "metrics", input=scrape)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    assert len({(each.name, *sorted(each.labels.items())) for each in series}) == len(series)
    assert value_in(series, "classifier_objective_breached", metric="recall") == 1
    assert value_in(series, "classifier_segment_objective", segment="2021") == 0.7
    matched = value_in(series, "classifier_monitor_join_matched_total")
    assert 0 < matched == value_in(series, "classifier_monitor_label_delay_seconds_count") < 8232


def test_california_as_two_files(reference_data):
    predictions, labels = california(reference_data)
    flags = [f"--{name}={field}" for name, field in CALIFORNIA.items()]
    assert_is_california(json.loads(monitor("report", predictions, "--labels", labels, *flags, "--format=json").stdout))
