import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from monitor.join import key_index, pages
from monitor.join.entries import Entries
from monitor.join.entry import Entry
from monitor.join.pending import Pending
from monitor.state.database import scratch_database

ROWS_PER_PAGE = 47


@pytest.fixture
def file(tmp_path):
    return tmp_path / "state [1]"


@pytest.fixture
def database(file):
    with closing(sqlite3.connect(file)) as connection:
        scratch_database().backup(connection)
        connection.execute("PRAGMA synchronous=OFF")
        yield connection


def get(pending, keys):
    return pending.load(list(keys))[1].tolist(pending.names)


def store(pending, entries):
    pending.names.add(["a"])
    places, held = pending.load(list(entries))
    pending.put(places, Entries.of(held.key, list(entries.values()), pending.names))


def put(pending, dues):
    store(pending, {key: Entry(labels=[(0.0, "a")], due=due) for key, due in dues.items()})


def expire(pending, time, most=1000):
    """The keys that were due, and whether more are."""
    keys, is_more = pending.take_due(time, most)
    ended = [key for key, entry in zip(keys, get(pending, keys), strict=True) if entry.labels and entry.due <= time]
    store(pending, dict.fromkeys(ended, Entry()))
    return ended, is_more


def pages_in(database):
    return database.execute("SELECT count(*) FROM pending").fetchone()[0]


def index_files(file):
    return sorted(file.parent.glob("*-index-*"))


@pytest.mark.parametrize("seed", range(3))
def test_entries_are_as_a_dictionary_has_them_through_sweeps_restarts_and_shared_prefixes(
    database, file, monkeypatch, seed
):
    monkeypatch.setattr(key_index, "_ITEMS_PER_MERGE_STEP", 40)
    monkeypatch.setattr(key_index, "_MOST_PAGES", 30)
    chance, expected, pending = random.Random(seed), {}, Pending(database, file)
    starts = [bytes(8), b"\xff" * 8, *(chance.randbytes(8) for _ in range(38))]
    keys = [chance.choice(starts) + chance.randbytes(3) + b"\0" for _ in range(300)]
    for step in range(200):
        for _ in range(chance.randrange(3)):
            chosen = chance.choices(keys, k=chance.randrange(30))
            assert get(pending, chosen) == [expected.get(key, Entry()) for key in chosen]
            for key in chosen:
                labels = [(float(step), "a" * 200)] * chance.choices([0, 1, 2, 30], [4, 12, 3, 1])[0]
                expected[key] = Entry(labels=labels, due=step + chance.uniform(0, 60)) if labels else Entry()
            store(pending, {key: expected[key] for key in chosen})
        if chance.random() < 0.5:
            for key in expire(pending, step, chance.choice([1, 200]))[0]:
                assert expected.pop(key).due <= step
        pending.commit()
        if chance.random() < 0.2:
            pending = Pending(database, file)
    left = {key for key, entry in expected.items() if entry.labels}
    assert len(left) > 50 and set(expire(pending, 1000, 10**6)[0]) == left
    pending.commit()
    assert (pages_in(database), index_files(file)) == (0, [])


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
    chance, pending, step = random.Random(0), Pending(scratch_database()), 20 * ROWS_PER_PAGE
    put(pending, {chance.randbytes(12): 1.0 for _ in range(3 * step)})
    for is_more in (True, True, False):
        pending.commit()
        ended, found_more = expire(pending, 1, step)
        assert (len(ended), found_more) == (step, is_more)


def test_the_space_of_what_has_expired_is_used_again(database, file):
    chance, pending, sizes, held = random.Random(0), Pending(database, file), [], 10 * 2000
    for step in range(60):
        put(pending, {chance.randbytes(12): step for _ in range(2000)})
        expire(pending, step - 10, 10**5)
        pending.commit()
        sizes.append(sum(each.stat().st_size for each in file.parent.iterdir()))
        assert len(index_files(file)) <= 5
    assert 90 * held < min(sizes[10:]) and max(sizes) < 110 * held


@pytest.mark.parametrize("count", [3, 14, 28, 55, 680])
def test_a_row_takes_under_120_bytes_at_any_pace(database, file, count):
    chance, pending, steps = random.Random(0), Pending(database, file), min(300, 20_000 // count)
    empty = file.stat().st_size
    for step in range(steps):
        put(pending, {chance.randbytes(12): step + 0.1 for _ in range(count)})
        pending.commit()
    assert sum(each.stat().st_size for each in file.parent.iterdir()) - empty < 120 * steps * count


def test_many_small_checkpoints_leave_few_runs_that_still_find_every_key(database, file):
    chance, pending = random.Random(0), Pending(database, file)
    keys, dues = [chance.randbytes(12) for _ in range(2000)], {}
    for step in range(300):
        put(pending, changed := dict.fromkeys(chance.sample(keys, 10), step + 1))
        dues |= changed
        pending.commit()
    assert 1 < len(index_files(file)) < 9
    assert [entry.due for entry in get(Pending(database, file), keys)] == [dues.get(key, 0) for key in keys]


def test_an_id_that_changes_at_every_checkpoint_is_still_read_from_one_page():
    pending, key = Pending(database := scratch_database()), bytes(12)
    for step in range(100):
        put(pending, {key: step})
        pending.commit()
    statements = []
    database.set_trace_callback(statements.append)
    assert [entry.due for entry in get(pending, [key])] == [99]
    assert [each.partition("WHERE")[2] for each in statements] == [" page IN (99) ORDER BY page"]


def test_scattered_changes_write_few_pages(database, file):
    chance, pending = random.Random(0), Pending(database, file)
    dues = {chance.randbytes(12): float(number) for number in range(30_000)}
    put(pending, dues)
    pending.commit()
    database.execute("PRAGMA journal_mode=WAL")
    put(pending, dict(chance.sample(list(dues.items()), 300)))
    pending.commit()
    _, written, _ = database.execute("PRAGMA wal_checkpoint").fetchone()
    assert 0 < written < 30 and database.execute("PRAGMA page_count").fetchone()[0] > 300


def test_scattered_pages_are_fetched_ahead_and_neighbours_are_not(database, file, monkeypatch):
    touched, touch = [], pages._touch
    monkeypatch.setattr(pages, "_touch", lambda file, some: touch(file, some) or touched.extend(some))
    chance, pending = random.Random(0), Pending(database, file)
    keys = [chance.randbytes(12) for _ in range(2000 * ROWS_PER_PAGE)]
    put(pending, {key: number for number, key in enumerate(keys)})
    pending.commit()
    assert [entry.due for entry in get(pending, keys[:20_000:50])] == list(range(0, 20_000, 50)) and not touched
    pending, step = Pending(database, file), 10 * ROWS_PER_PAGE
    assert [entry.due for entry in get(pending, keys[::step])] == list(range(0, len(keys), step))
    assert sorted(touched) == list(range(10, 2000, 10))


def flip_a_bit(path):
    items = np.fromfile(path, np.uint8)
    items[7] ^= 1
    items.tofile(path)


@pytest.mark.parametrize("which", [0, -1], ids=["oldest", "newest"])
@pytest.mark.parametrize(
    "spoil",
    [lambda path: path.unlink(), flip_a_bit, lambda path: path.write_bytes(b""), lambda path: path.write_bytes(b"odd")],
    ids=["missing", "a bit flipped", "emptied", "cut short"],
)
def test_a_lost_or_damaged_index_file_is_made_again(database, file, spoil, which):
    chance, pending, dues = random.Random(0), Pending(database, file), {}
    keys = [chance.randbytes(12) for _ in range(1000)]
    for step, count in enumerate([1000, 300, 100], 1):
        put(pending, changed := dict.fromkeys(keys[:count], step))
        dues |= changed
        pending.commit()
    assert len(index_files(file)) == 3
    spoil(index_files(file)[which])
    assert [entry.due for entry in get(Pending(database, file), keys)] == list(dues.values())


def test_a_checkpoint_whose_index_cannot_be_written_is_owed_to_the_next(database, file, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    pending, (old, new) = Pending(database, file), (b"a" * 12, b"b" * 12)
    put(pending, {old: 1})
    pending.commit()
    put(pending, {new: 2})
    with monkeypatch.context() as patch:
        patch.setattr(key_index.os, "replace", full)
        for _ in range(3):
            with pytest.raises(sqlite3.OperationalError, match="No space left"):
                pending.commit()
    assert (pages_in(database), len(index_files(file))) == (1, 1)
    pending.commit()
    assert [entry.due for entry in get(Pending(database, file), [old, new])] == [1, 2]
    assert len(index_files(file)) == 1
