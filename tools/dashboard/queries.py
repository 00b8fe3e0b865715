"""The PromQL that panels share."""


def chosen(variable: str) -> str:
    """Matches a variable's value. Grafana's own escaping breaks on quotes; a raw string needs none."""
    return f"{variable}=~`${{{variable}:regex}}`"


TARGETS = f"{chosen('job')}, {chosen('instance')}"
MODEL = f"{TARGETS}, {chosen('model')}"
MODEL_WINDOW = f"{MODEL}, {chosen('window')}"
MODEL_CLASS = f"{MODEL}, {chosen('class')}"
MODEL_WINDOW_CLASS = f"{MODEL_WINDOW}, {chosen('class')}"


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
    return f"max by ({by}) (({expression}) and on (job, instance) {first})"


def figure(name: str, matchers: str = MODEL_WINDOW_CLASS, by: str = "") -> str:
    return of_one_monitor(f"classifier_{name}{{{matchers}}}", by)


def without_workers(expression: str) -> str:
    """A monitor's counts include those of its workers."""
    return f'({expression}) unless on (job, instance) classifier_monitor_info{{{TARGETS}, role="worker"}}'


def named(expressions: dict[str, str]) -> str:
    """Several expressions as one query, told apart by the label `figure`. Any of them may be absent."""
    return " or ".join(f'label_replace({each}, "figure", "{name}", "", "")' for name, each in expressions.items())
