"""The code in docs/python.md runs as it is shown, and prints what is shown."""

import re
from pathlib import Path

import pytest
from prometheus_client import REGISTRY
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

PAGE = Path(__file__).parents[2] / "docs" / "python.md"


@pytest.fixture
def run(capsys):
    def run_section(title):
        section, names = PAGE.read_text().split(f"\n## {title}\n")[1].split("\n## ")[0], {}
        exec("".join(re.findall(r"```python\n(.*?)```", section, re.DOTALL)), names)
        assert [capsys.readouterr().out] == re.findall(r"```text\n(.*?)```", section, re.DOTALL)
        return names

    return run_section


def test_in_a_notebook(run):
    names = run("In a notebook")
    frame, figures = names["frame"], names["figures"]
    assert figures["recall"] == pytest.approx(recall_score(frame.malignant, frame.p >= 0.5))
    assert figures["roc_auc"] == pytest.approx(roc_auc_score(frame.malignant, frame.p))


def test_in_a_service(run):
    live = run("In a service")["live"]
    try:
        assert REGISTRY.get_sample_value("classifier_recall", {"model": "default", "class": "1", "window": "5m"}) == 0.5
    finally:
        REGISTRY.unregister(live.collector())


def test_in_river(run):
    names = run("In river")
    model, labels, scores = names["model"].clone(), [], []
    for features, label in names["datasets"].Shuttle().take(3000):
        labels.append(label)
        scores.append(model.score_one(features))
        model.learn_one(features)
    expected = [roc_auc_score(labels, scores), average_precision_score(labels, scores)]
    assert names["metric"].get() == pytest.approx(expected)
