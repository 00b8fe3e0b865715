"""What a release stored still shows all that it showed then."""

import sqlite3
from contextlib import closing

import pytest

from monitor.state.schema import FORMAT
from monitor.wiring import ACCUMULATORS
from tests.rig import Rig
from tests.state.features import TESTS, load, shown_by
from tests.workers.test_summaries import Fleet

SAMPLES = sorted(TESTS.glob("state/format-*.msgpack.gz"))


def leaves(value, path=()):
    """Without sentences, which may be reworded."""
    if isinstance(value, dict | list) and value:
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(each, (*path, key))
    elif not (isinstance(value, str) and " " in value and "position" not in path):
        yield path, value


def assert_still_shows(snapshot, shown):
    """A later release may add figures."""
    now, then = dict(leaves(shown_by(snapshot))), dict(leaves(shown))
    changed = {path: (each, now.get(path)) for path, each in then.items() if now.get(path) != pytest.approx(each)}
    assert not changed


@pytest.mark.parametrize("file", SAMPLES, ids=lambda file: file.name)
def test_a_stored_state_shows_what_it_did(file, tmp_path):
    sample = load(file)
    (tmp_path / "state.sqlite").write_bytes(sample["state"])
    with closing(Rig(tmp_path, sample["time"], **sample["settings"])) as monitor:
        assert_still_shows(monitor.snapshot(), sample["shown"])
        assert_still_shows(monitor.save().restart().snapshot(), sample["shown"])


def test_the_samples_hold_every_kind_of_part(tmp_path):
    held = set()
    for file in (each for each in SAMPLES if each.name.startswith(f"format-{FORMAT}-")):
        (state := tmp_path / file.name).write_bytes(load(file)["state"])
        with closing(sqlite3.connect(state)) as connection:
            held.update(kind for (kind,) in connection.execute("SELECT kind FROM parts"))
    assert held == {"head", "model", *(kind for each in ACCUMULATORS for kind in each.kinds)}


def test_summaries_of_format_2_show_what_they_did():
    sample = load(TESTS / "workers/format-2.msgpack.gz")
    fleet = Fleet(**sample["settings"])
    fleet.take(sample["messages"])
    assert_still_shows(fleet.engine.snapshot(fleet.now), sample["shown"])
