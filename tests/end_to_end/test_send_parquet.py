import json
from datetime import UTC, datetime

import pandas as pd

from tests.services.monitor import monitor


def test_send_keeps_every_column_with_its_type_but_no_unnamed_index(broker, configure, tmp_path):
    topic = broker.create_topic()
    columns = {
        "Actual": pd.array([1, None], "Int8"),
        "id": [2**53 + 1, 2],
        "at": [datetime(2024, 1, 31, tzinfo=UTC), None],
        "out": [{"p": [0.25, float("inf")]}, None],
    }
    pd.DataFrame(columns, index=["x", "y"]).to_parquet(tmp_path / "events")
    assert "Sent 2 records" in monitor("send", tmp_path / "events", configure(topic)).stderr
    assert list(map(json.loads, broker.consume(topic))) == [
        {"actual": 1, "id": 2**53 + 1, "at": "2024-01-31T00:00Z", "out": {"p": [0.25, "inf"]}},
        {"actual": None, "id": 2, "at": None, "out": None},
    ]
