import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from monitor.errors import MonitorError
from monitor.state.database import StateFolder
from monitor.state.schema import FORMAT
from tests.end_to_end.streams import (
    OBJECTIVES,
    alarms_in,
    assert_describes,
    counts_in,
    labels_of,
    states_in,
    stream,
    unlabelled,
)
from tests.rig import CATCHING_UP, HOUR, JOINED, MINUTE, START, Rig


def test_restarts_change_nothing_in_the_report(rig):
    objectives = [*OBJECTIVES, {"metric": "roc_auc", "min": 0.7}, {"metric": "recall", "min": 0.7, "per_segment": True}]
    settings = {"windows": ["5m", "1h", "700"], "segments": ["region"], "objectives": objectives}
    steady, restarted = rig(**settings), rig(**settings)
    for step in range(12):
        events = [*stream(600, step, recall=0.3 if step in (6, 7) else 0.9), {"actual": 1}]
        expected = steady.wait(MINUTE).send(events).report()
        before = restarted.wait(MINUTE).send(events).report()
        after = restarted.save().send(stream(50)).restart().report()
        assert after == before | {"rejection_examples": {}}
        # ADWIN is rebuilt from the blocks since the last change, so it may notice the next at another event.
        assert after | {"changes": []} == expected | {"rejection_examples": {}, "changes": []}
    assert after["changes"] and after["rejected"] == {"no_prediction": 12}


def test_the_offsets_and_the_start_of_counting_come_back_with_the_counts(rig):
    monitor = rig().send(stream(10)).save(b"first").send(stream(5)).wait(HOUR).restart()
    assert (monitor.checkpoints.cursor, monitor.ledger.events, monitor.ledger.since) == (b"first", 10, START)


def test_only_what_changed_is_written(rig):
    monitor = rig(windows=["1h"], segments=["region"], objectives=OBJECTIVES)
    for step in range(30):
        monitor.wait(MINUTE).send(stream(100, step))

    def rows_written():
        before = monitor.checkpoints.connection.total_changes
        return monitor.save().checkpoints.connection.total_changes - before

    assert rows_written() > 2 * 30
    assert rows_written() == 0
    monitor.send([{"actual": 1, "predicted": 1, "region": "eu"}])
    # The head; the model, its history, runs, hours, drift and intake, and one objective's judge; a total and a pane
    # for it and for its regions; and the newest cohort.
    assert rows_written() == 13
    monitor.restart()
    assert rows_written() == 1  # The head counts the runs.


def test_a_breach_and_a_drift_alarm_survive_a_restart_and_the_wait_for_the_broker(rig):
    monitor = rig(objectives=OBJECTIVES).send(stream(5000)).wait(10 * MINUTE).send(stream(3000, 1, recall=0.3))
    before = monitor.wait(2).report()
    assert states_in(before) == ["breached", "holds"] and "recall" in alarms_in(before)
    monitor.save().wait(MINUTE).restart()
    for after, other in ((monitor.report(CATCHING_UP), "waiting"), (monitor.report(), "holds")):
        assert after["objectives"][0]["since"] == before["objectives"][0]["since"]
        assert (states_in(after), alarms_in(after)) == (["breached", other], alarms_in(before))


def test_nothing_new_is_raised_while_catching_up(rig):
    monitor = rig(objectives=OBJECTIVES).send(stream(5000)).send(stream(3000, 1, recall=0.3))
    hidden = monitor.report(CATCHING_UP)
    assert hidden["changes"] and not alarms_in(hidden) and "breached" not in states_in(hidden)


@pytest.mark.parametrize(
    "changes",
    [
        {"windows": ["5m", "1h", "24h", "10000", "7d", "50"]},
        {"windows": ["300s", "60m", "1d", "10000"]},
        {"objectives": OBJECTIVES},
        {"segments": ["region"]},
        {"positive": "1", "classes": ["0", "1"]},
        {"score_direction": "lower"},
        {"label_map": {"actual": {"chargeback": "1"}}},
        {"fields": {"timestamp": "when"}, "timezone": "Europe/Paris"},
        {"kafka": {"client": "librdkafka", "group": "other", "labels_topic": "labels"}},
        {"confidence": 0.9, "max_models": 1, "drift": {"enabled": False}},
    ],
    ids=str,
)
def test_a_change_that_leaves_the_meaning_keeps_every_count(rig, changes):
    monitor = rig().send(stream(500)).save()
    before = monitor.result()["confusion"]
    after = counts_in(monitor.restart(**changes).save().restart(**changes).report())
    assert list(after.values()).count((500, before)) == 5
    assert not list(monitor.folder.glob("aside-*"))


def test_a_new_threshold_applies_from_then_on(rig):
    event = {"actual": 1, "score": 0.6}
    monitor = rig(threshold=0.5).send([event] * 3).save().restart(threshold=0.7).send([event])
    assert monitor.result()["confusion"] == {"1": {"1": 3, "0": 1}}


WORDS = [{"actual": "fraud", "predicted": "ok", "score": 0.2}, {"actual": "ok", "predicted": "ok", "score": 0.1}]
DEFAULT = {"default_label": "0", "default_after": "1d"}


@pytest.mark.parametrize(
    ("name", "settings", "events", "changes"),
    [
        ("kafka.topic", {}, stream(5), {"kafka": {"topic": "other"}}),
        ("kafka.summary_topic", {}, stream(5), {"kafka": {"summary_topic": "summaries"}}),
        ("fields.actual", {}, stream(5), {"fields": {"actual": "truth"}}),
        ("fields.score", {}, stream(5), {"fields": {"score": "margin"}}),
        ("positive", {"positive": "fraud"}, WORDS, {"positive": "ok"}),
        ("positive", {}, WORDS, {"models": {"default": {"positive": "fraud"}}}),
        ("classes", {}, WORDS, {"classes": ["Fraud", "OK"]}),
        ("classes", {}, WORDS, {"classes": ["cat", "dog"]}),
        ("score_direction", {"threshold": 0.5}, [{"actual": 1, "score": 0.6}], {"score_direction": "lower"}),
        ("label_map.actual", {}, WORDS, {"label_map": {"actual": {"FRAUD": "ok"}}}),
        ("label_map.predicted", {"label_map": {"predicted": {"ok": "0"}}}, WORDS, {"label_map": {}}),
        ("kafka.labels_topic", JOINED, stream(5), {"kafka": {}}),
        ("fields.id", JOINED, stream(5), {"fields": {"id": "@key"}}),
        ("labels.fields.actual", JOINED, stream(5), {"labels": {"fields": {"actual": "outcome"}}}),
        ("labels.default_label", JOINED, stream(5), {"labels": DEFAULT}),
        ("labels.default_label", JOINED | {"labels": DEFAULT}, stream(5), {"labels": {}}),
    ],
)
def test_a_change_of_meaning_is_refused_by_name_and_can_be_taken_back(rig, name, settings, events, changes):
    monitor = rig(**settings).send(events).save()
    before = counts_in(monitor.report())
    monitor.close()
    stored = monitor.file.read_bytes()
    with pytest.raises(MonitorError, match=f"`{name}`.*--reset"):
        monitor.restart(**changes)
    assert monitor.file.read_bytes() == stored
    assert counts_in(monitor.restart().report()) == before


def test_a_breach_does_not_pass_to_another_positive_class(rig):
    missed, caught = {"actual": "a", "predicted": "b"}, {"actual": "b", "predicted": "b"}
    monitor = rig(positive="a", objectives=OBJECTIVES[:1]).send([missed] * 500 + [caught] * 3)
    assert states_in(monitor.report()) == ["breached"]
    assert states_in(monitor.save().restart(positive="b").report()) == ["holds"]


def test_dropping_a_window_or_a_segment_keeps_a_copy_and_says_so(rig, caplog):
    events = stream(500)
    monitor = rig(windows=["1h", "100"], segments=["region"]).send(events).save()
    before = counts_in(monitor.report())
    assert_describes(monitor.restart(windows=["5m"], segments=[]).save().result(), events)
    assert "the 3600s window, the segments by 'region', the window of 100 events" in caplog.text
    [aside] = monitor.folder.glob("aside-*")
    with closing(Rig(aside, **monitor.settings)) as copy:
        assert counts_in(copy.report()) == before


@pytest.mark.parametrize("settings", [{}, JOINED], ids=["plain", "joined"])
def test_with_nothing_counted_the_settings_can_be_mended_and_the_topics_are_read_again(rig, settings):
    event = {"id": 7, "actual": 1, "guess": 1}
    monitor = rig(**settings).send([event])
    if settings:
        monitor.label([(7, 0)])
    monitor.save(b"the end").restart(fields={"predicted": "guess"})
    assert monitor.checkpoints.cursor is None
    report = monitor.send([event]).save().report()
    assert (report["events"], report["rejected"]) == (1, {})
    assert not settings or monitor.joins() == {"matched": 1}


@pytest.fixture
def stored(rig):
    """A closed monitor with every kind of part in its file."""
    monitor = rig(windows=["5m", "50"], segments=["region"], objectives=OBJECTIVES, **JOINED)
    monitor.send(stream(40)).send(unlabelled(stream(30, 1, first_id=100))).save().close()
    return monitor


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[: len(data) // 2], lambda data: b"a,b\n1,2\n" * 999, lambda data: data[:4096]],
    ids=["emptied", "cut short", "another file", "one page left"],
)
def test_a_damaged_file_is_reported_and_left_byte_for_byte(stored, damage):
    stored.file.write_bytes(damaged := damage(stored.file.read_bytes()))
    with pytest.raises(MonitorError, match=r"is damaged .* left as it is"):
        stored.restart()
    assert stored.file.read_bytes() == damaged


def test_a_flipped_bit_is_refused_or_harmless(stored):
    whole, chance, refused = stored.file.read_bytes(), random.Random(0), 0
    expected = counts_in(stored.restart().report())
    stored.close()
    for at in chance.sample([at for at, byte in enumerate(whole) if byte], 120):
        damaged = bytearray(whole)
        damaged[at] ^= 1 << chance.randrange(8)
        stored.file.write_bytes(damaged)
        try:
            assert counts_in(stored.restart().report()) == expected, at
        except MonitorError:
            refused += 1
            assert stored.file.read_bytes() == damaged
        stored.close()
    assert refused > 60


def change_file(monitor, statement):
    with closing(sqlite3.connect(monitor.file)) as connection, connection:
        connection.execute(statement)


def test_a_lost_row_is_damage(stored):
    change_file(stored, "DELETE FROM parts WHERE kind = 'pane' AND field = 'region'")
    with pytest.raises(MonitorError, match="parts are missing"):
        stored.restart()


def test_a_damaged_pending_join_is_not_counted(stored):
    change_file(stored, "UPDATE pending SET data = zeroblob(length(data))")
    with pytest.raises(sqlite3.DatabaseError, match="checksum"):
        stored.restart().label(labels_of(stream(30, 1, first_id=100)))


def test_a_format_that_never_was_is_damage(stored):
    change_file(stored, "PRAGMA user_version=0")
    with pytest.raises(MonitorError, match="is damaged"):
        stored.restart()


def test_a_newer_format_is_refused_untouched(stored):
    change_file(stored, f"PRAGMA user_version={FORMAT + 1}")
    newer = stored.file.read_bytes()
    with pytest.raises(MonitorError, match=f"format {FORMAT + 1}, which is newer"):
        stored.restart()
    assert stored.file.read_bytes() == newer


def test_a_file_that_cannot_be_opened_is_not_called_damaged(stored):
    stored.file.unlink()
    stored.file.mkdir()
    with pytest.raises(MonitorError, match=r"cannot be used .* permissions"):
        stored.restart()


def test_a_reset_moves_the_state_aside_with_its_unmerged_log(rig, tmp_path):
    running = rig().send(stream(50)).save()
    killed = shutil.copytree(running.folder, tmp_path / "killed")
    assert (killed / "state.sqlite-wal").stat().st_size
    with closing(StateFolder(killed)) as folder:
        folder.move_aside()
    [aside] = killed.glob("aside-*")
    with closing(Rig(killed)) as fresh, closing(Rig(aside)) as old:
        assert (fresh.ledger.events, old.ledger.events) == (0, 50)


def test_a_backup_taken_while_it_runs_opens_whole(rig, tmp_path):
    running = rig(**JOINED).send(unlabelled(events := stream(200))).save(b"offsets")
    (tmp_path / "backup").mkdir()
    change_file(running, f"VACUUM INTO '{tmp_path}/backup/state.sqlite'")
    with closing(Rig(tmp_path / "backup", **JOINED)) as restored:
        assert restored.checkpoints.cursor == b"offsets"
        assert_describes(restored.label(labels_of(events)).result(), events)


def test_a_failed_checkpoint_leaves_the_last_whole_and_the_next_writes_all_that_is_owed(rig, tmp_path):
    events = stream(5000)
    monitor = rig(**JOINED).send(events[:10]).save(b"first")
    monitor.checkpoints.connection.execute("PRAGMA max_page_count=1")  # It may not grow.
    with pytest.raises(sqlite3.OperationalError, match="full"):
        monitor.wait(MINUTE).send(unlabelled(events[10:])).save(b"second")
    with closing(Rig(shutil.copytree(monitor.folder, tmp_path / "killed"), **JOINED)) as killed:
        assert (killed.ledger.events, killed.checkpoints.cursor, killed.joins()) == (10, b"first", {"matched": 10})
    monitor.checkpoints.connection.execute("PRAGMA max_page_count=1000000")
    assert_describes(monitor.save().restart().label(labels_of(events[10:])).result("1h"), events)


def test_no_secret_and_no_id_is_stored(rig):
    monitor = rig(kafka={"labels_topic": "labels", "properties": {"sasl.password": "hunter2"}})
    monitor.send([{"id": "card-4111", "predicted": "plain-to-see"}]).save().close()
    data = monitor.file.read_bytes()
    assert b"plain-to-see" in data and b"hunter2" not in data and b"card-4111" not in data
