"""Yes and no are 1 and 0, except among many declared classes."""

import gzip
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from monitor.config.flags import settings_from
from monitor.errors import MonitorError
from tests.driver import Driver, events
from tests.end_to_end.streams import states_in
from tests.rig import CATCHING_UP, JOINED, MINUTE, START, Rig
from tests.services.monitor import result_in
from tests.state import languages
from tests.state.formats import file_of
from tests.workers.test_summaries import Fleet, summaries

LANGUAGES = ["no", "sv", "da"]


def test_many_classes_are_as_declared():
    classes = ["yes", "1", "NO", "0", "false"]
    result = Driver(classes=classes).send(events(("YES", 1), ("no", 0.0), ("False", "No"), (1, 1))).result()
    assert list(result["classes"]) == classes
    assert result["confusion"] == {"yes": {"1": 1}, "NO": {"0": 1}, "false": {"NO": 1}, "1": {"1": 1}}


def test_json_booleans_match_true_and_false_among_many():
    result = Driver(classes=["true", "false", "unsure"]).send(events((True, "TRUE"), (False, "unsure"))).result()
    assert result["confusion"] == {"true": {"true": 1}, "false": {"unsure": 1}}


def test_two_declared_words_still_fold():
    driver = Driver(classes=["no", "yes"], positive="true", threshold=0.5)
    assert driver.send(events((True, None, 0.9), ("No", "yes"))).result()["confusion"] == {"1": {"1": 1}, "0": {"1": 1}}


def test_each_model_reads_the_same_settings_and_labels_its_own_way(rig):
    monitor = rig(
        positive="no",
        objectives=[{"metric": "recall", "min": 0.5, "class": "no"}],
        labels={"default_label": "no", "default_after": "1m"},
        models={"language": {"classes": LANGUAGES}},
        **JOINED,
    )
    for model in ("language", "default"):
        monitor.send([{"id": key, "model": model, "predicted": "no"} for key in "abc"])
    report = monitor.label([("a", "no"), ("b", "NO")]).wait(2 * MINUTE).age().report()
    for model, name in ("language", "no"), ("default", "0"):
        assert result_in(report, model=model)["confusion"] == {name: {name: 3}}
        assert [each["class"] for each in report["objectives"] if each["model"] == model] == [name]
        assert [each["positive"] for each in report["models"] if each["name"] == model] == [name]


def test_a_flag_leaves_the_inherited_objectives_as_written():
    config = {
        "objectives": [{"metric": "precision", "min": 0.5, "class": "no"}],
        "models": {"m": {"classes": LANGUAGES}},
    }
    assert [each.class_ for each in settings_from(config, min_recall=0.5).for_model("m").objectives] == ["no", None]


def test_label_map_tells_a_declared_word_from_its_digit():
    driver = Driver(classes=LANGUAGES, label_map={"predicted": {"0": "da", "1": "no"}, "actual": {"0": None}})
    driver.send(events(("no", "no"), ("no", 0), ("sv", True), (0, "sv")))
    assert driver.result()["confusion"] == {"no": {"no": 1, "da": 1}, "sv": {"no": 1}}


@pytest.mark.parametrize(
    ("fields", "shape"),
    [
        ({}, lambda *scores: {"scores": list(scores), "labels": ["yes", 1, "x"]}),
        ({}, lambda yes, one, x: {"scores": {"1": one, "yes": yes, "x": x}}),
        ({"scores": {"yes": "a", "1": "b", "x": "c"}}, lambda *scores: dict(zip("abc", scores, strict=True))),
    ],
)
def test_a_word_and_its_digit_have_their_own_scores(fields, shape):
    driver = Driver(classes=["yes", "1", "x"], fields=fields)
    result = driver.send([{"actual": "yes"} | shape(0.6, 0.3, 0.1), {"actual": 1} | shape(0.2, 0.7, 0.1)]).result()
    assert result["confusion"] == {"yes": {"yes": 1}, "1": {"1": 1}}
    assert result["classes"]["yes"]["roc_auc"] == result["classes"]["1"]["roc_auc"] == 1


@pytest.mark.parametrize(("classes", "beside"), [(["no", "yes"], ["yes", "no"]), (["yes", "1", "x"], [1, "yes", "x"])])
def test_words_in_another_order_beside_an_array_are_noticed(classes, beside):
    event = {"predicted": "yes", "labels": beside, "scores": [0.5] * len(beside)}
    assert Driver(classes=classes).send([event]).report()["unreadable"] == {"score": 1}


def test_declaring_the_classes_gives_a_folded_one_its_name(rig):
    monitor = rig().send(events(("no", "sv"), ("da", "da"))).save().restart(classes=LANGUAGES)
    assert monitor.send(events(("no", "sv"))).result()["confusion"] == {"no": {"sv": 2}, "da": {"da": 1}}
    with pytest.raises(MonitorError, match="would count the stored class 'no' as '0'"):
        monitor.save().restart()


def test_classes_that_were_counted_as_one_cannot_be_parted(rig):
    monitor = rig().send(events(("no", 0), ("da", "da"))).save()
    with pytest.raises(MonitorError, match="now tells 'no' from others that were counted with it as '0'"):
        monitor.restart(classes=["no", "0", "da"])


def test_a_state_that_stored_no_as_0_goes_on_under_the_declared_name(tmp_path):
    (tmp_path / "state.sqlite").write_bytes(gzip.decompress(file_of("2-languages").read_bytes()))
    with closing(Rig(tmp_path, START + languages.SECONDS, **languages.SETTINGS)) as monitor:
        for _ in range(3):  # As it is upgraded, after a crash, and from its own checkpoint.
            report = monitor.report(CATCHING_UP)
            confusion = {"no": {"no": 301, "sv": 200}, "sv": {"sv": 500}, "yes": {"yes": 500}}
            assert result_in(report)["confusion"] == result_in(report, "1h")["confusion"] == confusion
            assert result_in(report)["classes"]["yes"]["roc_auc"] == 1
            assert states_in(report)[0] == "breached"
            assert [(each["class"], each["ended"]) for each in report["breaches"]] == [("no", None)]
            assert {each["class"] for each in report["changes"]} - {None, "sv"} == {"no"}
            (monitor.save() if _ else monitor).restart()
        monitor.send([{"id": "early", "predicted": "yes"}]).label([("counted", "sv")]).wait(2 * MINUTE).age()
        assert monitor.result()["confusion"]["no"] == {"no": 301, "sv": 200, "yes": 1}
        assert (monitor.report()["rejected"], monitor.joins()["defaulted"]) == ({}, 1)
        monitor.restart(label_map={"actual": {"0": "no"}})


def test_a_summary_that_has_no_as_0_adds_to_the_declared_class():
    file = Path(__file__).parents[1] / "workers" / "format-1-languages.msgpack.gz"
    old, new = msgspec.msgpack.decode(gzip.decompress(file.read_bytes())), languages.events(1, "no")
    merged = Fleet(**languages.COUNTING).merge(old + summaries(new, **languages.COUNTING))
    result = result_in(merged)
    assert result["confusion"] == {"no": {"no": 3, "sv": 1}, "sv": {"sv": 4}, "yes": {"yes": 4}}
    assert (merged["rejected"], result["classes"]["yes"]["roc_auc"]) == ({}, 1)


def test_a_word_that_is_folded_among_undeclared_classes_is_pointed_out(rig):
    stream = events(("no", "no"), (0, "no"), ("sv", "sv"))
    joined = rig(**JOINED).send([{"id": 1, "predicted": "sv"}, {"id": 2, "predicted": "da"}]).label([(1, "No")])
    for report in Driver().send(stream).report(), Fleet().merge(summaries(stream)), joined.save().restart().report():
        assert all(each in report["models"][0]["notices"]["folded_labels"] for each in ("'no'", "`classes`"))
    assert Driver().send(events(("yes", 1), ("no", 0))).notices() == {}
