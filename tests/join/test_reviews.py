"""Precision from reviews, and labels that come after the default."""

import numpy as np
import pytest

from tests.rig import DAY, HOUR, JOINED, START

PRECISION = {"metric": "precision", "min": 0.5}
WAITING = JOINED | {"labels": {"default_label": "0", "default_after": "30d", "max_age": "90d"}}


class Team:
    """Sends predictions a few hours at a time, and each label when it is due."""

    def __init__(self, monitor):
        self.monitor, self._random, self._due, self._next = monitor, np.random.default_rng(0), [], 0
        self.reviews, self.states = [], set()

    def work(self, hours, flags=30, precision=0.8, reviewed=1.0, misses=0, late=None, step=6, dismisses=True, **fields):
        """`reviewed` is a share, or one for false flags and one for true. `late` is the days that chargebacks take."""
        monitor, random = self.monitor, self._random
        for _ in range(hours // step):
            actual = np.concatenate((random.random(flags) < precision, np.ones(misses), np.zeros(40))).astype(int)
            predicted = (np.arange(len(actual)) < flags).astype(int)
            times = random.uniform(monitor.now, monitor.wait(step * HOUR).now, len(actual))
            ids, self._next = range(self._next, self._next + len(actual)), self._next + len(actual)
            monitor.send(
                [{"id": key, "predicted": int(p), **fields} for key, p in zip(ids, predicted, strict=True)], times
            )
            for key, truth, flag, time in zip(ids, actual.tolist(), predicted, times, strict=True):
                if flag and random.random() < np.broadcast_to(reviewed, 2)[truth] and (truth or dismisses):
                    self._due.append((time + random.uniform(0, HOUR), key, truth))
                    self.reviews.append(self._due[-1])
                elif truth and late:
                    self._due.append((time + random.uniform(*late) * DAY, key, truth))
            come, self._due = ([each for each in self._due if (each[0] <= monitor.now) == now] for now in (True, False))
            if come:
                monitor.label([each[1:] for each in come], [each[0] for each in come])
            monitor.age().snapshot()
            monitor.wait(10)  # A batch of labels is judged once it has ended.
            self.states.update(self.standing())
        return self

    def standing(self):
        verdicts = self.monitor.snapshot().models[0].standing.verdicts
        return [(each.objective.metric, each.obstacle or each.state) for each in verdicts]

    def figures(self, window="all", **where):
        return self.monitor.result(window, **where)["classes"]["1"]

    def notices(self):
        return self.monitor.report()["models"][0]["notices"]


def test_false_flags_page_today_when_a_backlog_of_reviews_is_read(rig):
    monitor = rig(**WAITING, objectives=[PRECISION])
    times = np.linspace(START - 47 * HOUR, START - 26 * HOUR, 1442)
    monitor.send([{"id": key, "predicted": int(key >= 0)} for key in range(-1442, 1442)], np.tile(times, 2)).age(
        START - 47 * HOUR
    )
    for part in np.array_split(np.arange(1442), 10):
        monitor.label([(key, int(key % 11 < 2 and key < 1441)) for key in part.tolist()], times[part] + HOUR)
    report = monitor.save().restart().age().wait(5).report()
    assert [each["state"] for each in report["objectives"]] == ["breached"]
    assert (monitor.result()["labelled"], monitor.result()["classes"]["1"]["reviews"]) == (0, 1442)
    assert monitor.result()["classes"]["1"]["precision"] == pytest.approx(262 / 1442)


@pytest.mark.parametrize("labels_lag", [False, True])
def test_an_old_breach_in_a_backlog_has_its_own_date_whichever_topic_is_read_first(rig, labels_lag):
    monitor, began = rig(**WAITING, objectives=[PRECISION], fields={"version": "version"}), START - 33 * DAY
    times = np.append(np.linspace(began, began + DAY, 300), np.linspace(START - 2 * DAY, START - HOUR, 600))
    monitor.send([{"id": key, "predicted": 1, "version": "old" if key < 300 else "new"} for key in range(900)], times)
    if labels_lag:
        monitor.age(began)
    monitor.label([(key, int(key >= 300 and key % 10 > 0)) for key in range(900)], times + 60)
    [breach] = monitor.age().wait(10).age().report()["breaches"]
    assert breach["version"] == "old" and began < breach["started"] <= breach["ended"] < began + 2 * DAY


def test_precision_is_that_of_the_reviews_in_every_window_and_none_counts_twice(rig):
    team = Team(rig(**WAITING, objectives=[PRECISION], segments=["region"], windows=["2d", "100"]))
    team.work(48, region="north").work(24, precision=0.1, region="south")
    assert team.standing() == [("precision", "breached")]
    team.monitor.save().restart()
    team.work(48, region="north").states.clear()
    team.work(30 * 24, step=24, region="north")
    assert team.states == {("precision", "holds")} and len(team.monitor.report()["breaches"]) == 1
    now = team.monitor.now
    come = sorted(each for each in team.reviews if each[0] <= now)
    recent = [each for each in come if each[0] >= now // 2880 * 2880 - 2 * DAY]  # In whole panes.
    for window, own in (("all", come), ("100", come[-100:]), ("2d", recent)):
        figures = team.figures(window)
        assert (figures["reviews"], figures["precision"]) == pytest.approx((len(own), np.mean(own, axis=0)[2]))
    assert team.figures()["tp"] > 0 and team.figures(segment={"region": "south"})["reviews"] == 120


def test_reviews_count_at_once_after_a_state_that_kept_none(rig):
    monitor = rig(**JOINED, labels=WAITING["labels"] | {"default_after": "1h"})
    monitor.send([{"id": "before", "predicted": 1}]).save().wait(1).restart(**WAITING)
    monitor.send([{"id": key, "predicted": 1} for key in range(200)]).wait(60)
    monitor.label([("before", 0), *((key, key % 2) for key in range(200))])
    figures = monitor.wait(26 * HOUR).age().result()["classes"]["1"]
    assert (figures["reviews"], figures["precision"]) == (200, 0.5)


def test_review_that_is_overturned_moves_where_it_was_counted(rig):
    team = Team(rig(**WAITING, objectives=[PRECISION], windows=["7d", "1000"])).work(48).work(24, precision=0)
    monitor, mistaken = team.monitor, [key for time, key, _ in team.reviews[240:] if time < team.monitor.now]
    assert team.standing() == [("precision", "breached")]
    before = team.figures()
    for label in (0, 1, 0, 1):
        monitor.wait(HOUR).label((key, label) for key in mistaken).save().restart()
    monitor.snapshot(), monitor.wait(3 * HOUR)
    assert team.standing() == [("precision", "holds")]
    for window in ("all", "7d", "1000"):
        figures = team.figures(window)
        assert figures["reviews"] == before["reviews"]
        assert figures["precision"] == pytest.approx(before["precision"] + len(mistaken) / before["reviews"])


def test_verdict_replaces_a_label_that_only_says_in_review(rig):
    monitor = rig(**WAITING, classes=["0", "1"], objectives=[PRECISION])
    monitor.send([{"id": key, "predicted": 1} for key in range(200)]).label((key, "open") for key in range(200))
    assert "reviews" not in monitor.wait(2 * DAY).age().result()["classes"]["1"]
    figures = monitor.label((key, int(key >= 20)) for key in range(200)).age().result()["classes"]["1"]
    assert (figures["reviews"], figures["precision"]) == (200, 0.9)


@pytest.mark.parametrize("habit", [{"reviewed": 0.8}, {"precision": 0.93, "dismisses": False}])
def test_too_few_reviews_and_mere_confirmations_are_not_used(rig, habit):
    team = Team(rig(**WAITING, objectives=[PRECISION])).work(96, flags=100, **habit)
    assert team.states == {("precision", "waiting")} and team.figures()["precision"] is None


def test_hard_cases_that_stay_unreviewed_do_not_page(rig):
    """They are all true, so the reviews alone miss the limit."""
    team = Team(rig(**WAITING, objectives=[PRECISION])).work(240, flags=500, precision=0.505, reviewed=(1, 0.86))
    assert team.figures()["precision_upper"] < 0.5 and ("precision", "breached") not in team.states


def test_flags_that_nobody_reviews_any_more_never_page(rig):
    objectives = [PRECISION, {"metric": "recall", "min": 0.5}, {"metric": "false_positive_rate", "max": 0.25}]
    team = Team(rig(**WAITING, objectives=objectives)).work(48, score=0.5).work(35 * 24, reviewed=0, step=24, score=0.5)
    assert "breached" not in {state for _, state in team.states}
    assert team.standing()[0] == ("precision", "unreviewed_flags") and team.figures()["precision"] is None
    assert team.monitor.result()["metrics"]["macro_roc_auc"] == 0.5
    assert "only 0% of the flags" in team.notices()["unreviewed_flags"]
    assert team.work(72, score=0.5).standing()[0] == ("precision", "holds") and team.notices() == {}


@pytest.mark.parametrize("hours", [12, 48])
def test_flags_that_are_not_yet_due_are_not_missed(rig, hours):
    team = Team(rig(**WAITING, objectives=[PRECISION])).work(hours, flags=100).work(6, flags=2000, reviewed=0)
    team.monitor.age(watermark=0)
    assert team.standing() == [("precision", "holds")] and team.notices() == {}


def test_reviews_are_weighted(rig):
    team = Team(rig(**WAITING, fields={"weight": "w"})).work(24, precision=1, w=1).work(24, precision=0, w=3)
    assert team.work(6, flags=0, w=1).figures()["precision"] == 0.25


def test_chargebacks_hold_back_a_page_for_a_shadow_and_name_the_delay(rig):
    objectives = [PRECISION, {"metric": "false_positive_rate", "max": 0.1}]
    team, shadow = Team(rig(**WAITING, objectives=objectives)), {"reviewed": (0, 0.34), "late": (30, 60), "step": 24}
    team.work(36 * 24, precision=0.99, **shadow).states.clear()
    assert "They still come after" in team.notices()["late_labels"]
    team.work(40 * 24, precision=0.99, **shadow).monitor.save().restart()
    assert "breached" not in {state for _, state in team.states}
    team.monitor.age(watermark=0)  # As while the broker is away.
    assert team.figures("24h")["precision"] < 0.5
    assert "still to come could reverse" in team.monitor.report()["objectives"][0]["message"]
    advised = team.notices()["late_labels"].partition("Nearly all come within ")[2][:3]
    assert advised in ("58d", "61d")
    # More flags do not make more frauds.
    assert team.work(32 * 24, flags=300, precision=0.1, **shadow).standing()[0] == ("precision", "breached")
    team.monitor.save().restart(labels=WAITING["labels"] | {"default_after": "61d"})
    assert "late_labels" not in team.notices()


@pytest.mark.parametrize("late", [(30, 31), None])
def test_the_very_first_defaults_get_a_few_hours_in_which_to_be_overturned(rig, late):
    team, flags = Team(rig(**WAITING, objectives=[PRECISION])), {"flags": 600, "precision": 0.99, "reviewed": (0, 0.2)}
    team.work(24, **flags, late=late).work(29 * 24, flags=0, step=24).work(12, flags=0)
    assert team.standing() == [("precision", "doubtful")]
    assert (("precision", "breached") in team.work(12, flags=0).states) == (not late)
    assert len(team.monitor.report()["breaches"]) == (not late)


def test_chargebacks_hold_back_neither_recall_nor_flags_that_stay_false(rig):
    team = Team(rig(**WAITING, objectives=[PRECISION, {"metric": "recall", "min": 0.8}]))
    team.work(60 * 24, precision=0.3, reviewed=(0, 1), misses=20, late=(30, 40), step=24)
    assert "late_labels" in team.notices() and team.standing() == [("precision", "breached"), ("recall", "breached")]


def test_a_few_stragglers_are_no_habit(rig):
    team = Team(rig(**WAITING)).work(45 * 24, flags=100, misses=1, late=(30, 35), step=24)
    assert team.notices() == {}
