"""The PromQL that panels share."""

import re

from tools.labels import OWN, either_name, with_exported

RENAMABLE = ("model", "window", "class")
"""The selectors' labels that are the monitor's own. A hidden variable holds the name that each has in Prometheus."""


def stored_name(variable: str) -> str:
    return f"${{{variable}_label:raw}}" if variable in RENAMABLE else variable


def chosen(variable: str) -> str:
    """Matches a variable's value. Grafana's own escaping breaks on quotes; a raw string needs none."""
    return f"{stored_name(variable)}=~`${{{variable}:regex}}`"


JOB = f"{chosen('job')}, {chosen('namespace')}"
TARGETS = f"{JOB}, {chosen('instance')}"
MODEL = f"{TARGETS}, {chosen('model')}"
MODEL_WINDOW = f"{MODEL}, {chosen('window')}"
MODEL_CLASS = f"{MODEL}, {chosen('class')}"
MODEL_WINDOW_CLASS = f"{MODEL_WINDOW}, {chosen('class')}"


def where(name: str, matchers: str, own: str) -> str:
    """Selects by `matchers`, and by a fixed one on a label of the monitor's own."""
    return "(" + " or ".join(f"classifier_{name}{{{', '.join([matchers, *way])}}}" for way in either_name([own])) + ")"


def restored(expression: str, labels: str) -> str:
    """Gives the monitor's own labels their names back, where a target's have taken them."""
    for label in (each for each in re.findall(r"\w+", labels) if each in OWN):
        expression = f'label_replace({expression}, "{label}", "$1", "exported_{label}", "(.+)")'
    return expression


def highest(expression: str, by: str) -> str:
    return f"max by ({by}) ({restored(expression, by)})"


def total(expression: str, over: str) -> str:
    return f"sum without ({with_exported(over)}) ({expression})"


def of_one_monitor(expression: str, by: str = "", *, having: str = MODEL) -> str:
    """Monitors side by side see the same events, and their figures can be neither added nor mixed.

    Of those that have the model, this takes one that is not catching up, and then the one that has counted longest.
    """
    rank = (
        f"classifier_monitor_counting_since_timestamp_seconds{{{TARGETS}}}"
        f" + 1e10 * classifier_monitor_catching_up{{{TARGETS}}}"
    )
    has_model = f"classifier_monitor_model_last_event_timestamp_seconds{{{having}}}"
    first = f"bottomk(1, {rank} and on (job, instance) {has_model})"
    return highest(f"({expression}) and on (job, instance) {first}", by)


def figure(name: str, matchers: str, by: str = "") -> str:
    return of_one_monitor(f"classifier_{name}{{{matchers}}}", by)


def without_workers(expression: str) -> str:
    """A monitor's counts include those of its workers."""
    workers = where("monitor_info", TARGETS, 'role="worker"')
    return f"({expression}) unless on (job, instance) {workers}"


def named(expressions: dict[str, str]) -> str:
    """Several expressions as one query, told apart by the label `figure`. Any of them may be absent."""
    return " or ".join(f'label_replace({each}, "figure", "{name}", "", "")' for name, each in expressions.items())
