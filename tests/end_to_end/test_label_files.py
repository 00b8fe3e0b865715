import json

from tests.services.monitor import monitor, result_in, settings_file


def test_a_file_of_labels_never_expires_and_its_later_row_wins(tmp_path):
    (tmp_path / "events.csv").write_text(
        "id,predicted,actual,timestamp\n"
        "corrected,1,,2001-01-01\ninline,1,1,2020-01-01\nunlabelled,0,,2020-01-01\ninline,1,,2020-01-01\n"
    )
    (tmp_path / "labels.csv").write_text("id,actual\ncorrected,1\ninline,0\norphan,1\ncorrected,0\n")

    def report(*flags):
        done = monitor("report", "events.csv", "--labels=labels.csv", "--format=json", *flags, cwd=tmp_path)
        return json.loads(done.stdout)

    plain = report()
    assert result_in(plain)["confusion"] == {"0": {"1": 1}, "1": {"1": 1}}
    assert result_in(plain, "24h")["confusion"] == {"1": {"1": 1}}
    assert [plain["join"][name] for name in ("pending", "orphans", "expired", "repeated_predictions")] == [1, 1, 0, 1]
    defaulted = report("--config", settings_file(tmp_path, labels={"default_label": 0, "default_after": "7d"}))
    assert result_in(defaulted)["confusion"] == {"0": {"1": 1, "0": 1}, "1": {"1": 1}}
