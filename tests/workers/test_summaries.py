"""From workers' periods to the merged ledger, without Kafka in between."""

import gzip
from pathlib import Path

import msgspec
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from monitor.config.settings import Settings
from monitor.status import SourceStatus
from monitor.wiring import engine_for
from monitor.workers import summary
from monitor.workers.merger import Merger
from monitor.workers.period import Period
from tests.driver import report_of
from tests.end_to_end.streams import OBJECTIVES, alarms_in, assert_describes, confusion_of, states_in, stream
from tests.rig import START, records
from tests.services.monitor import as_json, result_in
from tests.state.formats import rounds

KAFKA_MESSAGE_LIMIT = 1_000_000


def settings_of(settings):
    return msgspec.convert({"windows": ["5m", "1h"]} | settings, Settings)


def summaries(events, now=START, worker="one", behind_since=None, times=None, **settings):
    period = Period(settings_of(settings), now)
    if events:
        period.engine.take(records("predictions", as_json(events), now if times is None else times), now)
    period.engine.fold(now)
    return period.close(worker, behind_since)


class Fleet:
    def __init__(self, **settings):
        self.now = START
        self.engine = engine_for(settings_of(settings), START)
        self.merger = Merger(self.engine.ledger, lambda: {("predictions", 0): 42})

    def take(self, messages):
        for message in messages:
            self.merger.take(records("summaries", [message], self.now), self.now)
            self.merger.fold(self.now)
        self.engine.review(self.now)

    def report(self):
        return report_of(self.engine.snapshot(self.now))

    def merge(self, messages):
        self.take(messages)
        return self.report()


def test_workers_that_met_the_classes_in_another_order_add_up():
    events = stream(4000)
    ones_first = sorted(events, key=lambda each: -each["actual"] - each["predicted"])
    parts = ones_first[:100], ones_first[100:2000], ones_first[2000:]
    merged = Fleet().merge([message for part in parts for message in summaries(part)])
    for window in ("5m", "all"):
        assert_describes(result_in(merged, window), events)


def test_a_period_of_150_scored_classes_fits_the_message_limit():
    random, classes = np.random.default_rng(0), [f"class {number}" for number in range(150)]
    actual, scores = random.integers(150, size=2000), random.random((2000, 150))
    scores[np.arange(2000), actual] += 0.3
    events = [{"actual": classes[code], "scores": row} for code, row in zip(actual, scores.tolist(), strict=True)]
    messages = summaries(events, classes=classes)
    assert sum(map(len, messages)) > 5 * KAFKA_MESSAGE_LIMIT > 5 * max(map(len, messages))
    result = result_in(Fleet(classes=classes).merge(messages))
    assert result["metrics"]["accuracy"] == np.mean(scores.argmax(axis=1) == actual)
    for code in (0, 77, 149):
        figures = result["classes"][classes[code]]
        exact = roc_auc_score(actual == code, scores[:, code])
        assert abs(figures["roc_auc"] - exact) <= figures["roc_auc_max_error"] + 1e-12


def test_a_period_of_1000_classes_with_long_names_fits_the_message_limit():
    classes = [f"{number:0>250}" for number in range(1000)]
    pairs = np.random.default_rng(0).integers(1000, size=(70_000, 2)).tolist()
    events = [{"actual": classes[actual], "predicted": classes[predicted]} for actual, predicted in pairs]
    messages = summaries(events, classes=classes)
    assert len(messages) > 2 and max(map(len, messages)) < KAFKA_MESSAGE_LIMIT
    merged = Fleet(classes=classes).merge(messages)
    assert (merged["events"], result_in(merged)["confusion"]) == (len(events), confusion_of(events))


def test_what_is_no_readable_summary_is_refused_and_counted():
    _, good = summaries(stream(10))
    newer, flipped = good[:3] + b"\3" + good[4:], good[:-1] + bytes([good[-1] ^ 1])
    merged = Fleet().merge([newer, flipped, good[:50], good[:3], None, b'{"actual": 1}', good])
    assert (merged["events"], merged["rejected"]) == (10, {"incompatible_summary": 6})
    assert "format 3, and this release reads up to 2" in merged["rejection_examples"]["incompatible_summary"]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("kafka.topic", {"kafka": {"topic": "other"}}),
        ("fields.score", {"fields": {"score": "id"}}),
        ("positive", {"positive": "0"}),
        ("classes", {"classes": ["0", "1"]}),
        ("score_direction", {"models": {"default": {"score_direction": "lower"}}}),
        ("label_map", {"label_map": {"actual": {"1": "0"}}}),
        ("windows", {"windows": ["5m"]}),
        ("segments", {"segments": []}),
    ],
)
def test_a_summary_made_under_other_settings_is_refused_by_name_and_its_events_are_counted(name, settings):
    merged = Fleet(segments=["region"]).merge(summaries(stream(10), **{"segments": ["region"]} | settings))
    assert (merged["events"], merged["rejected"]) == (0, {"incompatible_summary": 10})
    assert f"`{name}`" in merged["rejection_examples"]["incompatible_summary"]


def test_workers_may_have_a_window_and_a_segment_that_the_monitor_has_not_yet():
    events, times = stream(600), np.repeat([START - 7200, START - 600, START], 200)
    merged = Fleet().merge(summaries(events, times=times, windows=["1m", "300s", "1h"], segments=["region"]))
    assert [each["confusion"] for each in merged["results"]] == [confusion_of(events[at:]) for at in (400, 200, 0)]


def test_a_monitor_and_its_workers_may_be_given_a_window_and_a_segment_at_once():
    old, new = {"windows": ["1h"]}, {"windows": ["5m", "1h"], "segments": ["region"]}
    fleet, events = Fleet(**new), stream(300)
    fleet.merger = Merger(fleet.engine.ledger, dict, resumed_at=START)
    merged = fleet.merge(summaries(events[:100], **old) + summaries(events[100:], **new))
    assert (merged["rejected"], result_in(merged)["confusion"]) == ({}, confusion_of(events))
    assert sum(each["predictions"] for each in merged["results"] if each["segment"] and each["window"] == "all") == 200
    fleet.now += 61
    assert fleet.merge(summaries(stream(10), fleet.now, **old))["rejected"] == {"incompatible_summary": 10}


def test_the_monitor_applies_the_caps_to_the_whole_fleet():
    settings = {"segments": ["region"], "max_segment_values": 1, "max_models": 1}
    fleet = Fleet(**settings)
    for model, region in (("a", "eu"), ("a", "us"), ("b", "eu")):
        merged = fleet.merge(summaries([{"model": model, "region": region, "predicted": 1}] * 3, **settings))
    found = {(each["model"], *each["segment"].values()): each["predictions"] for each in merged["results"]}
    assert found == {("a",): 6, ("a", "eu"): 3, ("a", "__other__"): 3}
    assert merged["rejected"] == {"too_many_models": 3}


def test_a_breach_and_drift_are_found_from_summaries():
    fleet = Fleet(objectives=OBJECTIVES)
    for period in range(40):
        fleet.now += 2
        events = stream(1000, period, recall=0.9 if period < 25 else 0.3)
        events = events if period < 25 else [each | {"score": each["score"] / 2} for each in events]
        merged = fleet.merge(summaries(events[::2], fleet.now) + summaries(events[1::2], fleet.now, "two"))
        if period < 25:
            assert states_in(merged) == ["holds", "holds"] and not merged["changes"]
    assert states_in(merged) == ["breached", "holds"]
    assert alarms_in(merged) == {"recall", "flag_rate", "score_distribution"}
    recall = next(each for each in merged["changes"] if each["metric"] == "recall")
    assert recall["before"] == pytest.approx(0.9, abs=0.03) and recall["after"] < 0.6


def test_workers_and_their_backlog_count_for_half_a_minute():
    fleet = Fleet()
    fleet.merge(summaries([], worker="slow", behind_since=START - 900))
    fleet.now += 20
    fleet.merge(summaries([], worker="current"))
    status = fleet.merger.with_workers(SourceStatus(lag={("summaries", 0): 0}), START + 21)
    assert (status.lag, status.behind_since) == ({("summaries", 0): 0, ("predictions", 0): 42}, START - 900)
    assert fleet.merger.with_workers(SourceStatus(), START + 31).behind_since is None
    assert [fleet.merger.workers(START + seconds) for seconds in (21, 31, 51)] == [2, 1, 0]


def test_a_summary_of_format_1_is_read_whole():
    """The file holds what a worker of release 0.2.0 wrote, and is never made again."""
    messages = msgspec.msgpack.decode(gzip.decompress(Path(__file__).with_name("format-1.msgpack.gz").read_bytes()))
    merged = Fleet(segments=["region"]).merge(messages)
    assert (merged["events"], merged["rejected"]) == (204, {"no_prediction": 1})
    events = rounds(20, 4, 0)
    assert_describes(result_in(merged, "1h"), events)
    assert_describes(
        result_in(merged, "5m", segment={"region": "us"}), [e for e in events[100:] if e["region"] == "us"]
    )
    cat = result_in(merged, model="pets", segment={"region": "eu"})["classes"]["cat"]
    assert (cat["recall"], cat["roc_auc"], cat["brier"]) == (0.5, 0.75, pytest.approx((0.01 + 0.36 + 0.36 + 0.04) / 4))


def test_a_worker_keeps_a_thousand_values_of_a_field_and_the_same_ones_in_each_period():
    settings, users = {"segments": ["user"]}, np.random.default_rng(0).integers(20_000, size=(3, 20_000))
    period, fleet = Period(settings_of(settings), START), Fleet(**settings)
    for part in users.tolist():
        period.engine.take(
            records("predictions", as_json({"predicted": 1, "user": each} for each in part), START), START
        )
        period.engine.fold(START)
        messages = period.close("one", None)
        assert sum(len(piece.values) for piece in summary.decode(messages[1]).model.pieces) <= 1002
        merged = fleet.merge(messages)
    found = {each["segment"]["user"]: each["predictions"] for each in merged["results"][3:] if each["window"] == "all"}
    assert sum(found.values()) == merged["events"] == users.size
    del found["__other__"]
    assert len(found) == 100 and found == {user: (users == int(user)).sum() for user in found}


def test_many_segments_with_long_names_fit_the_message_limit():
    settings = {"segments": ["shop"], "max_segment_values": 1000}
    events = [each | {"shop": str(each["id"] % 1000).rjust(250, "\U0001f6d2")} for each in stream(30_000)]
    messages = summaries(events, **settings)
    assert len(messages) > 3 and max(map(len, messages)) < KAFKA_MESSAGE_LIMIT
    assert_describes(
        result_in(Fleet(**settings).merge(messages), segment={"shop": events[999]["shop"]}), events[999::1000]
    )


def test_summaries_feed_the_sequential_test():
    settings = {"objectives": [OBJECTIVES[0], OBJECTIVES[0] | {"per_segment": True}], "segments": ["region"]}
    fleet = Fleet(**settings)
    for step in range(120):
        fleet.now += 4
        for worker in range(2):
            events = stream(150, 2 * step + worker, recall=0.3 if 60 <= step < 70 else 0.9)
            fleet.take(summaries(events, fleet.now, f"{worker}", **settings))
        assert step not in (59, 69) or set(states_in(fleet.report())) == {"holds" if step == 59 else "breached"}
    report = fleet.report()
    assert set(states_in(report)) == {"holds"} and len(report["breaches"]) == 4
    assert all(240 < each["started"] - START < 280 < each["ended"] - START < 400 for each in report["breaches"])


def flags(random, start, end, rate_at):
    """An event every three seconds, and their times."""
    times = np.arange(start, end, 3.0)
    return [{"predicted": int(each)} for each in random.random(len(times)) < rate_at(times)], times


@pytest.mark.parametrize("backlog", [6, 50])
@pytest.mark.parametrize(
    ("rate_at", "found", "in_force"),
    [
        (lambda ago: np.where(ago < 1, 0, 0.1), [0], [0]),
        (lambda ago: np.where((ago > 3) & (ago < 5), 0.6, 0.1), [0.6, 0.1], []),
        (lambda ago: np.where(ago % 24 > 12, 0.4, 0.1) * (ago > 24) + 0.1 * (ago <= 24), [], []),
    ],
    ids=["dead for an hour", "a spell that is over", "swings before the last day"],
)
def test_a_backlog_tells_drift_the_present_standing(backlog, rate_at, found, in_force):
    fleet, random, end = Fleet(positive="1"), np.random.default_rng(0), START + (10 + backlog) * 3600
    for fleet.now in np.arange(START + 3600, START + 10 * 3600 + 1, 3600).tolist():
        events, times = flags(random, fleet.now - 3600, fleet.now, lambda _: 0.1)
        fleet.take(summaries(events, fleet.now, times=times, positive="1"))
    (events, times), fleet.now = flags(random, fleet.now, end, lambda at: rate_at((end - at) / 3600)), end
    for worker in range(2):
        merged = fleet.merge(summaries(events[worker::2], end, str(worker), times=times[worker::2], positive="1"))
    assert [each["after"] for each in merged["changes"]] == pytest.approx(found, abs=0.08)
    assert [each["after"] for each in merged["changes"] if each["in_force"]] == in_force
    [hourly] = merged["models"][0]["hourly_flag_rates"].values()
    assert hourly["hours"] == pytest.approx(10 + min(backlog, 24), abs=1)
    assert hourly["highest"] == pytest.approx(max([0.1, *found]), abs=0.04)
