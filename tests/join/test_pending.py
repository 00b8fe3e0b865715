import random
import sqlite3

import pytest

from monitor.join.entry import Entry
from monitor.join.key_index import KeyIndex, logged_changes, prefixes_of
from monitor.join.pending import Pending
from monitor.state.database import scratch_database
from monitor.state.schema import TABLES


def put(pending, dues):
    for entry, due in zip(pending.edit(list(dues)), dues.values(), strict=True):
        entry.labels, entry.due = [(0.0, "a")], due


def expire(pending, time, most=1000):
    """The keys that were due, and whether more are."""
    keys, is_more = pending.take_due(time, most)
    ended = []
    for entry, key in zip(pending.edit(keys), keys, strict=True):
        if entry.labels and entry.due <= time:
            entry.labels = []
            ended.append(key)
    return ended, is_more


def sizes(database):
    return {table: database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in TABLES[1:]}


@pytest.mark.parametrize("seed", range(3))
def test_entries_are_as_a_dictionary_has_them_through_sweeps_restarts_and_shared_prefixes(seed):
    chance, database, expected = random.Random(seed), scratch_database(), {}
    keys = [bytes([chance.randrange(40), 0, 0, 0]) + chance.randbytes(8) for _ in range(300)]
    pending = Pending(database)
    for step in range(300):
        for _ in range(chance.randrange(3)):
            chosen = chance.choices(keys, k=chance.randrange(30))
            for entry, key in zip(pending.edit(chosen), chosen, strict=True):
                assert entry == expected.pop(key, Entry())
                entry.labels = [(float(step), "a")] if chance.random() < 0.8 else []
                entry.due = chance.choice([entry.due, step + chance.uniform(0, 60)])
                if entry.labels:
                    expected[key] = Entry(labels=list(entry.labels), due=entry.due)
        if chance.random() < 0.5:
            for key in expire(pending, step, chance.choice([1, 200]))[0]:
                assert expected.pop(key).due <= step
        pending.commit()
        if chance.random() < 0.2:
            pending = Pending(database)
    assert len(expected) > 50
    assert set(expire(pending, 1000, 10**6)[0]) == set(expected)
    pending.commit()
    assert sizes(database) == {"pending": 0, "pending_keys": 1, "pending_blocks": 0}


@pytest.mark.parametrize("times", [3, 10**6], ids=["many fall due together", "each has its own time"])
def test_entries_fall_due_in_one_order_whichever_were_rewritten(times):
    chance, pending = random.Random(0), Pending(scratch_database())
    dues = {chance.randbytes(12): float(chance.randrange(times)) for _ in range(2000)}
    put(pending, dues)
    for _ in range(20):
        pending.commit()
        put(pending, dict(chance.sample(list(dues.items()), 50)))
    order, is_more = [], True
    while is_more:
        pending.commit()
        ended, is_more = expire(pending, times, 640)
        assert len(ended) <= 640
        order += ended
    assert order == sorted(dues, key=lambda key: (dues[key], key))


def test_a_batch_that_falls_due_at_one_moment_is_swept_in_full_steps():
    chance, pending = random.Random(0), Pending(scratch_database())
    put(pending, {chance.randbytes(12): 1.0 for _ in range(3 * 640)})
    for is_more in (True, True, False):
        pending.commit()
        ended, found_more = expire(pending, 1, 640)
        assert (len(ended), found_more) == (640, is_more)


def test_what_has_expired_leaves_nothing_behind():
    pending = Pending(database := scratch_database())
    for step in range(10):
        put(pending, {(step << 16 | number).to_bytes(12, "little"): step for number in range(4096)})
        expire(pending, step - 3, 10**5)
        pending.commit()
    assert sizes(database) == {"pending": 3 * 4096, "pending_keys": 3, "pending_blocks": 3 * 64}


def test_many_small_checkpoints_leave_a_short_log_that_still_finds_every_key():
    chance, pending = random.Random(0), Pending(database := scratch_database())
    keys, dues = [chance.randbytes(12) for _ in range(5000)], {}
    for step in range(1000):
        put(pending, changed := dict.fromkeys(chance.sample(keys, 10), step + 1))
        dues |= changed
        pending.commit()
    assert 1 < sizes(database)["pending_keys"] < 10
    assert [entry.due for entry in Pending(database).edit(keys)] == [dues.get(key, 0) for key in keys]


def test_an_id_that_changes_at_every_checkpoint_is_still_read_from_one_row():
    pending, key = Pending(database := scratch_database()), bytes(12)
    for step in range(100):
        put(pending, {key: step})
        pending.commit()
    assert KeyIndex(logged_changes(database)).candidates(prefixes_of([key])) == [99]
    statements = []
    database.set_trace_callback(statements.append)
    assert [entry.due for entry in pending.edit([key])] == [99]
    assert [each.partition("WHERE")[2] for each in statements] == [" row IN (99)"]


def test_scattered_changes_write_few_pages(tmp_path):
    scratch_database().backup(database := sqlite3.connect(tmp_path / "state"))
    chance, pending = random.Random(0), Pending(database)
    dues = {chance.randbytes(12): float(number) for number in range(30_000)}
    put(pending, dues)
    pending.commit()
    database.execute("PRAGMA journal_mode=WAL")
    put(pending, dict(chance.sample(list(dues.items()), 300)))
    pending.commit()
    _, written, _ = database.execute("PRAGMA wal_checkpoint").fetchone()
    assert 0 < written < 30 and database.execute("PRAGMA page_count").fetchone()[0] > 300
    database.close()
