"""How heavy a rate's hits and misses were at each time, since a log's sampling may change."""

import numpy as np
from msgspec import field

from monitor.codec import Stored, stored_as
from monitor.stats.arrays import Floats, ratio
from monitor.stats.steps import Steps

SPAN = 12 * 3600
_ENOUGH = 100
_MOST_SPANS = 60


class Sampling(Stored, rename=stored_as("spans")):
    spans: dict[int, dict[int, Floats]] = field(default_factory=dict)
    """By segment and span: rows of the events, their weights and their squares; columns of hits and of misses."""

    def add(self, events: Steps, weights: Steps, squares: Steps) -> None:
        pooled = [each.on_grid(SPAN) for each in (events, weights, squares)]
        sums = np.array([(each.hits, (each.trials - each.hits).clip(0)) for each in pooled], dtype=np.float64)
        for row, (segment, time) in enumerate(zip(pooled[0].segment.tolist(), pooled[0].time.tolist(), strict=True)):
            own, span = self.spans.setdefault(segment, {}), int(time // SPAN)
            own[span] = own.get(span, 0.0) + sums[:, :, row]

    def means(self, segment: int, span: int) -> Floats:
        """sum(w^2) / sum(w) of hits and of misses, or NaN: over a span and the one before, or as many as it takes."""
        own = self.spans.get(segment, {})
        if not (earlier := sorted((each for each in own if each <= span), reverse=True)[:_MOST_SPANS]):
            return np.full(2, np.nan)
        events, weights, squares = np.cumsum([own[each] for each in earlier], axis=0).swapaxes(0, 1)
        rows = np.maximum((events < _ENOUGH).sum(axis=0), span - 1 in own).clip(max=len(earlier) - 1)
        return ratio(squares[rows, [0, 1]], (weights * (events > 0) * (squares > 0))[rows, [0, 1]])

    def forget_the_past(self) -> None:
        """Keeps what the newest spans need."""
        for own in (each for each in self.spans.values() if len(each) > 3):
            newest_first = sorted(own, reverse=True)
            events = np.cumsum([own[each][0] for each in newest_first[1:]], axis=0)
            for span in newest_first[min(3 + int((events < _ENOUGH).sum(axis=0).max()), _MOST_SPANS) :]:
                del own[span]
