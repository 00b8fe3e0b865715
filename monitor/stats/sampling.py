"""How heavy a rate's hits and misses were at each time, since a log's sampling may change."""

import numpy as np
from msgspec import field

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Floats, run_starts
from monitor.stats.steps import Steps
from monitor.stats.weights import mean_weights

SPAN = 12 * 3600
_ENOUGH = 100
_MOST_SPANS = 60


class Sampling(Stored, rename=stored_as("spans")):
    spans: dict[int, dict[int, Floats]] = field(default_factory=dict)
    """By segment and span. Rows: events, weights, squared weights and the heaviest weight. Columns: hits and misses."""

    def add(self, events: Steps, weights: Steps, squares: Steps) -> None:
        """The three have the same rows. Where a row has several events, their mean stands for their heaviest."""
        sums = np.array([(each.hits, (each.trials - each.hits).clip(0)) for each in (events, weights, squares)], float)
        means, span = np.nan_to_num(mean_weights(*sums)), (events.time // SPAN).astype(np.int64)
        order = np.lexsort((span, events.segment))
        starts = run_starts(events.segment[order], span[order])
        pooled = np.concatenate(
            (
                np.add.reduceat(sums[..., order], starts, axis=2),
                np.maximum.reduceat(means[None, :, order], starts, axis=2),
            )
        )
        for place, row in enumerate(order[starts].tolist()):
            own, new = self.spans.setdefault(int(events.segment[row]), {}), pooled[..., place]
            was = own.get(int(span[row]), 0 * new)
            own[int(span[row])] = np.vstack((was[:3] + new[:3], np.maximum(was[3], new[3])))

    def weights(self, segment: int, span: int) -> tuple[Floats, Floats]:
        """sum(w^2) / sum(w) of hits and of misses, or NaN, and their heaviest.

        Both are over a span and the one before, or as many as it takes.
        """
        own = self.spans.get(segment, {})
        if not (earlier := sorted((each for each in own if each <= span), reverse=True)[:_MOST_SPANS]):
            return np.full(2, np.nan), np.zeros(2)
        newest_first = np.array([own[each] for each in earlier]).swapaxes(0, 1)
        sums, heaviest = np.cumsum(newest_first[:3], axis=1), np.maximum.accumulate(newest_first[3])
        rows = np.maximum((sums[0] < _ENOUGH).sum(axis=0), span - 1 in own).clip(max=len(earlier) - 1)
        return mean_weights(*sums[:, rows, [0, 1]]), heaviest[rows, [0, 1]]

    def forget_the_past(self) -> None:
        """Keeps what the newest spans need."""
        for own in (each for each in self.spans.values() if len(each) > 3):
            newest_first = sorted(own, reverse=True)
            events = np.cumsum([own[each][0] for each in newest_first[1:]], axis=0)
            for span in newest_first[min(3 + int((events < _ENOUGH).sum(axis=0).max()), _MOST_SPANS) :]:
                del own[span]
