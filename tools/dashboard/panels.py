"""The kinds of panel, with what Grafana needs to draw each."""

from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import common, prometheus, table, timeseries, xychart
from grafana_foundation_sdk.builders.dashboard import FieldColor
from grafana_foundation_sdk.models.common import (
    DataSourceRef,
    LegendDisplayMode,
    LegendPlacement,
    SortOrder,
    TooltipDisplayMode,
)
from grafana_foundation_sdk.models.dashboard import DataTransformerConfig, DynamicConfigValue, FieldColorModeId
from grafana_foundation_sdk.models.prometheus import PromQueryFormat
from grafana_foundation_sdk.models.xychart import SeriesMapping, XYShowMode

Panel = timeseries.Panel | table.Panel | xychart.Panel
Kind = TypeVar("Kind", timeseries.Panel, table.Panel, xychart.Panel)

DATASOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
SHARE = "percentunit"


def lines(title: str, description: str, unit: str, queries: dict[str, str], width: int = 8) -> timeseries.Panel:
    """`queries` are keyed by their legends."""
    panel = _framed(timeseries.Panel(), title, description, width).unit(unit).axis_soft_min(0)
    panel.legend(_legend().show_legend(True)).tooltip(_tooltip(TooltipDisplayMode.MULTI))
    for letter, (legend, expression) in zip(ascii_uppercase, queries.items(), strict=False):
        panel.with_target(prometheus.Dataquery().ref_id(letter).expr(expression).legend_format(legend).range())
    return panel


def styled(panel: timeseries.Panel, legend: str, colour: str, dashed: bool = False) -> None:
    style = {"fill": "dash", "dash": [6, 6]} if dashed else {"fill": "solid"}
    panel.override_by_name(
        legend, _properties({"color": {"mode": "fixed", "fixedColor": colour}, "custom.lineStyle": style})
    )


def rows(title: str, description: str, expression: str, labels: list[str], figures: list[str], width: int) -> Panel:
    """A row for each set of `labels`, and a column for each value of the label `figure`."""
    columns = [*labels, *figures]
    return (
        _framed(table.Panel(), title, description, width)
        .unit("none")
        .with_target(_instant(expression))
        .transformations([*_figures_as_columns(), _order(columns)])
    )


def lit(panel: Panel, column: str, colour: str) -> None:
    """Colours a table's cells where this column is 1."""
    steps = [{"color": "transparent", "value": None}, {"color": colour, "value": 1}]
    options = {"custom.cellOptions": {"type": "color-background"}, "thresholds": {"mode": "absolute", "steps": steps}}
    panel.override_by_name(column, _properties(options))


def matrix(title: str, description: str, expression: str, row: str, column: str, width: int) -> Panel:
    pivot = _step("groupingToMatrix", rowField=row, columnField=column, valueField="Value", emptyValue="null")
    coloured = _properties({"custom.cellOptions": {"type": "color-background"}})
    return (
        _framed(table.Panel(), title, description, width)
        .unit("locale")
        .color_scheme(FieldColor().mode(FieldColorModeId.CONTINUOUS_BLUES))
        .override_by_field_type("number", coloured)
        .with_target(_instant(expression, PromQueryFormat.TABLE))
        .transformations([_sort(column), _sort(row), pivot])
    )


def curve(title: str, description: str, expression: str, x: str, y: str) -> Panel:
    """Joins the figures `x` and `y` point by point."""

    def matcher(kind: str, option: object) -> xychart.MatcherConfig:
        return xychart.MatcherConfig().id(kind).options(option)

    series = (
        xychart.XYSeriesConfig()
        .frame(xychart.XychartXYSeriesConfigFrame().matcher(matcher("byIndex", 0)))
        .x(xychart.XychartXYSeriesConfigX().matcher(matcher("byName", x)))
        .y(xychart.XychartXYSeriesConfigY().matcher(matcher("byName", y)))
    )
    numbered = _step("convertFieldType", conversions=[{"targetField": "point", "destinationType": "number"}])
    panel = (
        _framed(xychart.Panel(), title, description, 8)
        .unit(SHARE)
        .min(0)
        .max(1)
        .show(XYShowMode.POINTS_AND_LINES)
        .mapping(SeriesMapping.MANUAL)
        .series([series])
        .legend(_legend().show_legend(False))
        .tooltip(_tooltip(TooltipDisplayMode.SINGLE))
        .with_target(_instant(expression))
        .transformations([*_figures_as_columns(), numbered, _sort("point")])
    )
    # Without a version, Grafana takes the options for those of its older XY chart, and rewrites them.
    panel.build().plugin_version = "11.1.0"
    return panel


def _framed(panel: Kind, title: str, description: str, width: int) -> Kind:
    return panel.title(title).description(description).datasource(DATASOURCE).span(width).height(8)


def _instant(expression: str, form: PromQueryFormat = PromQueryFormat.TIME_SERIES) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id("A").expr(expression).instant().format(form)


def _figures_as_columns() -> list[DataTransformerConfig]:
    return [_step("labelsToFields", mode="columns", valueLabel="figure"), _step("merge")]


def _order(columns: list[str]) -> DataTransformerConfig:
    return _step("organize", excludeByName={"Time": True}, indexByName={name: at for at, name in enumerate(columns)})


def _sort(field: str) -> DataTransformerConfig:
    return _step("sortBy", sort=[{"field": field, "desc": False}])


def _step(kind: str, **options: object) -> DataTransformerConfig:
    return DataTransformerConfig(id_val=kind, options=options)


def _properties(values: dict[str, object]) -> list[DynamicConfigValue]:
    return [DynamicConfigValue(id_val=name, value=value) for name, value in values.items()]


def _legend() -> common.VizLegendOptions:
    return common.VizLegendOptions().display_mode(LegendDisplayMode.LIST).placement(LegendPlacement.BOTTOM)


def _tooltip(mode: TooltipDisplayMode) -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(mode).sort(SortOrder.NONE)
