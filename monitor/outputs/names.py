"""The plain names of metrics, windows and trials, and numbers as people read them."""

import math
import re
from decimal import Decimal

from monitor.tracking.windows import ALL

_METRICS = {
    "false_alarms_per_day": "false alarms a day",
    "time_to_detect_seconds": "seconds to detect",
    "score_distribution": "median score",
    "f_beta": "F-beta",
    "r_precision": "R-precision",
    "brier": "Brier score",
}
_CAPITALS = re.compile(r"\b(roc|pr|auc|f1|mcc)\b")
_TRIALS = {
    "recall": "positive",
    "false_positive_rate": "negative",
    "precision": "flag",
    "flag_rate": "prediction",
    "accuracy": "labelled event",
}
_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week"}


def metric_name(metric: str) -> str:
    """As within a sentence: "false positive rate", "macro F1"."""
    return _METRICS.get(metric) or _CAPITALS.sub(lambda word: word[0].upper(), metric.replace("_", " "))


def window_name(window: str) -> str:
    """Such as "the last 5 minutes", "the last hour" or "the last 10,000 labelled"."""
    if window == ALL:
        return "all events"
    if window.isdecimal():
        return f"the last {int(window):,} labelled"
    parts = [counted(int(amount), _UNITS[unit]) for amount, unit in re.findall(r"([0-9]+) ?([smhdw])", window)]
    return "the last " + (" ".join(parts) if parts[1:] else parts[0].removeprefix("1 "))


def in_window(window: str) -> str:
    return "overall" if window == ALL else f"in {window_name(window)}"


def trials(metric: str, number: float, is_weighted: bool = False) -> str:
    """What a rate is a share of: "699 positives"."""
    return counted(number, _TRIALS[metric]) + " by weight" * is_weighted


def counted(number: float, noun: str) -> str:
    return f"{amount(number)} {noun}{'' if amount(number) == '1' else 's'}"


def amount(number: float) -> str:
    """A sum of weights need not be whole."""
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def figure(value: float, *marks: float) -> str:
    """Four digits, and more where they would turn a near miss into one of the marks, such as a limit."""
    if value >= 1000:
        return f"{value:,.0f}"
    missed = [mark for mark in marks if not math.isclose(value, mark, rel_tol=1e-12)]
    text = next(each for digits in range(4, 18) if float(each := f"{value:.{digits}g}") not in missed)
    return f"{Decimal(text):f}" if value >= 1e-7 else text


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]
