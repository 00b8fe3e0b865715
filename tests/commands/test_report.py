import json
import os
import pty
import subprocess
import termios
import time

import pytest

from tests.services.monitor import COMMAND, monitor, result_in, settings_file

TABLE = "actual,predicted,score\n" + "1,1,0.9\n1,0,0.4\n0,0,0.1\n0,0,0.45\n" * 50


def report(*arguments, **options):
    return json.loads(monitor("report", "-", "--format", "json", *arguments, **options).stdout)


def test_text_has_the_matrix_the_rates_and_advice():
    lines = [" ".join(line.split()) for line in monitor("report", "-", "--verbose", input=TABLE).stdout.splitlines()]
    assert {
        "200 events",
        "actual \\ predicted 0 1",
        "0 100 0",
        "1 50 50",
        "recall 1.0000 0.5000",
        "ROC AUC - 0.7500",
    } <= {*lines}
    assert "best F1 0.4 1.0000 0.6667 0.5000 0.8000 100 50 0" in lines


def test_many_classes_show_their_commonest_confusions():
    rows = [f"c{index},c{index}" for index in range(30)] + ["c3,c7"] * 5
    text = " ".join(monitor("report", "-", "-v", input="\n".join(["actual,predicted", *rows])).stdout.split())
    assert "Commonest confusions actual predicted events c3 c7 5" in text


def test_a_terminal_gets_no_control_characters_from_the_data():
    done = monitor(
        "report", "-", input=json.dumps({"model": "m\x1b[2J", "actual": "a\x1b[31m\nb", "predicted": "c\x9b"})
    )
    assert "a\\x1b[31m\\nb" in done.stdout
    assert not {"\x1b", "\x9b"} & {*done.stdout, *done.stderr}


def test_time_windows_need_times_and_end_at_the_newest_event():
    assert [each["window"] for each in report(input=TABLE)["results"]] == ["10000", "all"]
    timed = "timestamp,actual,predicted\n2020-05-01 12:00:00,1,1\n2020-05-01 11:30:00,1,0\n2020-04-01 00:00:00,0,0\n"
    assert [each["labelled"] for each in report(input=timed)["results"]] == [1, 2, 2, 3, 3]


def test_an_unreadable_time_costs_only_the_time_windows():
    text = "timestamp,actual,predicted\nstep one,1,1\n"
    done = monitor("report", "-", input=text)
    assert "1 without a readable time" in done.stdout and "line 2: `timestamp` 'step one'" in done.stderr
    assert report("--no-times", input=text)["unreadable"] == {}


def test_rejected_rows_are_counted_and_named():
    done = monitor("report", "-", "--format", "json", input=TABLE + "1,,oops\n1,1\n")
    assert json.loads(done.stdout)["rejected"] == {"invalid_score": 1, "malformed": 1}
    assert "line 202" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--min-recall", 0.8], 1, "Recall of class 1 (at least 0.8) is breached"),
        (["--min-recall", 0.55, "--max-fpr", 0.05], 0, ""),
        (["--min-recall", 0.8, "--predicted", "score"], 2, "`fields.predicted`"),
        ([], 2, "--min-recall"),
    ],
)
def test_check(arguments, status, words):
    assert words in monitor("report", "-", "--check", *arguments, input=TABLE, status=status).stderr


def test_flags_win_over_variables_which_win_over_the_file(tmp_path):
    config = settings_file(tmp_path, windows=[1], threshold=0.1, objectives=[{"metric": "recall", "min": 0.1}])
    variables = {
        "MONITOR_CONFIG": str(config),
        "MONITOR_WINDOWS": "2",
        "MONITOR_THRESHOLD": "0.2",
        "MONITOR_MIN_RECALL": "0.2",
    }

    def settled(*flags):
        found = report(*flags, input=TABLE, env=os.environ | variables)
        return (
            found["results"][0]["window"],
            found["models"][0]["threshold"],
            [each["min"] for each in found["objectives"]],
        )

    assert settled() == ("2", 0.2, [0.2])
    assert settled("--window", 3, "--threshold", 0.3, "--min-recall", 0.3) == ("3", 0.3, [0.3])


@pytest.mark.parametrize(
    ("arguments", "text", "words"),
    [
        (["--actual", "truth"], TABLE, "no column 'truth'"),
        (["--segment", "region"], TABLE, "no column 'region'"),
        (["--window", "soon"], TABLE, "'soon'"),
        (["--window", "5000000"], TABLE, "1,000,000"),
        (["--min-recall", "80"], TABLE, "--min-recall"),
        (["--config", "absent.yml"], TABLE, "absent.yml"),
        ([], "", "empty"),
        ([], "actual,predicted\n", "no events"),
        ([], "a,b\n1,2\n", "--actual"),
        ([], '{"y": 1}\n', "`fields.predicted`"),
        ([], "actual,predicted\nCat,cat\n", "`classes`"),
        ([], "timestamp,actual,predicted\n13/02/2024,1,1\n01/02/2024,1,1\n", "`date_order`"),
    ],
    ids=range(12),
)
def test_what_cannot_be_used_exits_2_with_one_plain_message(arguments, text, words):
    done = monitor("report", "-", *arguments, input=text, status=2)
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert words in done.stderr


def test_a_long_read_shows_progress_on_a_terminal_only():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    os.set_blocking(screen, False)
    arguments, shown = [*COMMAND, "report", "-", "--format", "json"], b""
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=terminal) as process:
        for _ in range(300):
            process.stdin.write(b'{"actual": 1, "predicted": 1}\n' * 100)
            process.stdin.flush()
            time.sleep(0.1)
            try:
                shown = os.read(screen, 1000)
                break
            except BlockingIOError:
                continue
        output = process.communicate()[0]
    assert b"B/s" in shown
    assert result_in(json.loads(output))["labelled"] >= 100
    assert monitor("report", "-", input=TABLE).stderr == ""


def joined(folder, labels, *arguments, predictions="id,predicted\n1,1\n2,0\n", **options):
    (folder / "labels.csv").write_text(labels)
    config = settings_file(folder, labels={"default_label": "0", "default_after": "1d"})
    return monitor(
        "report", "-", "--labels", folder / "labels.csv", "--config", config, *arguments, input=predictions, **options
    )


def test_ids_that_pandas_saved_as_floats_match(tmp_path):
    done = joined(tmp_path, "id,actual\n1.0,1\n2.0,1\n,1\n", "--format=json")
    assert result_in(json.loads(done.stdout))["confusion"] == {"1": {"1": 1, "0": 1}}
    assert "labels.csv line 4: no id" in done.stderr


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("id,label\n1,1\n", "no column 'actual', which `fields.actual` names. Its columns are ['id', 'label']"),
        ("id,actual\n1,\n", "labels.csv holds no labels"),
        ("id,actual\n,1\n", "labels.csv line 2: no id in `id`"),
        ("id,actual\n", "labels.csv holds no labels"),
        ("id,actual\np-1,1\n", "no label has the id of a prediction"),
    ],
    ids=["another column", "empty labels", "empty ids", "only a header", "other ids"],
)
def test_a_check_does_not_pass_on_default_labels_alone_when_the_labels_are_unusable(tmp_path, labels, cause):
    assert cause in joined(tmp_path, labels, "--max-fpr=0.6", "--check", status=2).stderr


def test_unusable_predictions_are_not_explained_by_a_fault_in_the_labels(tmp_path):
    error = joined(tmp_path, "id,actual\n1,1\n,1\n", predictions="id,predicted\n,1\n", status=2).stderr
    assert "set `fields.id`" in error and "labels.csv" not in error


def test_predictions_without_an_id_column_list_the_columns_that_they_have(tmp_path):
    error = joined(tmp_path, "id,actual\n1,1\n", predictions="key,predicted\n1,1\n", status=2).stderr
    assert "no column 'id', which `fields.id` names. Its columns are ['key', 'predicted']" in error


@pytest.mark.parametrize("value", [[{"predicted": 1}], {"predicted": 1}])
def test_text_before_indented_json_is_named_as_the_cause(value):
    text = f"```json\n{json.dumps(value, indent=2)}\n```\n"
    assert "text before its JSON" in monitor("report", "-", input=text, status=2).stderr
