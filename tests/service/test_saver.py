from contextlib import closing
from types import SimpleNamespace

import pytest

from monitor.service import saver as saving
from monitor.status import SourceStatus
from tests.end_to_end.streams import stream, unlabelled
from tests.state.rig import DAY, HOUR, JOINED, START, Rig


@pytest.fixture
def monitor(tmp_path):
    with closing(Rig(tmp_path, labels={"max_age": "1h"}, **JOINED)) as opened:
        yield opened


def saver_of(monitor):
    return saving.Saver(monitor.checkpoints, monitor.engine, SimpleNamespace(cursor=lambda: b"{}", commit=lambda: None))


def test_joins_age_by_the_backlog_and_without_one_from_the_newest_record(monitor, monkeypatch):
    then, saver, clock = START - 30 * DAY, saver_of(monitor), SimpleNamespace(seconds=0)
    monkeypatch.setattr(saving, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    monitor.send(unlabelled(stream(3)), [then, then + 2 * HOUR, then + 4 * HOUR]).save()

    def pending_after(seconds, behind_since):
        clock.seconds += seconds
        saver.age_joins(SourceStatus(behind_since=behind_since), START + clock.seconds)
        return monitor.save().join.counts().pending

    assert pending_after(DAY, behind_since=0.0) == 3  # Kafka is unreachable.
    assert pending_after(1, behind_since=then + HOUR) == 2
    assert pending_after(HOUR - 1, behind_since=None) == 1
    assert pending_after(1, behind_since=None) == 0


def test_reading_pauses_while_too_many_joins_cannot_be_written(monitor, monkeypatch):
    monkeypatch.setattr(saving, "_UNWRITTEN_JOINS", 500)
    saver, events = saver_of(monitor), unlabelled(stream(1000))
    saver.save(START)
    monitor.checkpoints.connection.execute("PRAGMA max_page_count=1")  # It may not grow.
    monitor.send(events[:500])
    assert saver.is_due
    saver.save(START + 1)
    assert "full" in saver.problem and saver.last == START and not saver.must_pause
    monitor.send(events[500:])
    assert saver.must_pause
    monitor.checkpoints.connection.execute("PRAGMA max_page_count=1000000")
    saver.save(START + 2)
    assert (saver.problem, saver.must_pause, monitor.restart().joins()) == (None, False, {"pending": 1000})
