"""The tallies and examples of the records that a worker has read since its last transaction."""

from collections import Counter

from msgspec import structs

from monitor.config.settings import MAX_MODELS, MAX_SEGMENT_VALUES, Settings
from monitor.tracking.examples import LatestErrors
from monitor.wiring import engine_for
from monitor.workers import summary
from monitor.workers.outbox import Outbox
from monitor.workers.summary import Summary


class Period:
    def __init__(self, settings: Settings, now: float) -> None:
        # The monitor sees every worker's share, so it applies the user's caps. A worker has the highest that there are.
        settings = structs.replace(settings, max_models=MAX_MODELS, max_segment_values=MAX_SEGMENT_VALUES)
        self.engine = engine_for(settings, now, accumulators=[Outbox, LatestErrors])
        self._events_before, self._rejected_before = 0, Counter[str]()

    @property
    def events(self) -> int:
        """Those that have been folded."""
        return self.engine.ledger.events - self._events_before

    @property
    def rejected(self) -> Counter[str]:
        return self.engine.ledger.rejections.counts - self._rejected_before

    def close(self, worker: str, behind_since: float | None) -> list[bytes]:
        """The messages for all that has been folded. What follows belongs to the next period."""
        ledger = self.engine.ledger
        models = [
            (tallied, model.accumulator(LatestErrors).take())
            for model in ledger.models.values()
            if (tallied := model.accumulator(Outbox).take())
        ]
        messages = summary.encode(
            Summary(worker, behind_since, dict(self.rejected), ledger.rejections.examples), models
        )
        self._events_before, self._rejected_before = ledger.events, ledger.rejections.counts.copy()
        return messages
