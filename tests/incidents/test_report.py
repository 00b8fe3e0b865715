"""`monitor report` by incident, on sheets as people write them."""

import datetime
import json

import pandas as pd
import pytest

from monitor import MonitorError, evaluate
from tests.services.monitor import monitor, result_in

HOURS = pd.date_range("2026-03-01", periods=240, freq="h")
FLAGGED = [30, 31, 100, 200]
SCORES = pd.DataFrame({"timestamp": HOURS, "host": "NA", "score": [0.9 * (row in FLAGGED) for row in range(240)]})


def by_incident(report):
    figures = result_in(report)["metrics"]
    return figures["incidents_caught"], figures["incidents"], figures["false_alarms"]


def with_sheet(tmp_path, text, **keywords):
    (path := tmp_path / "sheet.csv").write_text(text)
    return evaluate(SCORES, incidents=path, **{"threshold": 0.5, "entity": "host"} | keywords)


def test_the_report_leads_with_incidents_and_misses_no_label(tmp_path):
    SCORES.to_csv(scores := tmp_path / "scores.csv", index=False)
    (sheet := tmp_path / "sheet.csv").write_text(
        "\ufeffTitle;Host;Start;End\r\n"
        "Disk full;NA;2026-03-02 05:00;2026-03-02 09:00\r\nDNS;;2026-03-07 01:00;2026-03-07 02:00\r\n;;;\r\n"
    )
    arguments = "report", scores, "--threshold", 0.5, "--entity", "host", "--incidents", sheet
    done = monitor(*arguments)
    assert done.stdout.splitlines()[3:5] == [
        "By incident",
        "  Caught 1 of 2 incidents, typically after 60 minutes, with 2 false alarms (0.2 a day).",
    ]
    done = monitor(*arguments, "--verbose")
    assert done.stdout.index("missed\n") < done.stdout.index("after 60 minutes\n") and not done.stderr
    start = HOURS[29].timestamp()
    assert json.loads(monitor(*arguments, "--format", "json").stdout)["incidents"] == [
        {"model": "default", "entity": "NA", "start": start, "end": start + 4 * 3600, "detected": start + 3600},
        {
            "model": "default",
            "entity": None,
            "start": HOURS[145].timestamp(),
            "end": HOURS[146].timestamp(),
            "detected": None,
        },
    ]


@pytest.mark.parametrize("day", ["2026-03-02", "20260302", "2 March 2026"])
def test_an_end_that_is_a_date_takes_in_its_day(tmp_path, day):
    assert by_incident(with_sheet(tmp_path, f"start,end\n{day},{day}\n").to_dict()) == (1, 1, 2)


def test_a_frame_tells_dates_from_midnights():
    days, midnights = [datetime.date(2026, 3, 2)], pd.to_datetime(["2026-03-02"])
    for given, caught in ((days, 1), (midnights, 0)):
        sheet = pd.DataFrame({"start": given, "end": given})
        assert by_incident(evaluate(SCORES, incidents=sheet, threshold=0.5).to_dict())[0] == caught


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("start,stop\n2026-03-02,2026-03-03\n", "has no column 'end'"),
        ("start,end\n2026-03-02,2026-03-03\n2026-03-05,ongoing\n", "line 3: `end` 'ongoing' is not a time"),
        ("start,end\n2026-03-04,2026-03-03\n", "line 2: its `end` is before its `start`"),
        ("id,start,end\nPM-1,,\n", "line 2: it has no `start`"),
        ("start,end\n02/03/2026 10:00,02/03/2026 11:00\n", "set `date_order`"),
    ],
)
def test_a_row_that_cannot_be_read_is_an_error(tmp_path, text, words):
    with pytest.raises(MonitorError) as error:
        with_sheet(tmp_path, text)
    assert words in str(error.value)


def test_the_setting_turns_incidents_on_as_the_flag_does(tmp_path):
    SCORES.assign(actual=0).to_csv(scores := tmp_path / "scores.csv", index=False)
    (config := tmp_path / "monitor.yml").write_text("threshold: 0.5\nincidents: {enabled: true}")
    assert "No incidents, with 3 false alarms" in monitor("report", scores, "--config", config).stdout


def test_ranges_need_events_with_times(tmp_path):
    with pytest.raises(MonitorError, match="the events have no times"):
        with_sheet(tmp_path, "start,end\n2026-03-02,2026-03-03\n", no_times=True)


def test_ranges_that_are_left_out_are_announced(tmp_path):
    rows = [
        "1,NA,2026-03-02,2026-03-02",
        "2,NA,2025-01-01,2025-01-02",
        "3,NA,2026-03-08,2026-03-08",
        "3,eu,2026-03-08,",
    ]
    report = with_sheet(tmp_path, "\n".join(["id,entity,start,end", *rows]))
    assert by_incident(report.to_dict()) == (1, 1, 2)
    assert report.to_dict()["models"][0]["notices"].keys() == {"unmatched_ranges", "unwatched_ranges"}
    assert "line 5 replaces a range of another entity" in report.warnings[0]


def test_a_sheet_whose_entities_are_not_found_is_warned_of(tmp_path):
    [words] = with_sheet(tmp_path, "server,start,end\nNA,2026-03-02,2026-03-02\n").warnings
    assert "No range names an entity" in words


def test_a_sheet_by_entity_needs_the_events_entities(tmp_path):
    report = with_sheet(tmp_path, "entity,start,end\nNA,2026-03-02,2026-03-02\n", entity=None).to_dict()
    assert (
        by_incident(report) == (None, None, None) and "--entity" in report["models"][0]["notices"]["unmatched_ranges"]
    )


def test_without_a_threshold_there_is_advice_and_no_figure(tmp_path):
    report = with_sheet(tmp_path, "start,end\n2026-03-02,2026-03-02\n", threshold=None).to_dict()
    [model], [cut] = report["models"], report["models"][0]["incident_thresholds"]
    assert by_incident(report) == (None, None, None) and "threshold" in model["notices"]["no_flags"]
    assert (cut["threshold"], cut["incidents_caught"], cut["false_alarms"]) == (0.9, 1, 2)


@pytest.mark.parametrize("label", [None, 1])
def test_without_negative_labels_there_are_no_figures(label):
    table = SCORES.assign(actual=[label if row in (30, 200) else None for row in range(240)])
    report = evaluate(table, threshold=0.5, by_incident=True).to_dict()
    assert by_incident(report) == (None, None, None) and report["incidents"] == []


def test_series_that_share_a_file_are_noticed():
    table = pd.concat([SCORES, SCORES.assign(host="eu")]).assign(actual=0)
    assert "simultaneous_events" in evaluate(table, threshold=0.5, by_incident=True).to_dict()["models"][0]["notices"]
    assert not evaluate(table, threshold=0.5, entity="host").to_dict()["models"][0]["notices"]


@pytest.mark.parametrize(
    ("labels", "is_suggested"),
    [
        (([0] * 100 + [1] * 20) * 3, True),
        (([0] * 10 + [1] * 2) * 30, False),
        ([0] * 300 + [1] * 60, False),
    ],
)
def test_long_runs_of_positives_suggest_incidents(labels, is_suggested):
    table = {"actual": labels, "predicted": labels}
    assert ("--by-incident" in str(evaluate(table))) == is_suggested
    assert "--by-incident" not in str(evaluate(table, by_incident=True))


def test_an_entity_that_is_called_id_does_not_replace_its_own_ranges(tmp_path):
    (sheet := tmp_path / "sheet.csv").write_text("id,start,end\n7.0,2026-03-02,2026-03-02\n7.0,2026-03-07,2026-03-07\n")
    assert by_incident(evaluate(SCORES.assign(id=7), incidents=sheet, threshold=0.5, entity="id").to_dict()) == (
        1,
        2,
        2,
    )


def test_a_column_that_both_files_have_suggests_the_entity(tmp_path):
    [words] = with_sheet(tmp_path, "Host,start,end\nNA,2026-03-02,2026-03-02\n", entity=None).warnings
    assert "both have 'host'" in words


def test_a_sheet_in_which_no_range_ends_is_refused(tmp_path):
    with pytest.raises(MonitorError, match="No incident has an `end`"):
        with_sheet(tmp_path, "".join(f'{{"start": "2026-03-0{day}", "until": "2026-03-09"}}\n' for day in (2, 3)))


def test_a_blank_row_of_a_frame_is_no_incident():
    sheet = pd.DataFrame({"start": ["2026-03-02", None], "end": ["2026-03-02", None]})
    assert by_incident(evaluate(SCORES, incidents=sheet, threshold=0.5).to_dict()) == (1, 1, 2)


def test_an_incident_during_which_the_detector_gave_no_score_is_missed():
    table = SCORES.assign(actual=[int(row in (30, 60, 61)) for row in range(240)])
    table.loc[[60, 61], "score"] = None
    assert by_incident(evaluate(table, threshold=0.5, by_incident=True).to_dict()) == (1, 2, 2)


def test_a_sheet_of_the_wrong_year_cannot_vouch_for_recall(tmp_path):
    config = {"objectives": [{"metric": "incident_recall", "min": 0.8}]}
    [objective] = with_sheet(tmp_path, "start,end\n2025-03-02,2025-03-02\n", config=config).to_dict()["objectives"]
    assert objective["reason"] == "unmatched_ranges"


def test_monthly_events_have_a_rate_and_no_breach():
    months = pd.date_range("2019-01-01", periods=84, freq="MS")
    table = {"timestamp": months, "actual": [0] * 84, "predicted": [int(row % 30 == 9) for row in range(84)]}
    report = evaluate(table, config={"objectives": [{"metric": "false_alarms_per_day", "max": 1}]}).to_dict()
    assert (
        report["objectives"][0]["value"] == pytest.approx(3 / (months[-1] - months[0]).days) and not report["breaches"]
    )


def test_scores_that_run_the_other_way_are_noticed():
    sheet = {"start": [HOURS[30], HOURS[100]], "end": [HOURS[31], HOURS[100]]}
    report = evaluate(SCORES.assign(score=-SCORES.score), incidents=sheet).to_dict()
    assert "score_direction" in report["models"][0]["notices"]["no_useful_threshold"]
