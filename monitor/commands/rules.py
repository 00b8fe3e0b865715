"""`monitor rules`."""

import math
import re
from importlib.resources import files

import yaml

from monitor.errors import MonitorError
from monitor.text import excerpt

# The characters of RFC 3986, less `#`. Prometheus would read braces as a template.
_URL = re.compile(r"https?://[\w.~:/?\[\]@!$&'()*+,;=%-]+", re.ASCII)


def rules_as(form: str, runbook_url: str | None) -> str:
    """`form` is `prometheus` for a rule file, or `prometheusrule` for the Prometheus Operator's resource."""
    text = files("monitor.bundled").joinpath("rules.yml").read_text("utf-8")
    if form == "prometheus" and runbook_url is None:
        return text
    rules = yaml.safe_load(text)
    if runbook_url is not None:
        if not _URL.fullmatch(runbook_url):
            raise MonitorError(
                "--runbook-url takes the http or https address of a copy of docs/runbooks.md, with no `#`, and with "
                f"spaces, braces and the like percent-encoded; not {excerpt(runbook_url)}"
            )
        for rule in (each for group in rules["groups"] for each in group["rules"] if "alert" in each):
            rule["annotations"]["runbook_url"] = f"{runbook_url}#{rule['alert'].lower()}"
    if form == "prometheusrule":
        kind = {"apiVersion": "monitoring.coreos.com/v1", "kind": "PrometheusRule"}
        rules = kind | {"metadata": {"name": "classifier-monitor"}, "spec": rules}
    return yaml.dump(rules, Dumper=_Readable, sort_keys=False, width=math.inf)


class _Readable(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
