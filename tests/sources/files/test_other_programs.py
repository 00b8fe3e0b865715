"""Tables as Weka, numpy and R write them, read in blocks of any size."""

import io

import numpy as np
import pytest

from monitor.errors import MonitorError
from monitor.sources.files import InputFile, Roles, stream
from monitor.text import label_of, without_zero_decimals
from tests.driver import Driver


@pytest.fixture(params=[7, 2**20], ids=["small blocks", "one block"])
def read(tmp_path, monkeypatch, request):
    monkeypatch.setattr(stream, "_BLOCK_BYTES", request.param)

    def read(content, **settings):
        driver = Driver(live=False, **settings)
        (path := tmp_path / "events").write_text(content)
        engine = driver.engine
        with InputFile(str(path), engine.decoder.keys, roles=Roles.of(driver.ledger.settings)) as file:
            for chunk in file:
                engine.take(chunk, driver.now)
        engine.fold(driver.now)
        return driver

    return read


def test_weka_marks_missing_labels_and_the_best_probability(read):
    driver = read(
        "=== Predictions on test data ===\n\ninst#,actual,predicted,error,distribution,\n"
        "1,1:good,1:good,,*0.8,0.2\n2,2:bad,1:good,+,*0.6,0.4\n3,1:good,2:bad,+,0.3,*0.7\n4,2:bad,2:bad,,0,*1\n"
        "5,1:?,1:good,,*1,0\n6,?,2:bad,,?,?\n",
        fields={"score": "distribution"},
        positive="1:good",
    )
    result = driver.result()
    assert (result["predictions"], result["labelled"], result["metrics"]["accuracy"]) == (6, 4, 0.5)
    assert (result["classes"]["1:good"]["roc_auc"], driver.report()["unreadable"]) == (0.75, {})


def test_stars_and_question_marks_stay_where_they_are_names(read):
    driver = read("actual,predicted,who\n*1,*2,?\nwhy?,*1,?\n", segments=["who"])
    assert driver.result(segment={"who": "?"})["confusion"] == {"*1": {"*2": 1}, "why?": {"*1": 1}}


@pytest.mark.parametrize("form", ["%.18e", "%e", "%.2E", "%.0E", "%f"])
@pytest.mark.parametrize("delimiter", ", \t")
def test_numpy_savetxt(read, form, delimiter):
    text, rows = io.StringIO(), [[1, 1, 0.9], [1, 0, 0.4], [0, 0, 0.1], [0, 0, 0.2]]
    np.savetxt(text, rows, form, delimiter, header=delimiter.join(["actual", "predicted", "score"]))
    result = read(text.getvalue()).result()
    assert (result["confusion"], result["classes"]["1"]["roc_auc"]) == ({"0": {"0": 2}, "1": {"0": 1, "1": 1}}, 1)


def test_only_whole_numbers_with_all_their_digits_are_respelled():
    numbers = [0, -1, 12, 1001, 2**53]
    assert [label_of(f"{each:.18e}") for each in numbers] == list(map(str, numbers))
    codes = ["1e5", "1E5", "1e+05", "1.0e5", "007", "007.0", "1.23E+11", "1.50e+00", "1.0e-01", "12.0e+01", "1.10"]
    assert list(map(without_zero_decimals, codes)) == list(map(label_of, codes)) == codes


R = '"actual" "predicted" "score"\n"1" "a b" "a b" 0.9\n"2" "c" "a b" NA\n"7" NA "c" 0.1\n'
TABS = R.replace(" ", "\t").replace("a\tb", "a b")
FROM_R = {
    "spaces": R,
    "tabs": TABS,
    "commas": TABS.replace("\t", ","),
    "no quotes": TABS.replace('"', ""),
    "names that are words": TABS.replace('\n"1"', '\n"Mazda RX4"'),
    "no row names": R.replace('"1" ', "").replace('"2" ', "").replace('"7" ', ""),
}


@pytest.mark.parametrize("content", FROM_R.values(), ids=FROM_R)
def test_r_write_table(read, content):
    result = read(content).result()
    assert (result["predictions"], result["confusion"]) == (3, {"a b": {"a b": 1}, "c": {"a b": 1}})


@pytest.mark.parametrize(
    ("content", "rejected"),
    [
        ("actual\tpredicted\n1\t2\t\n2\t2\t\n", 0),
        ('"actual","predicted"\n"1","2",\n"2","2",\n', 0),
        ('"actual","predicted"\n"3","1","x"\n"1","2"\n"2","2"\n', 1),
        ("actual\tpredicted\n3\t1\t1\n1\t2\t\n2\t2\t\n", 1),
    ],
)
def test_faulty_rows_and_trailing_delimiters_shift_no_cells(read, content, rejected):
    driver = read(content)
    assert driver.result()["confusion"] == {"1": {"2": 1}, "2": {"2": 1}}
    assert driver.report()["rejected"].get("malformed", 0) == rejected


@pytest.mark.parametrize(
    "content",
    [
        "id,actual,predicted,score\n1,1,0,0,31\n2,0,0,0,12\n",
        "actual\tpredicted\n1\t1\t0.9\n1\t0\t0.4\n",
        '"actual","predicted"\n"1","1","0"\n',
    ],
    ids=["decimal commas", "a name is missing", "one row"],
)
def test_a_surplus_cell_is_not_taken_for_a_row_name(read, content):
    report = read(content).report()
    assert (report["events"], report["rejected"]) == (0, {"malformed": content.count("\n") - 1})


def test_columns_that_are_aligned_around_empty_cells_are_not_split_at_spaces(read):
    assert not read("inst# actual predicted error prediction\n1 1:a 1:a   0.9\n2 2:b 1:a + 0.8\n").report()["events"]


REGIONS = "actual,predicted\nNA,APAC\nNA,EU\nEU,EU\nAPAC,APAC\nNA,EU\n"


@pytest.mark.parametrize(
    "content", [REGIONS, "actual,predicted\n" + "EU,EU\n" * 5 + "x,NA\n", "actual,predicted\n?,x\nx,x\n.,x\n"]
)
def test_a_mark_that_may_be_a_class_is_not_guessed(read, content):
    with pytest.raises(MonitorError, match="may be a class or a missing label: list the `classes`"):
        read(content)


@pytest.mark.parametrize("mark", ["NA", "?"])
def test_settings_say_whether_it_is_one(read, mark):
    def accuracy(**settings):
        return read(REGIONS.replace("NA", mark), **settings).result()["metrics"]["accuracy"]

    assert accuracy(classes=[mark, "EU", "APAC"]) == 0.4
    assert accuracy(classes=["EU", "APAC"]) == accuracy(label_map={"actual": {mark: None}}) == 1


@pytest.mark.parametrize("classes", [("0", "1"), ("cat", "dog"), ("OK", "FRAUD"), ("YES", "NO"), ("A", "B")], ids=str)
def test_na_among_other_labels_is_missing(read, classes):
    result = read("actual,predicted\nNA,{0}\n{0},{0}\n{1},{1}\nNA,{1}\n".format(*classes)).result()
    assert (result["predictions"], result["labelled"], result["metrics"]["accuracy"]) == (4, 2, 1)


@pytest.mark.parametrize("segments", [["kind"], []])
def test_a_segment_may_be_called_total(read, segments):
    driver = read("kind,actual,predicted\ntotal,1,0\npart,1,1\npart,2,2\ntotal,2,0\nTotal,6,3\n", segments=segments)
    assert driver.result()["confusion"] == {"1": {"0": 1, "1": 1}, "2": {"0": 1, "2": 1}}
    assert driver.report()["rejected"] == {"malformed": 1}


@pytest.mark.parametrize("last", ["Total,1,1,1.2", "Total,,,1.2", "Sum,0.33,0.33,0.4", "Total,3,3,3", "Total,1"])
def test_a_row_of_totals_is_no_event(read, last):
    report = read(f"id,actual,predicted,score\na,1,1,0.9\nb,0,0,0.1\nc,0,0,0.2\n{last}\n").report()
    assert (report["events"], report["rejected"]) == (3, {"malformed": 1})


@pytest.mark.parametrize("rule", ["-,-,-", ",,-", "------,---------,-----", "------+---------+-----"])
def test_dashes_under_the_header_are_no_event(read, rule):
    driver = read(f"actual,predicted,score\n{rule}\n1,0,0.2\n")
    assert (driver.result()["confusion"], driver.report()["rejected"]) == ({"1": {"0": 1}}, {})


def test_minus_may_be_a_class(read):
    assert read("actual,predicted,score\n-,-,\n+,-,0.2\n").result()["confusion"] == {"-": {"-": 1}, "+": {"-": 1}}
