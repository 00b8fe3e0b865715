"""Score distributions that defeat fixed bins. Each maps a latent margin to a score, keeping its order."""

import numpy as np
from scipy.special import expit, ndtr

from monitor.stats.events import Events
from tests.driver import START, Driver


def _fallback(margin, random, value=0.3712398123):
    return np.where(random.random(len(margin)) < 0.3, value, expit(margin - 1))


def _late_fallback(margin, random):
    half = len(margin) // 2
    return np.concatenate((expit(margin[:half] - 1), _fallback(margin[half:], random)))


SHAPES = {
    "plain probabilities": lambda margin, random: expit(margin - 1),
    "saturated at 0 and 1": lambda margin, random: expit(15 * (margin - 1)),
    "near 1e-9": lambda margin, random: 1e-9 * expit(margin),
    "signed margins": lambda margin, random: 4 * margin - 2,
    "1000 +/- 0.01": lambda margin, random: 1000 + 0.01 * (2 * ndtr(margin / 2) - 1),
    "heavy tails": lambda margin, random: np.sinh(margin**3 / 2),
    "two decimals": lambda margin, random: expit(margin - 1).round(2),
    "one value holds 30%": _fallback,
    "that value starts midway": _late_fallback,
}


def draw(shape, events, prevalence, seed):
    """Labels, and the scores of a model whose ROC AUC is about 0.9."""
    random = np.random.default_rng(seed)
    labels = random.random(events) < prevalence
    return labels, SHAPES[shape](random.normal(size=events) + 1.8 * labels, random)


def as_events(actual, scores=None, time=START, predicted=None):
    """As the ledger takes them. Unless given, the predictions are right."""
    actual, time = actual.astype(np.int32), np.broadcast_to(time, len(actual))
    predicted, arriving = actual if predicted is None else predicted.astype(np.int32), np.ones(len(actual), bool)
    return Events.of(actual=actual, predicted=predicted, time=time, record_time=time, arriving=arriving, score=scores)


def figures_by_window(labels, scores):
    """The positive class's figures in `1h` and `all`, after the events have come in batches over that hour."""
    driver = Driver(windows=["1h"], classes=["0", "1"], drift={"enabled": False})
    model = driver.ledger.add_model("default")
    stream = as_events(labels, scores, np.linspace(START - 3500, START, len(labels)))
    for start in range(0, len(stream), 7000):
        driver.ledger.fold(model, stream[start : start + 7000], START)
    return [driver.figures(window) for window in ("1h", "all")]
