import random

from monitor.state.database import scratch_database
from monitor.state.pending import Entry, Pending


def test_entries_survive_commits_and_restarts_even_when_their_keys_share_a_prefix():
    chance, database, expected = random.Random(0), scratch_database(), {}
    keys = [bytes([chance.randrange(40), 0, 0, 0]) + chance.randbytes(8) for _ in range(300)]
    pending = Pending(database)
    for step in range(200):
        chosen = chance.sample(keys, chance.randrange(30))
        for key, entry in zip(chosen, pending.edit(chosen), strict=True):
            assert entry == expected.get(key, Entry())
            entry.labels = [(float(step), "a")] if chance.random() < 0.7 else []
            entry.due = chance.choice([entry.due, float(step)]) if entry.labels else 0.0
            expected[key] = Entry(labels=list(entry.labels), due=entry.due)
        pending.commit()
        if step % 7 == 0:
            pending = Pending(database)
    assert len(pending.edit_due(1000, 1000)) == sum(bool(entry.labels) for entry in expected.values())


def test_what_has_expired_leaves_nothing_behind():
    database = scratch_database()
    pending = Pending(database)
    for step in range(50):
        [entry] = pending.edit([step.to_bytes(12, "little")])
        entry.labels, entry.due = [(0.0, "a")], float(step)
        for old in pending.edit_due(step - 3, 100):
            old.labels = []
        pending.commit()
    assert [
        database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in ("pending", "pending_keys")
    ] == [3, 3]
