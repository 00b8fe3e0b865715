"""The selectors at the top of the dashboard."""

from grafana_foundation_sdk.builders.dashboard import DatasourceVariable, QueryVariable
from grafana_foundation_sdk.models.dashboard import VariableOption, VariableRefresh, VariableSort

from tools.dashboard.panels import DATASOURCE
from tools.dashboard.queries import MODEL, TARGETS, chosen


def variables() -> list[DatasourceVariable | QueryVariable]:
    # The class that Grafana selects is the first, so the positive one must lead.
    classes = (
        f"max by (class) (last_over_time(classifier_positive_class{{{MODEL}}}[$__range]))"
        f' or 0 * max by (class) (last_over_time(classifier_outcomes{{{MODEL}, window="all"}}[$__range]))'
    )
    return [
        DatasourceVariable("datasource").label("Data source").type("prometheus"),
        _variable("job", "label_values(classifier_monitor_info, job)"),
        _variable("instance", f"label_values(classifier_monitor_info{{{chosen('job')}}}, instance)")
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(VariableOption(text="All", value="$__all")),
        _variable("model", f"label_values(classifier_predictions{{{TARGETS}}}, model)"),
        _variable("window", f"label_values(classifier_predictions{{{TARGETS}}}, window)").current(
            VariableOption(text="5m", value="5m")
        ),
        _variable("class", f"query_result(sort_desc({classes}))")
        .regex(r'/^\{class="([\s\S]*)"\} /')
        .sort(VariableSort.DISABLED),
    ]


def _variable(name: str, query: str) -> QueryVariable:
    return (
        QueryVariable(name)
        .label(name.capitalize())
        .datasource(DATASOURCE)
        .query(query)
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
    )
