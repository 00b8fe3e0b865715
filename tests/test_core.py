"""The rules that the core's parts keep with each other."""

import msgspec
import numpy as np
import pytest

from monitor import codec, wiring
from monitor.alerting.change import Change
from monitor.alerting.changes import Watches
from monitor.alerting.judges import Intakes, StoredPanel
from monitor.alerting.record import PastBreach
from monitor.alerting.revisions import Terms
from monitor.codec import Stored, StoredValue, stored_as
from monitor.events import declared, decoder
from monitor.state.parts import Head
from monitor.stats.events import Events
from monitor.stats.history import History
from monitor.stats.time_window import Pane
from monitor.tracking.model import Accumulator, ModelState
from monitor.tracking.windows import Outline
from monitor.workers.summary import Summary
from tests.driver import Driver, report_of
from tests.end_to_end.streams import OBJECTIVES, states_in, stream
from tests.rig import DAY, JOINED, MINUTE


def test_only_a_review_decides_and_it_returns_what_began_and_ended(rig):
    monitor = rig(objectives=OBJECTIVES).send(stream(5000))
    engine = monitor.engine
    assert engine.review(monitor.now) == []
    monitor.wait(10 * MINUTE).send(stream(3000, 1, recall=0.3))
    assert states_in(report_of(engine.snapshot(monitor.now))) == ["holds", "holds"]

    began = engine.review(monitor.wait(2).now)
    assert all(each.began and each.model == "default" for each in began)
    assert [each.subject.objective.metric for each in began if not isinstance(each.subject, Change)] == ["recall"]
    assert "recall" in [each.subject.metric for each in began if isinstance(each.subject, Change)]
    assert engine.review(monitor.now) == []
    ended = engine.review(monitor.wait(8 * DAY).now)
    assert ended == [each._replace(began=False) for each in began]


def test_a_snapshot_changes_nothing_and_does_not_change(rig):
    monitor = rig(objectives=OBJECTIVES, segments=["region"]).send(stream(3000, recall=0.3))
    snapshot, connection = monitor.snapshot(), monitor.checkpoints.connection
    before, written = report_of(snapshot), monitor.save().checkpoints.connection.total_changes
    report_of(monitor.engine.snapshot(monitor.now + 9 * DAY))
    monitor.ledger.models["default"].writes += 1  # So that all its parts are compared with those on disk.
    assert monitor.save().checkpoints.connection is connection and connection.total_changes == written
    unread = monitor.engine.snapshot(monitor.now)
    monitor.wait(DAY / 2).send([each | {"region": "new", "actual": "cat"} for each in stream(3000, 1)]).report()
    assert report_of(unread) == report_of(snapshot) == before


def test_objectives_on_areas_take_turns_until_all_have_had_one():
    objective = {"metric": "roc_auc", "min": 0.99, "per_segment": True}
    driver, breached = Driver(segments=["region"], objectives=[objective]).send(stream(9000)), []
    for _ in range(4):
        breached.append(len(driver.engine.review(driver.wait(1).now, area_seconds=1e-9)))
    assert breached == [1, 1, 1, 0]


def test_a_column_that_is_declared_reaches_the_ledger_the_join_and_the_checkpoint(rig, monkeypatch):
    more = [declared.numbers("amount", "order.amount"), declared.names("host", "host")]
    monkeypatch.setattr(decoder, "declared_columns", lambda *given: declared.declared_columns(*given) + more)
    seen = []

    def values(events):
        return np.nan_to_num(events.arrays["amount"]).tolist(), events.names["host"].tolist()

    class Witness(Accumulator):
        def add(self, increment):
            seen.append(values(increment.events))

        def retract(self, retraction):
            seen.append(values(retraction.was))

    monkeypatch.setattr(wiring, "ACCUMULATORS", (*wiring.ACCUMULATORS, Witness))
    events = [{"id": "a", "predicted": 1, "order": {"amount": 2.5}}, {"id": "b", "predicted": 1, "host": "db"}]
    monitor = rig(windows=["10"], **JOINED).send(events).save().restart().label([("a", 1), ("b", 1)]).save().restart()
    monitor.wait(1).label([("a", 0), ("b", 0)]).save().restart()
    assert seen == [([2.5, 0], [None, "db"])] * 3  # On arrival, with their labels, and as corrections.
    assert values(monitor.snapshot().models[0].breakdowns[""].windows["10"].events(0)) == seen[0]


def test_a_stored_name_outlasts_a_renamed_field_and_an_unknown_one_is_an_error():
    class Before(Stored, rename=stored_as("hits")):
        hits: int = 0

    class After(Stored, rename=stored_as(catches="hits")):
        catches: int = 0

    class Careless(Stored, rename=stored_as("catches")):
        catches: int = 0

    assert codec.decode(codec.encode(Before(3)), After).catches == 3
    with pytest.raises(ValueError, match="unknown field `hits`"):
        codec.decode(codec.encode(Before(3)), Careless)
    with pytest.raises(TypeError, match="'catches' has no stored name"):

        class Undeclared(Stored, rename=stored_as("hits")):
            catches: int = 0


def test_everything_that_is_stored_by_name_declares_its_names():
    def classes(kind):
        if isinstance(kind, msgspec.inspect.StructType | msgspec.inspect.DataclassType):
            yield kind.cls
        inner = [getattr(kind, name) for name in ("item_type", "value_type") if hasattr(kind, name)]
        for each in [*inner, *getattr(kind, "types", ()), *(field.type for field in getattr(kind, "fields", ()))]:
            yield from classes(each)

    roots = [Head, ModelState, Outline, Pane, Events, History, StoredPanel, Intakes, PastBreach, Watches, Summary]
    roots.append(Terms)
    found = {each for root in roots for each in classes(msgspec.inspect.type_info(root))}
    assert len(found) > 25 and [each for each in found if not issubclass(each, Stored | StoredValue)] == []
