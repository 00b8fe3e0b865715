"""When a breach begins and ends, and its record."""

from contextlib import closing

import numpy as np
import pytest

from tests.alerting.streams import RECALL, at_recall, objective_of, overview_of, paced, positives, spans, state
from tests.driver import Driver
from tests.end_to_end.streams import states_in, stream
from tests.error_patterns import runs_of_ten
from tests.rig import CATCHING_UP, DAY, HOUR, MINUTE, START, Rig


def live(monitor, events, seconds, topic="predictions"):
    """They come evenly over so many seconds, with a review after each tenth."""
    for part in np.array_split(np.array(events), 10):
        times = monitor.now + np.linspace(0, seconds / 10, len(part) + 1)[1:]
        monitor.wait(seconds / 10).send(part.tolist(), times, topic).snapshot()
    return monitor


@pytest.fixture
def broken(rig):
    def made(**settings):
        monitor = live(rig(**{"objectives": [RECALL]} | settings), at_recall(0.9, 1500), 5 * HOUR)
        assert state(live(monitor, at_recall(0.4, 300), HOUR)) == "breached"
        return monitor

    return made


def test_the_record_has_its_start_end_and_worst_and_survives_a_restart(broken):
    monitor = broken()
    [breach] = monitor.report()["breaches"]
    assert 0 < breach["started"] - START - 5 * HOUR < 15 * MINUTE and breach["worst"] == pytest.approx(0.4, abs=0.1)
    known = {"model": "default", "segment": {}, "class": "1", "metric": "recall", "version": None, "ended": None}
    assert breach.items() >= known.items() and monitor.save().restart().report()["breaches"] == [breach]

    mended = monitor.now
    verdict = objective_of(live(monitor, at_recall(0.9, 300), HOUR).save().restart())
    assert verdict["state"] == "holds" and spans(monitor) == [(breach["started"], verdict["recovered"])]
    assert 0 < verdict["recovered"] - mended < 30 * MINUTE


def test_the_record_keeps_the_latest_and_any_that_lasts(monkeypatch):
    monkeypatch.setattr("monitor.alerting.record.MOST_BREACHES", 3)
    monkeypatch.setattr("monitor.outputs.report.MOST_BREACHES", 3)
    driver = Driver(live=False, objectives=[RECALL], fields={"timestamp": "at"})
    driver.send(paced(at_recall(0, 300, model="dead"), START - 100 * HOUR, START - 99 * HOUR))
    driver.send(paced((at_recall(0.9, 2700) + positives([True] * 300)) * 6, START - 6 * HOUR, START - 60))
    found = [(each["model"], int((each["started"] - START) // HOUR)) for each in driver.report()["breaches"]]
    assert found == [("dead", -100), ("default", -2), ("default", -1)]


def test_a_breach_outlasts_silence_and_ends_when_its_model_retires(broken):
    monitor = broken()
    last = monitor.now - 5
    verdict = objective_of(monitor.wait(6 * DAY))
    assert verdict["state"] == "breached" and verdict["value"] < 0.5 and "since the change began" in verdict["message"]
    assert state(monitor.wait(DAY)) == "waiting" and spans(monitor)[0][1] == last + 7 * DAY


def test_a_declared_model_never_retires(broken):
    assert state(broken(models={"default": None}).wait(90 * DAY)) == "breached"


def test_a_breach_on_an_area_outlasts_silence(rig):
    monitor = rig(objectives=[{"metric": "roc_auc", "min": 0.99}]).send(stream(3000))
    assert state(monitor) == state(monitor.wait(3 * DAY)) == "breached"
    assert state(monitor.wait(5 * DAY)) == "waiting" and spans(monitor) == [(START + 5, START + 7 * DAY)]


def test_a_segment_retires_when_its_model_goes_on_without_it(rig):
    monitor = rig(objectives=[RECALL | {"per_segment": True}], segments=["shop"]).send(at_recall(0, 200, shop="shut"))
    for day in range(1, 9):
        report = monitor.wait(DAY).send(at_recall(0.9, 50, day, shop="open")).wait(HOUR).report()
        assert (states_in(report)[1] == "breached") == (day < 7)
    assert [(each["segment"], each["ended"]) for each in report["breaches"]] == [({"shop": "shut"}, START + 7 * DAY)]


@pytest.mark.parametrize("objectives", [[], [RECALL | {"min": 0.3}]])
def test_a_breach_ends_with_its_objective(broken, objectives):
    monitor = broken()
    [(started, _)] = spans(monitor)
    assert spans(monitor.save().wait(HOUR).restart(objectives=objectives)) == [(started, monitor.now)]
    assert len(spans(monitor.save().restart(objectives=objectives))) == 1


@pytest.mark.parametrize("objective", [RECALL | {"min": 0.75}, RECALL | {"per_segment": True}])
def test_a_new_objective_begins_with_what_the_windows_hold(broken, objective):
    monitor = broken(segments=["shop"]).save().restart(objectives=[objective])
    assert state(monitor) == "breached" and len(spans(monitor)) == 2
    assert spans(monitor)[1][0] == START + 6 * HOUR
    assert state(monitor.save().restart(objectives=[objective])) == "breached" and len(spans(monitor)) == 2


@pytest.mark.parametrize(("mended_for", "expected"), [(0, "breached"), (6, "holds"), (12, "holds")])
def test_a_new_objective_does_not_page_for_a_fault_that_is_just_over(rig, mended_for, expected):
    monitor = rig(objectives=[RECALL])
    for minute, recall in enumerate([0.99] * 10 + [0.3] * 7 + [0.99] * mended_for):
        monitor.wait(MINUTE).send(at_recall(recall, 100, minute)).snapshot()
    assert state(monitor) == expected
    assert state(monitor.save().restart(objectives=[RECALL | {"min": 0.85}])) == expected


@pytest.mark.parametrize("fields", [{}, {"version": "v"}])
def test_a_changed_limit_leaves_an_ended_outage_behind_but_not_what_has_come_since(rig, fields):
    def under(limit):
        return monitor.save().restart(objectives=[RECALL | {"min": limit}])

    def states(monitor):
        return set(states_in(monitor.wait(5).report()))

    monitor = rig(objectives=[RECALL], fields=fields)
    for recall, count, seconds in ((0.88, 750, 2100), (0.2, 200, 500), (0.88, 330, 400)):
        live(monitor, at_recall(recall, count, v="1"), seconds)
    [(_, ended)] = spans(monitor.wait(5))
    assert ended and states(under(0.82)) == {"holds"} and len(spans(monitor)) == 1
    assert states(live(under(0.99), at_recall(0.88, 900, v="1"), 1200)) == {"breached"}
    assert states(under(0.8)) == {"holds"} and all(ended for _, ended in spans(monitor))


def test_a_breach_stands_when_labels_turn_ambiguous(rig):
    monitor = rig(objectives=[RECALL], positive="fraud")
    monitor.send([{"actual": "fraud", "predicted": "ok"}, {"actual": "ok", "predicted": "ok"}] * 200)
    assert state(monitor) == state(monitor.send([{"actual": "OK", "predicted": "ok"}] * 50)) == "breached"
    assert "ambiguous_labels" in monitor.report()["models"][0]["notices"]


def test_a_breach_stands_when_a_healthy_past_is_read_late(broken):
    monitor = broken()
    monitor.send(at_recall(0.95, 5000), np.linspace(monitor.now - 2 * DAY, monitor.now - 2 * HOUR, 5001))
    assert state(monitor) == "breached"


def test_a_breach_stands_while_a_backlog_is_read_and_ends_once_caught_up(broken):
    monitor = broken()
    since, stopped = objective_of(monitor)["since"], monitor.now
    monitor.save().wait(8 * DAY).restart().report(CATCHING_UP)
    monitor.send(at_recall(0.9, 5000), np.linspace(stopped, monitor.now, 5001))
    [verdict] = monitor.report(CATCHING_UP)["objectives"]
    assert (verdict["state"], verdict["since"]) == ("breached", since)
    assert state(monitor) == "holds" and spans(monitor)[0][1] < stopped + 6 * HOUR


def test_an_incident_in_a_backlog_is_recorded_but_does_not_page(rig):
    monitor, events = rig(objectives=[RECALL]), at_recall(0.9, 1000) + at_recall(0.3, 1000) + at_recall(0.9, 1000)
    for rows in np.array_split(np.arange(len(events)), 30):
        monitor.send([events[row] for row in rows], START - 3 * HOUR + rows * 3.5)
        assert monitor.engine.review(monitor.now, catching_up=True) == []
    assert [each for each in monitor.engine.review(monitor.now) if hasattr(each.subject, "state")] == []
    [(started, ended)] = spans(monitor)
    assert START - 2.1 * HOUR < started < START - 1.9 * HOUR and START - 1.1 * HOUR < ended < START - 0.8 * HOUR


@pytest.mark.parametrize(("bad", "is_over"), [((12, 14), True), ((22.5, 24), False)], ids=["over", "going on"])
def test_partitions_that_are_read_one_after_another_are_judged_in_time_order(rig, tmp_path, bad, is_over):
    random, hours = np.random.default_rng(0), np.linspace(0, 24, 2400)
    missed = random.random(2400) < np.where((bad[0] <= hours) & (hours <= bad[1]), 0.6, 0.1)
    times, partition = START - DAY + hours * HOUR, random.choice(4, 2400, p=[0.01, 0.2, 0.3, 0.49])
    monitor = rig(objectives=[RECALL], positive="1")
    for number in range(4):
        for rows in np.array_split(np.flatnonzero(partition == number), 6):
            monitor.send(positives(missed[rows]), times[rows])
            monitor.engine.review(monitor.now, True, read_up_to=times[rows[-1]] if number == 3 else 0)
        monitor.save().restart()
    with closing(Rig(tmp_path / "in order", objectives=[RECALL], positive="1")) as in_order:
        assert spans(monitor) == spans(in_order.send(positives(missed), times)) != []
    assert state(monitor) == ("holds" if is_over else "breached")


def test_a_punctual_healthy_producer_does_not_clear_a_late_broken_ones_breach(rig):
    monitor = rig(objectives=[RECALL], fields={"timestamp": "at"})
    for minute in range(600):
        late = at_recall(0.3 if 120 <= minute < 420 else 0.9, 10, minute, at=monitor.now - HOUR)
        monitor.send(late + at_recall(0.95, 2, minute, at=monitor.now)).wait(MINUTE).snapshot()
    [(started, ended)] = spans(monitor)
    assert started < START + 140 * MINUTE and ended > START + 420 * MINUTE
    assert monitor.report()["breaches"][0]["worst"] < 0.45


def test_a_clock_that_jumps_ahead_ends_no_breach_and_blocks_no_recovery(broken):
    monitor = broken()
    assert state(monitor.wait(2 * DAY).send(at_recall(0.4, 20))) == state(monitor.wait(-2 * DAY)) == "breached"
    assert state(live(monitor, at_recall(0.9, 600), 2 * HOUR)) == "holds"


def test_a_run_of_misses_pages_only_where_runs_are_not_the_habit(rig):
    def after_a_run(**pattern):
        monitor = Driver(objectives=[RECALL], fields={"timestamp": "at"})
        monitor.send(paced(at_recall(0.9, 5000, **pattern) + positives([True] * 20), START - DAY, START))
        return state(monitor)

    assert (after_a_run(), after_a_run(pattern=runs_of_ten)) == ("breached", "holds")


def test_outages_do_not_dull_the_next_page(rig):
    monitor = rig(objectives=[RECALL])
    for seed, recall in enumerate((0.9, 0.0, 0.9, 0.0, 0.9)):
        live(monitor, at_recall(recall, 2000, seed), 2 * HOUR)
    assert state(live(monitor, positives([True] * 30), 2 * MINUTE)) == "breached"


def test_breaches_do_not_widen_the_bounds(rig):
    monitor = rig(objectives=[RECALL])
    for seed in range(8):
        for _ in range(10):
            live(
                monitor,
                at_recall(0.5 if seed % 2 else 0.95, 100 if seed % 2 else 400, seed + monitor.ledger.events),
                600,
            )
    verdict = objective_of(monitor)
    assert len(spans(monitor)) == 4 and verdict["bound"] < 0.7


def test_a_flood_of_misses_does_not_wait_as_a_burst_would(rig):
    monitor = live(rig(objectives=[RECALL]), at_recall(0.9, 3000), 10 * HOUR)
    for _ in range(150):
        monitor.wait(1).send(positives([True] * 100))
        if states_in(monitor.report()) == ["breached"]:
            break
    assert monitor.now - START - 10 * HOUR < 10


@pytest.mark.parametrize("own_times", [False, True], ids=["record times", "prediction times"])
@pytest.mark.parametrize("order", [1, -1], ids=["misses first", "misses last"])
def test_a_sorted_nightly_export_pages_only_on_a_bad_night(rig, order, own_times):
    monitor, paged = rig(objectives=[RECALL], fields={"timestamp": "at"} if own_times else {}), []
    for night, recall in enumerate([0.85] * 5 + [0.5]):
        monitor.now = START + night * DAY
        events = paced(at_recall(recall, 1000, night), monitor.now - DAY, monitor.now)
        for rows in np.array_split(np.array(sorted(events, key=lambda each: each["predicted"])[::order]), 20):
            monitor.wait(10).send(rows.tolist())
            paged += [night] * (states_in(overview_of(monitor)) == ["breached"])
            if night == 3:
                monitor.save().restart()
        paged += [night] * (state(monitor.wait(MINUTE)) == "breached")
    # Until its silence, the first export looks like any stream. What it raised, the second clears.
    assert set(paged) - {0, 1} == {5} and len(spans(monitor)) <= 2
