"""Builds the alert rules from source.yml, so that they hold whatever labels a target has.

`python -m tools.rules` rewrites the committed file.
"""

import re
from pathlib import Path

from tools.labels import ENVIRONMENT, OWN, REPLICA, either_name, label_of, with_exported

SOURCE = Path(__file__).with_name("source.yml")
PATH = Path(__file__).parents[2] / "config/prometheus/rules.yml"

EVERY_JOB = 'job!=""'
"""It is in every selector, where the Helm chart puts its release's own job."""

_HEADING = f"""\
# Alert rules for classifier-monitor, the same for all settings. docs/runbooks.md explains each alert, and
# docs/deployment.md which monitors are taken for copies. To watch only some targets, replace each {EVERY_JOB}.
# Built from tools/rules/source.yml.

"""
_EXPRESSION = re.compile(r"^( +)expr: .*\n(?:\1 .*\n)*", re.MULTILINE)
_SERIES = r"(?P<name>\b(?:classifier[\w:]+|up|ALERTS)\b)(?:\{(?P<matchers>[^}]*)\})?"
_SELECTOR = re.compile(rf"(?P<before>\w+\()?{_SERIES}(?P<after>\[\w+\]\))?")


def render() -> str:
    text = SOURCE.read_text()
    text = _EXPRESSION.sub(lambda found: _expression(found[0]), text[text.index("groups:\n") :])
    text = re.sub(rf"(\$labels|\.Labels)\.({'|'.join(OWN)})\b", r"(or \1.exported_\2 \1.\2)", text)
    return _HEADING + text


def _expression(text: str) -> str:
    text = _SELECTOR.sub(_selector, text)
    text = re.sub(r"(without|ignoring) \([^)]*\)", lambda found: with_exported(found[0]), text)
    return text.replace("REPLICA", ", ".join(REPLICA)).replace("ENVIRONMENT", ", ".join(ENVIRONMENT))


def _selector(found: re.Match[str]) -> str:
    name, matchers = found["name"], re.findall(r'\w+[=!~]+"[^"]*"', found["matchers"] or "")
    # The rules set `kind` on these series themselves, over any that the target has.
    renamable = set(OWN) - ({"kind"} if name.startswith("classifier_monitor:counted") else set())
    plain = [EVERY_JOB, *(each for each in matchers if label_of(each) not in renamable)]
    ways = [f"{name}{{{', '.join(plain + way)}}}" for way in either_name([m for m in matchers if m not in plain])]
    before = found["before"] or ""
    if found["after"]:  # A range cannot be taken of a union, so its function goes inside.
        before, ways = "", [before + each + found["after"] for each in ways]
    return before + (ways[0] if len(ways) == 1 else f"({' or '.join(ways)})")
