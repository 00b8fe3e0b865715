import gzip
from contextlib import closing

import pytest

from tests.end_to_end.streams import alarms_in, counts_in, states_in
from tests.services.monitor import result_in
from tests.state.format_1 import CURSOR, FILE, SETTINGS
from tests.state.rig import CATCHING_UP, MINUTE, START, Rig

SAVED_AT = START + 36 * MINUTE


def test_a_state_of_format_1_opens_whole(tmp_path):
    (tmp_path / "state.sqlite").write_bytes(gzip.decompress(FILE.read_bytes()))
    with closing(Rig(tmp_path, SAVED_AT + 1, **SETTINGS)) as monitor:
        assert (monitor.checkpoints.cursor, monitor.ledger.since) == (CURSOR, START)
        report = monitor.report(CATCHING_UP)  # Nothing is judged anew, so the breach and the alarm come from the file.
        assert (report["events"], report["rejected"]) == (1502, {"no_prediction": 1})
        counts = counts_in(report)
        assert (
            counts["default", "all"] == counts["default", "1h"] == (1502, {"1": {"1": 550, "0": 200}, "0": {"0": 750}})
        )
        assert counts["default", "5m"] == (12, {"1": {"1": 1, "0": 4}, "0": {"0": 5}})
        assert counts["default", "100"] == (100, {"1": {"1": 10, "0": 40}, "0": {"0": 50}})
        assert counts["default", "us", "1h"] == (740, {"1": {"1": 274, "0": 96}, "0": {"0": 370}})
        figures = result_in(report)["classes"]["1"]
        assert figures["roc_auc"] == pytest.approx((550 + 200 / 2) / 750)
        assert figures["brier"] == pytest.approx((1300 * 0.25**2 + 200 * 0.75**2) / 1500)
        assert states_in(report) == ["breached", "holds"] and report["objectives"][0]["since"] == SAVED_AT
        assert "recall" in alarms_in(report)
        assert monitor.joins() == {"pending": 2, "early_labels": 1, "matched": 1500}

        monitor.label([("a", 1), (2000, 0)]).send([{"id": "early", "predicted": 0, "region": "us"}]).save().restart()
        assert monitor.result("5m")["confusion"] == {"1": {"1": 1, "0": 4}, "0": {"0": 6, "1": 1}}
        assert monitor.joins() == {"pending": 1, "matched": 1502, "corrected": 1}
