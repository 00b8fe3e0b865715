"""The short text report: what fits on one screen."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from monitor.alerting.objectives import STATES
from monitor.alerting.record import PastBreach
from monitor.outputs.estimates import describe_warning
from monitor.outputs.names import amount, figure, metric_name, trials, window_name
from monitor.outputs.sentences import describe, describe_change, headline, span, subject_of, where
from monitor.outputs.text_tables import section, table
from monitor.snapshot import ModelView, Snapshot
from monitor.stats import bounds
from monitor.stats.confusion import HITS_AND_MISSES, RATE_OUTCOMES
from monitor.text import moment
from monitor.tracking.segments import WHOLE
from monitor.tracking.window_metrics import WindowMetrics, source_of
from monitor.tracking.windows import ALL

MOST_LINES = 6
_MOST_FIGURES = 9
_FEW = 3
_OF_A_CLASS = ("recall", "false_positive_rate", "precision", "roc_auc", "pr_auc")
_OF_THE_MODEL = ("balanced_accuracy", "macro_f1", "macro_roc_auc")


class Figure(NamedTuple):
    name: str
    value: float
    bounds: tuple[float, float] | None = None
    over: str = ""
    """What it is a share of."""
    higher_is_better: bool = True

    @property
    def merit(self) -> tuple[float, float]:
        """At best, and as measured. Ranked by this, a few unlucky events top no list."""
        lower, upper = self.bounds or (self.value, self.value)
        return (upper, self.value) if self.higher_is_better else (-lower, -self.value)

    @property
    def cells(self) -> list[str]:
        between = " to ".join(map(figure, self.bounds)) if self.bounds else ""
        return [self.name, figure(self.value, 1), between, self.over]


def brief_sections(snapshot: Snapshot, models: Sequence[ModelView]) -> Iterator[str]:
    """`models` are worst first. Only the first one's incidents, classes and segments are looked into."""
    if not models:
        return
    worst, overall = models[0], models[0].overall
    leads = {model: f"{model.name}: " * (len(models) > 1) for model in models}
    of_worst = f" of model {worst.name}" * (len(models) > 1)
    yield from section("Objectives", _at_most(MOST_LINES, _objectives(leads)))
    yield from section("Notices", _at_most(MOST_LINES, _notices(snapshot, leads)))
    if worst.incidents and not worst.incidents.withheld(ALL):
        yield from section(f"By incident{of_worst}", [headline(worst.incidents.figures(WHOLE.field, 0, ALL))])
    confidence = f"with bounds at {100 * snapshot.settings.confidence:.10g}% confidence"
    yield from section(f"Figures, {confidence}", _table(_figures_of_each(models)))
    yield from section(f"Estimates{of_worst}, which are not measurements", _table(_estimates(worst)))
    yield from section(f"Worst classes{of_worst}", _table(_worst_classes(overall)))
    yield from section(f"Worst segments{of_worst}", _table(_worst_segments(worst, overall)))
    yield from section("Breaches, latest first", _at_most(_FEW, _breaches(leads)))
    yield from section("Changes as they were detected, latest first", _at_most(_FEW, _changes(leads)))


def _at_most(most: int, lines: list[str]) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"And {len(lines) - most:,} more."]


def _table(rows: list[list[str]]) -> list[str]:
    return table(rows, is_text=True)


def _objectives(leads: dict[ModelView, str]) -> list[str]:
    """Worst first. Those of segments are left out while they hold."""
    ranked = [
        (STATES.index(each.state), lead + describe(each, with_sensitivity=False))
        for model, lead in leads.items()
        for each in model.standing.verdicts
        if each.segment == WHOLE or each.state not in ("holds", "waiting")
    ]
    ranked += (
        (STATES.index("breached"), lead + describe_warning(each))
        for model, lead in leads.items()
        for each in model.standing.early_warnings
    )
    return list(dict.fromkeys(words for _, words in sorted(ranked, key=lambda pair: pair[0])))  # An echo reads alike.


def _notices(snapshot: Snapshot, leads: dict[ModelView, str]) -> list[str]:
    shared: dict[str, list[ModelView]] = {}
    for model in leads:
        for words in snapshot.notices(model).values():
            shared.setdefault(words, []).append(model)
    return [
        (f"{first.name} and {len(others):,} more: " if others else leads[first]) + words
        for words, (first, *others) in shared.items()
    ]


def _figures_of_each(models: Sequence[ModelView]) -> list[list[str]]:
    """The more models there are, the fewer figures each has."""
    shown = models[:MOST_LINES]
    return [
        [*[model.name] * (len(models) > 1), *each.cells]
        for model in shown
        for each in islice(_figures(model.overall), _MOST_FIGURES // len(shown))
    ]


def _figures(overall: WindowMetrics) -> Iterator[Figure]:
    positive = overall.diagnosis.positive
    if positive is not None:
        metrics = [*_OF_A_CLASS, *["flag_rate"] * (not overall.counts.labelled)]
        yield from filter(None, (_of_class(overall, metric, positive) for metric in metrics))
    if positive is None or len(overall.codes) > 2:
        yield from filter(None, [_accuracy(overall)])
        values = {metric_name(metric): overall.model_figure(metric) for metric in _OF_THE_MODEL}
        yield from (Figure(name, value) for name, value in values.items() if value is not None)


def _estimates(model: ModelView) -> list[list[str]]:
    """For the first window that has any. Where labels stop, the figures above say nothing of the latest events."""
    window, intervals = next(iter(model.estimates.findings.intervals.items()), (ALL, {}))
    return [
        Figure(metric_name(metric), value, (lower, upper), window_name(window)).cells
        for metric, (value, lower, upper) in intervals.items()
    ]


def _of_class(result: WindowMetrics, metric: str, code: int) -> Figure | None:
    """None if it is undefined or withheld."""
    value, lower, upper = result.figures([code], [metric, f"{metric}_lower", f"{metric}_upper"])[code].values()
    if value is None:
        return None
    over, is_reviewed = "", metric == "precision" and result.diagnosis.is_reviewed(code)
    if metric in RATE_OUTCOMES:
        counts = source_of(metric, result, code).counts
        number = sum(float(getattr(counts, name)[code]) for name in RATE_OUTCOMES[metric])
        over = trials(metric, number, bool(result.settings.fields.weight)) + " with a review" * is_reviewed
    between = None if lower is None or upper is None else (lower, upper)
    return Figure(metric_name(metric), value, between, over, metric != "false_positive_rate")


def _accuracy(result: WindowMetrics) -> Figure | None:
    if (value := result.model_figure("accuracy")) is None:
        return None
    right, wrong, effect = result.counts.tp.sum(), result.counts.fn.sum(), result.effect("accuracy", 0)
    lower, upper = (
        float(side(right / effect, wrong / effect, result.settings.confidence)) for side in (bounds.lower, bounds.upper)
    )
    over = trials("accuracy", right + wrong, bool(result.settings.fields.weight))
    return Figure("accuracy", value, (lower, upper), over)


def _worst(candidates: dict[int, Figure | None]) -> list[tuple[int, Figure]]:
    known = ((key, each) for key, each in candidates.items() if each)
    return sorted(known, key=lambda pair: pair[1].merit)[:_FEW]


def _worst_classes(overall: WindowMetrics) -> list[list[str]]:
    if overall.diagnosis.positive is not None and len(overall.codes) <= 2:
        return []
    rows = []
    for code, recall in _worst({code: _of_class(overall, "recall", code) for code in overall.codes}):
        name = overall.diagnosis.classes[code]
        if errors := [(count, other) for actual, other, count in overall.cells if actual == name != other]:
            count, other = max(errors)
            rows.append([name, *recall.cells, f"{amount(count)} taken for {other}"])
    return rows


def _worst_segments(model: ModelView, overall: WindowMetrics) -> list[list[str]]:
    """Those that do worse than the whole, on the rate of the most pressing objective."""
    diagnosis, code, metric = model.diagnosis, model.diagnosis.positive, "recall"
    on_rates = (each for each in model.standing.verdicts if each.objective.metric in HITS_AND_MISSES and each.evidence)
    if verdict := min(on_rates, key=lambda each: STATES.index(each.state), default=None):
        code, metric = diagnosis.code_of(verdict.objective.class_), verdict.objective.metric

    def rate(result: WindowMetrics) -> Figure | None:
        return _accuracy(result) if code is None else _of_class(result, metric, code)

    if (whole := rate(overall)) is None:
        return []
    name = whole.name if code is None or code == diagnosis.positive else subject_of(metric, diagnosis.classes[code])
    results = [each for each in model.results() if each.segment != WHOLE and each.window == ALL]
    rates = enumerate(map(rate, results))
    return [
        [" = ".join(results[place].segment), *own._replace(name=name).cells]
        for place, own in _worst({place: own for place, own in rates if own and own.merit[1] < whole.merit[1]})
    ]


def _breaches(leads: dict[ModelView, str]) -> list[str]:
    def in_words(breach: PastBreach, is_live: bool) -> str:
        subject = subject_of(breach.metric, breach.class_) + where(breach.segment, breach.version)
        lasts = "still lasting" if is_live else "to the end of the file"
        length = lasts if breach.ended is None else f"for {span(breach.ended - breach.started)}"
        return f"{subject}, {length}; {figure(breach.worst, 1)} at worst"

    every = [(each, model) for model in leads for each in model.standing.record]
    return [
        f"{moment(each.started)}  {leads[model]}{in_words(each, model.diagnosis.is_live)}"
        for each, model in sorted(every, key=lambda pair: -pair[0].started)
    ]


def _changes(leads: dict[ModelView, str]) -> list[str]:
    """Not those that recur at their time of day or week."""
    every = [
        ((0.0, each.event), f"event {each.event:,}", lead, each)
        if math.isnan(each.time)
        else ((each.time, each.event), moment(each.time), lead, each)
        for model, lead in leads.items()
        for each in model.changes
        if not each.expected
    ]
    every.sort(key=lambda row: row[0], reverse=True)
    return [f"{when}  {lead}{describe_change(change)}" for _, when, lead, change in every]
