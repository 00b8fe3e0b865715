"""Input that is easily misread is withheld, by name. A model that has broken is never taken for such input."""

import msgspec
import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.metrics import brier_score_loss, roc_auc_score

from monitor.commands import check
from monitor.config.settings import Settings
from monitor.outputs.page.data import live_data
from monitor.outputs.text import text_report
from monitor.tracking.track_record import TrackRecord
from tests.driver import Driver, events
from tests.end_to_end.streams import states_in
from tests.rig import JOINED, Rig
from tests.services.monitor import as_json, monitor
from tests.workers.test_summaries import Fleet, summaries

MISMATCHED, CONFIDENCE = "mismatched_labels", "score_of_predicted_class"
INVERTED, PARTIAL = "inverted_scores", "partial_scores"
RECALL, AUC = {"metric": "recall", "min": 0.6}, {"metric": "roc_auc", "min": 0.8}
MAIL = np.array(["ham", "spam"])
SPAM = {"positive": "spam", "objectives": [RECALL]}


def model(count, seed=0, share=0.3):
    """Labels, and the log odds of a good model."""
    random = np.random.default_rng(seed)
    actual = (random.random(count) < share).astype(int)
    return actual, 2.5 * (random.normal(size=count) + 2.5 * actual - 1.25) + np.log(share / (1 - share))


def rows(*columns):
    return events(*zip(*(np.asarray(each).tolist() for each in columns), strict=True))


def scored_by(score, count=600, seed=0, cut=0.0, share=0.3):
    actual, odds = model(count, seed, share)
    return rows(actual, odds > cut, score(odds))


def named(predicted, count=600, seed=0, actual=MAIL, share=0.3):
    truth, odds = model(count, seed, share)
    return rows(np.take(actual, truth), np.take(predicted, odds > 0))


def confidence(odds):
    return expit(np.abs(odds))


def anomaly(odds):
    return 0.5 + expit(odds) / 2


def noise(odds):
    return np.random.default_rng(1).uniform(0.5, 1, len(odds))


def many(classes, count=600, seed=0, skill=2.0):
    random = np.random.default_rng(seed)
    actual = random.integers(classes, size=count)
    return actual, softmax(random.normal(size=(count, classes)) + skill * np.eye(classes)[actual], axis=1)


def top(kept, classes=10, count=600, seed=0, skill=2.0):
    actual, scores = many(classes, count, seed, skill)
    return [
        {"actual": f"c{label}", "scores": [{"label": f"c{at}", "score": row[at]} for at in np.argsort(row)[-kept:]]}
        for label, row in zip(actual.tolist(), scores.tolist(), strict=True)
    ]


def best_of_five():
    actual, scores = many(5)
    return rows(actual, scores.argmax(axis=1), scores.max(axis=1))


def doubts_in(report):
    return {kind for each in report["models"] for kind in each["notices"]} & {MISMATCHED, CONFIDENCE, INVERTED, PARTIAL}


def in_a_file(sent, **settings):
    return Driver(live=False, **settings).send(sent).report()


def live(sent, **settings):
    driver = Driver(**settings)
    for start in range(0, len(sent), 200):
        driver.send(sent[start : start + 200]).wait(60).snapshot()
    return driver.wait(600).report()


def through_workers(sent, **settings):
    fleet = Fleet(**settings)
    for start in range(0, len(sent), 400):
        fleet.now += 60
        halves = sent[start : start + 400 : 2], sent[start + 1 : start + 400 : 2][::-1]
        fleet.take([message for half in halves for message in summaries(half, fleet.now, **settings)])
    fleet.now += 600
    return fleet.merge([])


everywhere = pytest.mark.parametrize("read", [in_a_file, live, through_workers])
ON_AUC = {"objectives": [AUC]}
ON_ONE = {"positive": "1", "objectives": [RECALL]}
ON_CLASS = {"objectives": [AUC | {"class": "c1"}]}

MISREAD = {
    "two vocabularies": (named(["LABEL_0", "LABEL_1"]), SPAM, MISMATCHED),
    "one name differs": (named(["ham", "junk"]), SPAM, MISMATCHED),
    "an isolation forest": (named([1, -1], actual=[0, 1]), ON_ONE, MISMATCHED),
    "-1 for 0": (named([-1, 1], actual=[0, 1]), ON_ONE, MISMATCHED),
    "probabilities": (rows(model(600)[0], expit(model(600)[1]).round(2).clip(0.01, 0.99)), ON_ONE, MISMATCHED),
    "after two events that agree": (events(("ham", "ham"), ("spam", "spam")) + named(["a", "b"]), SPAM, MISMATCHED),
    "confidence": (scored_by(confidence), ON_AUC, CONFIDENCE),
    "confidence, few positives": (scored_by(confidence, share=0.05), ON_AUC, CONFIDENCE),
    "confidence at a threshold": (
        scored_by(lambda odds: expit(np.where(odds > -1, odds, -odds)), cut=-1),
        ON_AUC,
        CONFIDENCE,
    ),
    "confidence after odd events": (events((0, 0, 0.1), (1, 1, 7)) + scored_by(confidence), ON_AUC, CONFIDENCE),
    "confidence in one of five": (best_of_five(), ON_AUC | {"positive": "1"}, CONFIDENCE),
    "five cannot be turned": (best_of_five(), ON_AUC | {"positive": "1", "score_of": "predicted"}, CONFIDENCE),
    "nor can percentages": (
        scored_by(lambda odds: 100 * confidence(odds)),
        ON_AUC | {"score_of": "predicted"},
        CONFIDENCE,
    ),
    "top 2 of 10": (top(2), ON_CLASS, PARTIAL),
    "top 2 of 3": (top(2, 3), ON_CLASS, PARTIAL),
    "top 1 of 2": (top(1, 2), ON_AUC | {"positive": "c1"}, PARTIAL),
    "top 2 after a few whole events": (top(10, count=5) + top(2), ON_CLASS, PARTIAL),
}


@everywhere
@pytest.mark.parametrize("case", MISREAD)
def test_misread_input_is_named_and_its_objective_is_unevaluable(read, case):
    sent, settings, kind = MISREAD[case]
    report = read(sent, **settings)
    assert doubts_in(report) == {kind}
    [objective], whole = report["objectives"], report["results"][-1]
    assert (objective["state"], objective["reason"], whole["withheld"]) == ("unevaluable", kind, kind)
    assert whole["classes"][objective["class"]][objective["metric"]] is None
    assert whole["metrics"]["macro_roc_auc"] is None


def flagged_otherwise(score, seed=0):
    actual, odds = model(600, seed)
    return rows(actual, odds + np.random.default_rng(seed + 1).normal(0, 4, 600) > 0, score(odds))


def with_gaps(sent):
    random = np.random.default_rng(0)
    return [each | {"scores": [score for score in each["scores"] if random.random() > 0.1]} for each in sent]


def never_predicts_c(instead):
    actual = np.random.default_rng(0).choice(["a", "b", "c"], 600, p=[0.5, 0.45, 0.05])
    return rows(actual, np.where(np.arange(600) % 30, np.where(actual == "c", "a", actual), instead))


CHANCE = np.random.default_rng(0).random((3, 600))
ORDINARY = {
    "probabilities": (scored_by(expit), {}),
    "another threshold": (scored_by(expit, cut=2), {}),
    "margins": (flagged_otherwise(lambda odds: odds), {}),
    "anomaly scores": (scored_by(anomaly, cut=1), {}),
    "anomaly scores and other rules": (flagged_otherwise(anomaly), {}),
    "lower is positive": (scored_by(lambda odds: anomaly(-odds)), {"score_direction": "lower"}),
    "said to be the positive class's": (scored_by(noise), {"score_of": "positive"}),
    "a coin": (rows(CHANCE[0] < 0.5, CHANCE[1] < 0.5, CHANCE[2]), {}),
    "a coin with high scores": (rows(CHANCE[0] < 0.5, CHANCE[1] < 0.5, 0.5 + CHANCE[2] / 2), {}),
    "few events of many classes": (rows(*(CHANCE[:2, :60] * 40).astype(int)), {}),
    "a class that is never predicted": (never_predicts_c("b"), {}),
    "and an answer that is no class": (never_predicts_c("unknown"), {}),
    "declared to be different": (named(["ham", "junk"]), {"classes": ["ham", "spam", "junk"]}),
    "some events without scores": (top(4, 4, 60) + events(("c1", "c2")) * 60, {}),
    "a class is gained": ([each for pair in zip(top(3, 3), top(4, 4), strict=True) for each in pair], {}),
    "scores are missing by chance": (with_gaps(top(5, 5)), {}),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_ordinary_input_raises_no_doubt(case):
    sent, settings = ORDINARY[case]
    report = in_a_file(sent, **settings)
    assert not doubts_in(report) and report["results"][-1]["withheld"] is None


def with_errors(sent):
    return [each | {"predicted": "timeout"} if at % 20 == 0 else each for at, each in enumerate(sent)]


BROKEN = {
    "dead": (named(["ham", "ham"]), SPAM),
    "dead, in another vocabulary": (named(["ok", "ok"]), SPAM),
    "dead, with only its misses labelled": (events(("spam", "ok")) * 600, {"objectives": [RECALL | {"class": "spam"}]}),
    "dead, and timing out": (with_errors(named(["ham", "ham"])), SPAM),
    "dead, among 0 and 1": (events((1, 0)) * 600, ON_ONE),
    "a constant score": (scored_by(lambda odds: 0 * odds + 0.7), ON_AUC),
    "an inverted score": (scored_by(lambda odds: expit(-odds)), ON_AUC),
    "useless top scores": (top(5, count=2400, skill=0), ON_CLASS),
    "a new vocabulary": (named(MAIL, 400) + named(["LABEL_0", "LABEL_1"], 1600), SPAM),
    "one, after no spam at all": (events(("ham", "ham")) * 400 + named(["LABEL_0", "LABEL_1"], 1600), SPAM),
    "scores collapse": (scored_by(expit, 400) + scored_by(lambda odds: 0 * odds + 0.7, 1600), ON_AUC),
    "scores invert": (scored_by(expit, 400) + scored_by(lambda odds: expit(-odds), 1600), ON_AUC),
    "scores go above a half": (scored_by(expit, 400) + scored_by(noise, 1600), ON_AUC),
    "so do those of a common class": (scored_by(expit, 800, share=0.7) + scored_by(confidence, 2400), ON_AUC),
    "high scores turn to noise": (scored_by(anomaly, 400) + scored_by(noise, 1600), ON_AUC),
    "high scores turn to confidence": (scored_by(anomaly, 400) + scored_by(confidence, 1600), ON_AUC),
    "confidence turns to log odds": (
        scored_by(confidence, 400) + scored_by(lambda odds: -1 - np.abs(odds), 1600),
        ON_AUC | {"score_of": "predicted"},
    ),
    "only the top score is left": (top(3, 3, 400) + top(2, 3, 2400, skill=0), ON_CLASS),
}


@everywhere
@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_model_breaches(read, case):
    sent, settings = BROKEN[case]
    report = read(sent, **settings)
    assert states_in(report) == ["breached"]
    assert doubts_in(report) <= (
        {INVERTED} if case == "an inverted score" else {PARTIAL} if "useless" in case else set()
    )


def test_inverted_scores_are_a_hint_and_the_figure_stays():
    actual, odds = model(600)
    driver = Driver().send(rows(actual, odds > 0, -odds))
    assert "`score_direction: lower`" in driver.notices()[INVERTED]
    assert driver.figures()["roc_auc"] == pytest.approx(roc_auc_score(actual, -odds))
    assert "`score_direction: higher`" in Driver(score_direction="lower").send(scored_by(expit)).notices()[INVERTED]


def test_a_doubt_ends_no_breach():
    driver = Driver(**SPAM).send(named(["LABEL_0", "LABEL_0"])).wait(600)
    assert driver.states() == ["breached"]
    for _ in range(3):
        driver.send(named(["LABEL_0", "LABEL_1"])).wait(600).snapshot()
    assert driver.states() == ["breached"] and MISMATCHED in driver.notices()


def test_a_doubt_ends_when_the_producer_is_mended():
    driver = Driver(**SPAM).send(named(["LABEL_0", "LABEL_1"])).wait(600)
    assert driver.states() == [MISMATCHED]
    assert driver.send(named(MAIL, 3000)).wait(600).states() == ["holds"]


@pytest.mark.parametrize("was_kept", [True, False], ids=["this release", "an earlier one, which kept no record"])
def test_a_healthy_past_outlasts_a_restart(tmp_path, monkeypatch, was_kept):
    rig = Rig(tmp_path, objectives=[AUC, RECALL])
    with monkeypatch.context() as patch:
        if not was_kept:
            patch.setattr(TrackRecord, "encode", lambda self: ())
        rig.send(scored_by(anomaly, 200)).save()
    rig.restart().wait(60).send(scored_by(confidence, 3000)).wait(600)
    assert states_in(rig.report()) == ["breached", "holds"] and not doubts_in(rig.report())
    rig.close()


def test_a_doubt_outlasts_a_restart_and_is_of_one_model_with_its_segments(tmp_path):
    rig = Rig(tmp_path, objectives=[AUC | {"per_segment": True}], segments=["region"])
    for name, score in (("plain", expit), ("sure", confidence)):
        rig.send([each | {"model": name, "region": "eu"} for each in scored_by(score)])
    assert [each["reason"] for each in rig.save().restart().report()["objectives"]] == [None, CONFIDENCE]
    rig.close()


@pytest.mark.parametrize(
    ("sent", "settings", "state"),
    [
        (scored_by(confidence), ON_AUC, CONFIDENCE),
        (scored_by(confidence), ON_AUC | {"score_of": "predicted"}, "holds"),
        (named(["LABEL_0", "LABEL_1"]), SPAM, MISMATCHED),
        (top(2), ON_CLASS, PARTIAL),
        (*BROKEN["one, after no spam at all"], "breached"),
        (*BROKEN["high scores turn to confidence"], "breached"),
    ],
)
def test_labels_may_come_later(tmp_path, sent, settings, state):
    rig = Rig(tmp_path, **JOINED, **settings)
    rig.send([each | {"id": at, "actual": None} for at, each in enumerate(sent)]).wait(5)
    [objective] = rig.label(enumerate(each["actual"] for each in sent)).wait(600).report()["objectives"]
    assert (objective["reason"] or objective["state"]) == state
    rig.close()


def test_a_doubt_about_scores_leaves_the_rates_and_shows_everywhere():
    sent = scored_by(confidence)
    driver = Driver(objectives=[AUC, RECALL]).send(sent).wait(60)
    accuracy, words = np.mean([each["actual"] == each["predicted"] for each in sent]), driver.notices()[CONFIDENCE]
    assert driver.states() == [CONFIDENCE, "holds"] and "`score_of: predicted`" in words
    assert driver.result()["metrics"]["accuracy"] == accuracy and driver.figures("10000")["flag_rate"]
    assert [driver.figures()[name] for name in ("pr_auc", "brier", "thresholds", "reliability")] == [None] * 4
    gauges = driver.exposition()
    assert (
        f'kind="{CONFIDENCE}"' in gauges and f'reason="{CONFIDENCE}"' in gauges and "classifier_roc_auc" not in gauges
    )
    assert words in text_report(driver.snapshot())
    [view] = live_data(driver.snapshot(), {})["views"]
    assert view["reasons"]["roc_auc"].startswith("Withheld") and view["trends"] and not view["cuts"]


def test_predictions_from_the_top_scores_stand():
    actual, scores = many(10)
    assert Driver().send(top(2)).result()["metrics"]["accuracy"] == np.mean(scores.argmax(axis=1) == actual)


@pytest.mark.parametrize(
    ("sent", "words"),
    [
        (events(*[("spam", "LABEL_1")] * 3, *[("ham", "LABEL_0")] * 2), "use 'ham', 'spam', and only the predictions"),
        (events(*((1, each) for each in (0.7, 0.8, 0.9)), (0, 0.1), (0, 0.2)), "`fields.score`"),
        (events((None, 1, 0.99), (None, 0, 0.97), (None, 0, 0.8), (None, 1, 0.6), (None, 0, 0.9)), "`score_of: pred"),
        (top(2, count=5), "only their likeliest classes"),
    ],
)
def test_check_sees_it_in_five_records(monkeypatch, capsys, sent, words):
    monkeypatch.setattr(check, "newest_records", lambda *_: Driver.records(sent))
    check.check(msgspec.convert({}, Settings), len(sent))
    assert words in capsys.readouterr().out


@pytest.mark.parametrize("as_a_list", [False, True])
def test_score_of_predicted_gives_the_positive_class_s_probability(as_a_list):
    actual, odds = model(600)
    sent = scored_by(confidence)
    if as_a_list:
        sent = [{"actual": e["actual"], "scores": [{"label": e["predicted"], "score": e["score"]}]} for e in sent]
    driver = Driver(score_of="predicted").send(sent)
    assert driver.figures()["roc_auc"] == pytest.approx(roc_auc_score(actual, odds))
    assert driver.figures()["brier"] == pytest.approx(brier_score_loss(actual, expit(odds)))
    assert driver.figures()["tp"] == np.sum(actual & (odds > 0)) and not driver.notices()


def test_a_confidence_without_a_prediction_is_left_out_and_no_threshold_gives_one():
    driver = Driver(score_of="predicted", threshold=0.5).send(events((1, 1, 0.9), (0, 0, 0.8), (0, None, 0.99)))
    assert (driver.figures()["roc_auc"], driver.figures()["fp"]) == (1, 0)
    assert "no prediction" in driver.notices()[CONFIDENCE]


@pytest.mark.parametrize("score_of", ["predicted", None])
def test_a_file_s_own_predictions_place_its_scores_before_a_threshold_replaces_them(score_of):
    driver, (actual, odds) = Driver(live=False, score_of=score_of, threshold=0.1), model(600)
    driver.ledger.conditions.replaces_predictions = True
    recall = np.mean(np.append(expit(odds[actual == 1]) >= 0.1, True))
    assert driver.send([*scored_by(confidence), *events((1, 0, 0.9))]).figures()["recall"] == (score_of and recall)


def test_workers_must_agree_on_score_of():
    merged = Fleet().merge(summaries(scored_by(confidence), score_of="predicted"))
    assert merged["events"] == 0 and "`score_of`" in merged["rejection_examples"]["incompatible_summary"]


@pytest.mark.parametrize(
    "wider", [{"kafka": {"topic": ["predictions", "more"]}}, {"fields": {"score": ["probability", "score"]}}]
)
def test_a_topic_or_a_fallback_can_be_added_one_process_at_a_time(wider):
    sent = scored_by(expit, 10)
    assert Fleet().merge(summaries(sent, **wider))["events"] == Fleet(**wider).merge(summaries(sent))["events"] == 10


@everywhere
@pytest.mark.parametrize("answers", [["timeout"] * 2, [1, -1], ["LABEL_0", "LABEL_0"]], ids=str)
def test_a_model_of_0_and_1_keeps_its_positive_class_whatever_it_comes_to_answer(read, answers):
    sent = named([0, 1], 1200, actual=[0, 1]) + named(answers, 3000, seed=1, actual=[0, 1])
    report = read(sent, objectives=[RECALL])
    assert (states_in(report), report["models"][0]["positive"]) == (["breached"], "1")


@everywhere
def test_an_outlier_detector_is_mismatched_however_rarely_it_flags(read):
    report = read(named([1, -1], 4000, actual=[0, 1], share=0.003), **ON_ONE)
    assert [each["reason"] for each in report["objectives"]] == [MISMATCHED]


def test_high_scores_that_have_ranked_a_few_rare_positives_are_no_confidence_when_they_turn_to_noise():
    random, driver = np.random.default_rng(0), Driver(**ON_AUC)
    for count, skill in [(1000, 4)] * 3 + [(20_000, 0)] * 5:
        actual = np.arange(count) % 1000 == 0
        sign = random.normal(size=count) + 4 * actual
        flags = (sign > 2.5) | (random.random(count) < 0.005)
        driver.wait(600).send(
            rows(actual, flags, 0.65 + 0.03 * (random.normal(size=count) + skill * actual))
        ).snapshot()
    assert driver.states() == ["breached"]


def test_a_check_does_not_pass_while_one_objective_is_withheld_as_misread():
    sent = named(MAIL) + [each | {"model": "v2"} for each in named(["error", "timeout"])]
    text = b"\n".join(as_json(sent)).decode()
    done = monitor("report", "-", "--positive=spam", "--min-recall=0.6", "--check", input=text, status=2)
    assert "either misread or broken" in done.stderr
