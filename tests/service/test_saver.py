from contextlib import closing
from types import SimpleNamespace

import pytest

from monitor.service import saver as saving
from monitor.status import SourceStatus
from tests.end_to_end.streams import stream, unlabelled
from tests.rig import DAY, HOUR, JOINED, START, Rig


@pytest.fixture
def monitor(tmp_path):
    with closing(Rig(tmp_path, labels={"max_age": "1h"}, **JOINED)) as opened:
        yield opened


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(seconds=0)
    monkeypatch.setattr(saving, "time", SimpleNamespace(monotonic=lambda: clock.seconds, thread_time=lambda: 0))
    return clock


def saver_of(monitor):
    return saving.Saver(
        monitor.checkpoints, monitor.engine, SimpleNamespace(cursor=lambda: b"{}", commit=lambda cursor: None)
    )


def test_joins_age_by_the_backlog_and_without_one_from_the_newest_record(monitor, clock):
    then, saver = START - 30 * DAY, saver_of(monitor)
    monitor.send(unlabelled(stream(3)), [then, then + 2 * HOUR, then + 4 * HOUR]).save()

    def pending_after(seconds, behind_since):
        clock.seconds += seconds
        saver.age_joins(SourceStatus(behind_since=behind_since), START + clock.seconds)
        return monitor.save().join.counts().pending

    assert pending_after(DAY, behind_since=0.0) == 3  # Kafka is unreachable.
    assert pending_after(1, behind_since=then + HOUR) == 2
    assert pending_after(HOUR - 1, behind_since=None) == 1
    assert pending_after(1, behind_since=None) == 0


def test_quiet_time_adds_up_over_restarts_and_outages_until_a_newer_record_comes(monitor, clock):
    then = START - 30 * DAY

    def pending_after(*stretches):
        saver = saver_of(monitor.save().restart())
        for seconds, behind_since in stretches:
            clock.seconds += seconds
            saver.age_joins(SourceStatus(behind_since=behind_since), START + clock.seconds)
        return monitor.join.counts().pending

    monitor.send(unlabelled(stream(1)), then)
    assert pending_after((HOUR / 2, None)) == 1
    assert pending_after((HOUR / 4, None), (DAY, 0.0), (HOUR / 4 - 1, None)) == 1
    assert pending_after((1, None)) == 0
    monitor.send(unlabelled(stream(1, first_id=1)), then + 1)
    assert pending_after((HOUR - 1, None)) == 1


def test_reading_pauses_while_too_many_joins_cannot_be_written(monitor, monkeypatch):
    monkeypatch.setattr(saving, "_UNWRITTEN_JOINS", 500)
    saver, events = saver_of(monitor), unlabelled(stream(1000))
    saver.begin(START)
    assert saver.must_pause and saver.finish()
    monitor.checkpoints.connection.execute("PRAGMA max_page_count=1")  # It may not grow.
    monitor.send(events[:500])
    assert saver.is_due
    saver.begin(START + 1)
    assert saver.must_pause and saver.finish()
    assert "full" in saver.problem and saver.last == START and not saver.must_pause
    monitor.send(events[500:])
    assert saver.must_pause
    monitor.checkpoints.connection.execute("PRAGMA max_page_count=1000000")
    saver.begin(START + 2)
    assert saver.must_pause and saver.finish()
    assert (saver.problem, saver.must_pause, monitor.restart().joins()) == (None, False, {"pending": 1000})
