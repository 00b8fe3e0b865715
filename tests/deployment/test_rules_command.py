import pytest
import yaml

from monitor.commands.rules import rules_as
from monitor.errors import MonitorError
from tests.deployment.files import RULES, read
from tests.services.monitor import monitor
from tests.services.prometheus import promtool

URL = "https://git.example.com/ml/it's%20ours/runbooks.md?at=v3&plain=0"


def test_each_alert_links_to_its_section_and_nothing_else_changes(tmp_path):
    (path := tmp_path / "rules.yml").write_text(monitor("rules", "--runbook-url", URL).stdout)
    assert promtool("check", "rules", "--lint-fatal", path).returncode == 0
    rules = read(path)
    for notes in (rule["annotations"] for group in rules["groups"] for rule in group["rules"] if "alert" in rule):
        assert notes.pop("runbook_url") == notes["runbook"].replace("docs/runbooks.md", URL)
    assert rules == read(RULES)


def test_the_operators_resource_holds_the_same_rules():
    resource = yaml.safe_load(monitor("rules", "--format", "prometheusrule").stdout)
    assert (resource["kind"], resource["spec"]) == ("PrometheusRule", read(RULES))


@pytest.mark.parametrize("url", ["", "wiki/runbooks", "https://", "https://a/b#c", "https://a/{{ .x }}", "https://a\n"])
def test_an_address_that_cannot_be_linked_to_is_refused(url):
    with pytest.raises(MonitorError, match="--runbook-url takes"):
        rules_as("prometheus", url)
