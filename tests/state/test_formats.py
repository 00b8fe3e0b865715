import gzip
import sqlite3
from contextlib import closing

import pytest
from sklearn.metrics import brier_score_loss

from monitor.errors import MonitorError
from monitor.state import pending2
from monitor.state.schema import FORMAT, upgrade
from tests.end_to_end.streams import alarms_in, confusion_of, counts_in, states_in
from tests.join.oracle import Oracle
from tests.rig import CATCHING_UP, DAY, HOUR, MINUTE, START, Rig
from tests.services.monitor import result_in
from tests.state import join_story
from tests.state.features import load, sample_of
from tests.state.formats import CURSOR, SETTINGS, file_of, rounds

RELEASED = (1, 2, 3)
SAVED_AT = START + 36 * MINUTE
# Before format 3 a breach was dated by the review that found it, and not by its events.
BREACHED_AT = {1: SAVED_AT, 2: SAVED_AT, 3: START + 20 * MINUTE}

upgraded = pytest.mark.parametrize("number", [each for each in RELEASED if each < FORMAT])


@pytest.fixture(params=RELEASED, ids="format {}".format)
def number(request):
    return request.param


@pytest.fixture
def stored(tmp_path, number):
    (file := tmp_path / "state.sqlite").write_bytes(gzip.decompress(file_of(number).read_bytes()))
    return file


def test_a_stored_state_opens_whole(stored, number):
    with closing(Rig(stored.parent, SAVED_AT + 1, **SETTINGS)) as monitor:
        assert (monitor.checkpoints.cursor, monitor.ledger.since) == (CURSOR, START)
        report = monitor.report(CATCHING_UP)  # Nothing is judged anew, so the breach and the alarm come from the file.
        assert (report["events"], report["rejected"]) == (1502, {"no_prediction": 1})
        counts = counts_in(report)
        assert (
            counts["default", "all"] == counts["default", "1h"] == (1502, {"1": {"1": 550, "0": 200}, "0": {"0": 750}})
        )
        assert counts["default", "5m"] == (12, {"1": {"1": 1, "0": 4}, "0": {"0": 5}})
        assert counts["default", "100"] == (100, {"1": {"1": 10, "0": 40}, "0": {"0": 50}})
        assert counts["default", "us", "1h"] == (740, {"1": {"1": 274, "0": 96}, "0": {"0": 370}})
        figures = result_in(report)["classes"]["1"]
        assert figures["roc_auc"] == pytest.approx((550 + 200 / 2) / 750)
        assert figures["brier"] == pytest.approx((1300 * 0.25**2 + 200 * 0.75**2) / 1500)
        assert states_in(report) == ["breached", "waiting"] and report["objectives"][0]["since"] == BREACHED_AT[number]
        assert "recall" in alarms_in(report)
        assert monitor.joins() == {"pending": 2, "early_labels": 1, "matched": 1500}

        monitor.label([("a", 1), (2000, 0)]).send([{"id": "early", "predicted": 0, "region": "us"}]).save().restart()
        assert monitor.result("5m")["confusion"] == {"1": {"1": 1, "0": 4}, "0": {"0": 6, "1": 1}}
        assert monitor.joins() == {"pending": 1, "matched": 1502, "corrected": 1}


def test_its_breach_goes_on_until_the_model_recovers(stored, number):
    with closing(Rig(stored.parent, SAVED_AT + DAY, **SETTINGS)) as monitor:
        [breach] = monitor.report()["breaches"]
        assert (breach["started"], breach["ended"]) == (BREACHED_AT[number], None)
        # Since format 3 it remembers that labels came in a burst, and so waits for the end of the next.
        report = monitor.send(rounds(100, 5, 5000)).wait(5 if number < 3 else HOUR).report()
        assert states_in(report)[0] == "holds" and report["breaches"][0]["ended"] == SAVED_AT + DAY


def test_its_pending_joins_expire_when_they_were_due(stored):
    with closing(Rig(stored.parent, SAVED_AT + 1, **SETTINGS)) as monitor:
        assert monitor.age(SAVED_AT + 15 * MINUTE - 1).joins() == {"pending": 2, "early_labels": 1, "matched": 1500}
        assert monitor.age(SAVED_AT + 15 * MINUTE).restart().joins() == {"expired": 2, "orphans": 1, "matched": 1500}
        assert monitor.checkpoints.connection.execute("SELECT count(*) FROM pending").fetchone() == (0,)


def test_it_comes_to_have_the_tables_of_a_new_state(stored):
    tables = "SELECT name, sql FROM sqlite_master ORDER BY name"
    with closing(Rig(stored.parent, SAVED_AT, **SETTINGS)) as old, closing(Rig(stored.parent / "new")) as new:
        for query in (tables, "PRAGMA user_version"):
            upgraded, fresh = (each.checkpoints.connection.execute(query).fetchall() for each in (old, new))
            assert upgraded == fresh


def test_it_is_not_upgraded_under_settings_that_are_refused(stored):
    before = stored.read_bytes()
    with pytest.raises(MonitorError, match="made under other settings"):
        Rig(stored.parent, SAVED_AT, **SETTINGS, fields={"actual": "truth"})
    assert stored.read_bytes() == before


@upgraded
def test_an_upgrade_that_fails_midway_changes_nothing(stored):
    with closing(sqlite3.connect(stored)) as connection:
        before = list(connection.iterdump())
        connection.execute("PRAGMA max_page_count=1")  # It may not grow.
        with pytest.raises(sqlite3.OperationalError, match="full"):
            upgrade(connection, stored, [("head", "", "", "", "", 0, bytes(500_000))])
        assert list(connection.iterdump()) == before
    with closing(Rig(stored.parent, SAVED_AT, **SETTINGS)) as monitor:
        assert monitor.label([("a", 1)]).joins() == {"pending": 1, "early_labels": 1, "matched": 1501}


@upgraded
def test_a_damaged_pending_join_stops_the_upgrade(stored):
    with closing(sqlite3.connect(stored)) as connection, connection:
        connection.execute("UPDATE pending SET entry = zeroblob(20)")
        before = list(connection.iterdump())
    with pytest.raises(MonitorError, match=r"is damaged \(in a pending join"):
        Rig(stored.parent, SAVED_AT, **SETTINGS)
    with closing(sqlite3.connect(stored)) as connection:
        assert list(connection.iterdump()) == before


@pytest.mark.parametrize(("number", "rows_per_step"), [(2, 7), (2, 1000), (3, 1000)])
def test_pending_joins_of_every_kind_go_on(tmp_path, monkeypatch, number, rows_per_step):
    monkeypatch.setattr(pending2, "_ROWS_PER_STEP", rows_per_step)
    state = gzip.decompress(file_of("2-joins").read_bytes()) if number == 2 else load(sample_of(3, "joins"))["state"]
    (tmp_path / "state.sqlite").write_bytes(state)
    oracle = Oracle(None)
    with closing(Rig(tmp_path, START + 460, labels={"max_age": "3000s"}, **join_story.SETTINGS)) as monitor:
        for step in join_story.BEFORE + join_story.AFTER:
            second, oracle.max_age, records = step
            for record in records:
                oracle.add(record, START + second)
            oracle.sweep(START + second)
            if step in join_story.AFTER:
                topic = join_story.topic_of(records)
                monitor.wait(START + second - monitor.now).send(records, topic=topic).age().restart()
                assert monitor.joins() == +oracle.counts
        report = monitor.report()
    for model in ("v1", "v2"):
        pairs = [each.event | {"actual": each.counted_as} for each in oracle.pairs if each.event["model"] == model]
        assert result_in(report, model=model)["confusion"] == confusion_of(pairs)
        own = [each for each in pairs if each["region"] == "eu"]
        assert result_in(report, model=model, segment={"region": "eu"})["confusion"] == confusion_of(own)
        scored = [(each["actual"] == "fraud", each["scores"]["fraud"]) for each in pairs if "scores" in each]
        brier = result_in(report, model=model)["classes"]["fraud"]["brier"]
        assert brier == pytest.approx(brier_score_loss(*zip(*scored, strict=True)))
