"""Which threshold would have served best. Every answer is a real cut, with the counts that it would have given."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitor.stats.arrays import Floats, Mask, as_count, ratio
from monitor.stats.limits import Limit
from monitor.stats.metrics import f_score
from monitor.stats.ranking import Cuts
from monitor.stats.weights import weight_effect

# These are in standard errors.
_SURE = 1.645 * 2**0.5  # The next window has as much noise as this one.
_AMPLE = 5.0
_BETTER_THAN_CHANCE = 3.5

_USEFUL = 0.25  # Recall less FPR, where events are too few to rule out chance.


@dataclass(frozen=True)
class Goals:
    beta: float
    max_fpr: float
    min_precision: float
    false_positive_cost: float
    false_negative_cost: float
    objectives: list[tuple[Limit, float]]
    """The limits on rates that one threshold should meet together, each with its design effect."""


def advise(cuts: Cuts, goals: Goals) -> dict[str, Any]:
    """The best cut for each goal, the strictest among equals; None where no cut reaches the goal."""
    tp, fp = cuts.tp, cuts.fp
    fn, tn = cuts.positives - tp, cuts.negatives - fp
    rates = {
        "precision": ratio(tp, tp + fp),
        "recall": tp / cuts.positives,
        "false_positive_rate": fp / cuts.negatives,
        "f1": f_score(tp, fp, fn, 1.0),
    }
    f_beta = f_score(tp, fp, fn, goals.beta)
    youden = rates["recall"] - rates["false_positive_rate"]
    cost = goals.false_positive_cost * fp + goals.false_negative_cost * fn

    def cut(row: int, **extra: float) -> dict[str, float]:
        counts = {name: as_count(float(each[row])) for name, each in {"tp": tp, "fp": fp, "fn": fn, "tn": tn}.items()}
        return {"threshold": cuts.shortest(row)} | {k: float(v[row]) for k, v in rates.items()} | counts | extra

    def best(name: str, merit: Floats, sign: int = 1, **extra: float) -> dict[str, float]:
        row = int(np.argmax(sign * merit))
        return cut(row, **{name: float(merit[row])}, **extra)

    def best_recall(allowed: Mask, **extra: float) -> dict[str, float] | None:
        return cut(int(np.argmax(np.where(allowed, tp, -1))), **extra) if allowed.any() else None

    advice: dict[str, Any] = {
        "best_f1": best("f1", rates["f1"]),
        "best_f_beta": best("f_beta", f_beta, beta=goals.beta),
        "best_youden_j": best("youden_j", youden),
        "best_recall_at_fpr": best_recall(rates["false_positive_rate"] <= goals.max_fpr, max_fpr=goals.max_fpr),
        "best_recall_at_precision": best_recall(
            rates["precision"] >= goals.min_precision, min_precision=goals.min_precision
        ),
        "cheapest": best("cost", cost, sign=-1, cost_of_flagging_nothing=goals.false_negative_cost * cuts.positives),
    }
    if goals.objectives:
        advice["meets_objectives"] = None
        margin = _least_margin(cuts, goals.objectives)
        flagged = (tp + fp) / (cuts.positives + cuts.negatives)
        sizes = ("recall", cuts.positives), ("false_positive_rate", cuts.negatives)
        noise = np.sqrt(flagged * (1 - flagged) * sum(_weight_effect(cuts, rate, flagged) / n for rate, n in sizes))
        beats_chance = youden > _BETTER_THAN_CHANCE * noise
        # A cut that flags negatives about as often as positives, as flagging everything does, mends nothing.
        if (meets := (margin >= 0) & (beats_chance | (youden >= _USEFUL))).any():
            merit = np.where(meets, np.minimum(margin, _ample(margin)), -1)
            row = int(np.argmax(np.where(merit == merit.max(), rates["f1"], -1)))
            # Precision does not move one way, so the range stops at the first cut on either side that fails.
            failing = np.concatenate(([-1], np.flatnonzero(~meets), [len(meets)]))
            after = np.searchsorted(failing, row)
            lowest, highest = sorted(map(cuts.shortest, [failing[after - 1] + 1, failing[after] - 1]))
            is_sure = bool(margin[row] > _SURE and beats_chance[row])
            advice["meets_objectives"] = cut(row, lowest=lowest, highest=highest, sure=is_sure)
    return advice


def _ample(margin: Floats) -> float:
    """The margin past which F1 decides. Limits that all pull one way would lead to flagging all or nothing."""
    widest = float(margin.max())
    if widest > max(margin[0], margin[-1]):
        return _AMPLE
    return min(max(widest / 2, math.nextafter(_SURE, math.inf) if widest > _SURE else 0), _AMPLE)


def is_refuted(cuts: Cuts, row: int, goals: Goals) -> bool:
    """Whether a cut misses some objective by more than chance explains."""
    return bool(_least_margin(cuts, goals.objectives)[row] < -_SURE)


def _least_margin(cuts: Cuts, objectives: list[tuple[Limit, float]]) -> Floats:
    """For each cut, by how many standard errors it meets the limit that it meets least well."""
    margins = []
    for limit, effect in objectives:
        hits, trials = _hits_and_trials(limit.metric, cuts.tp, cuts.fp)
        spare = (limit.value - hits / trials) * (1 if limit.is_max else -1)
        error = np.sqrt(
            limit.value * (1 - limit.value) * effect * _weight_effect(cuts, limit.metric, limit.value) / trials
        )
        # A limit of 0 or 1 cannot be missed, or else can never be met with room to spare.
        margins.append(np.full(len(hits), np.inf) if limit.allowed == 1 else spare / np.maximum(error, 1e-12))
    return np.asarray(np.min(margins, axis=0))


def _hits_and_trials(metric: str, tp: Floats, fp: Floats) -> tuple[Floats, Floats]:
    """The last cut flags everything."""
    return {
        "recall": (tp, tp[-1]),
        "false_positive_rate": (fp, fp[-1]),
        "precision": (tp, tp + fp),
        "flag_rate": (tp + fp, tp[-1] + fp[-1]),
    }[metric]


def _weight_effect(cuts: Cuts, metric: str, rate: Floats | float) -> Floats | float:
    """Where a cut has no hits or no misses, they would weigh as the nearest cut's do."""
    if cuts.squares is None:
        return 1.0
    (hits, trials), (squares, every) = (_hits_and_trials(metric, *each) for each in ((cuts.tp, cuts.fp), cuts.squares))
    means, rows = [], np.arange(len(hits))
    for mean in (ratio(squares, hits), ratio(every - squares, trials - hits)):
        known = mean > 0
        means.append(np.interp(rows, rows[known], mean[known]) if known.any() else np.max(every / trials) + 0 * rows)
    return weight_effect(means[0], means[1], rate)


def spread_along_curves(cuts: Cuts, most: int) -> Cuts:
    """At most `most` cuts, evenly spaced along the ROC and PR curves."""
    if len(cuts.tp) <= most:
        return cuts
    precision = cuts.tp / (cuts.tp + cuts.fp)
    travelled = cuts.tp / cuts.positives + cuts.fp / cuts.negatives - np.maximum.accumulate(precision[::-1])[::-1]
    rows = np.unique(np.searchsorted(travelled, np.linspace(travelled[0], travelled[-1], most)))
    return Cuts(cuts.threshold[rows], cuts.beyond[rows], cuts.tp[rows], cuts.fp[rows], cuts.positives, cuts.negatives)
