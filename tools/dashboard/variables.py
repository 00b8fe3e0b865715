"""The selectors at the top of the dashboard."""

from grafana_foundation_sdk.builders.dashboard import DatasourceVariable, QueryVariable
from grafana_foundation_sdk.models.dashboard import VariableHide, VariableOption, VariableRefresh, VariableSort

from tools.dashboard.panels import DATASOURCE
from tools.dashboard.queries import JOB, MODEL, RENAMABLE, TARGETS, chosen, highest, stored_name


def variables() -> list[DatasourceVariable | QueryVariable]:
    # The class that Grafana selects is the first, so the positive one must lead.
    positive = highest(f"last_over_time(classifier_positive_class{{{MODEL}}}[$__range])", "class")
    every = highest(f'last_over_time(classifier_outcomes{{{MODEL}, {stored_name("window")}="all"}}[$__range])', "class")
    classes = f"{positive} or 0 * {every}"
    return [
        DatasourceVariable("datasource").label("Data source").type("prometheus"),
        _variable("job", "label_values(classifier_monitor_info, job)"),
        _variable("namespace", f"label_values(classifier_monitor_info{{{chosen('job')}}}, namespace)"),
        _variable("instance", f"label_values(classifier_monitor_info{{{JOB}}}, instance)")
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(VariableOption(text="All", value="$__all")),
        *map(_stored_name, RENAMABLE),
        _variable("model", f"label_values(classifier_predictions{{{TARGETS}}}, {stored_name('model')})"),
        _variable("window", f"label_values(classifier_predictions{{{TARGETS}}}, {stored_name('window')})").current(
            VariableOption(text="5m", value="5m")
        ),
        _variable("class", f"query_result(sort_desc({classes}))")
        .regex(r'/^\{class="([\s\S]*)"\} /')
        .sort(VariableSort.DISABLED),
    ]


def _stored_name(label: str) -> QueryVariable:
    """`exported_model` if the selected targets have a `model` of their own, and else `model`."""
    renamed = f'count(last_over_time(classifier_outcomes{{{TARGETS}, exported_{label}!=""}}[$__range]))'
    name = 'label_replace({}, "name", "{}", "", "")'.format
    query = f"query_result({name(renamed, f'exported_{label}')} or on () {name('vector(1)', label)})"
    return (
        _variable(f"{label}_label", query)
        .regex(r'/name="(\w+)"/')
        .current(VariableOption(text=label, value=label))
        .hide(VariableHide.HIDE_VARIABLE)
    )


def _variable(name: str, query: str) -> QueryVariable:
    return (
        QueryVariable(name)
        .label(name.capitalize())
        .datasource(DATASOURCE)
        .query(query)
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )
