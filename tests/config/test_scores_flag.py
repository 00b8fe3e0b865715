import json

import pytest

from monitor import evaluate
from monitor.config.flags import settings_from
from monitor.errors import MonitorError
from tests.services.monitor import monitor, result_in

FRAME = {"actual": ["cat", "dog", "dog"], "p_cat": [0.8, 0.3, 0.6], "p_dog": [0.2, 0.7, 0.4]}
BY_CLASS = {"cat": "p_cat", "dog": "p_dog"}


@pytest.mark.parametrize(
    ("given", "setting"),
    [
        ((), "scores"),
        (("probabilities",), "probabilities"),
        (("cat=p_cat", "dog=p_dog"), BY_CLASS),
        (("cat=p_cat, dog=p_dog",), BY_CLASS),
        (("VF,F", "M"), {"VF": "VF", "F": "F", "M": "M"}),
    ],
)
def test_the_forms_of_the_flag(given, setting):
    assert settings_from(None, scores=given).fields.scores == setting


@pytest.mark.parametrize("given", ["cat=", "cat,,dog", "cat=a,cat=b", "cat=p,dog=p"])
def test_a_slip_is_refused(given):
    with pytest.raises(MonitorError, match="--scores"):
        settings_from(None, scores=(given,))


def test_the_command_and_the_keyword_read_alike():
    text = "actual,p_cat,p_dog\ncat,0.8,0.2\ndog,0.3,0.7\ndog,0.6,0.4\n"
    done = monitor("report", "-", "--scores", "cat=p_cat", "--scores", "dog=p_dog", "--format=json", input=text)
    result = result_in(json.loads(done.stdout))
    assert result["confusion"] == {"cat": {"cat": 1}, "dog": {"cat": 1, "dog": 1}}
    assert result["metrics"]["macro_roc_auc"] == 1
    assert result == result_in(evaluate(FRAME, scores=BY_CLASS).to_dict())


def test_fields_that_are_not_named_after_the_classes_get_a_notice():
    frame = FRAME | {"predicted": ["cat", "dog", "cat"]}
    assert "The scores are for 'p_cat', 'p_dog'" in str(evaluate(frame, scores=["p_cat", "p_dog"]))
    assert "The scores are for" not in str(evaluate(frame, scores=BY_CLASS))
