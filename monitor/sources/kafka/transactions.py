"""Notices a transaction that stays open. The records behind it cannot be read, and are no lag either."""

import time

from monitor.sources.kafka.client import place
from monitor.sources.kafka.inquirer import Inquirer
from monitor.status import Partition

_HUNG_SECONDS = 300.0
"""A stream processor may keep one open from checkpoint to checkpoint."""
_LOOKS = 10


class OpenTransactions:
    def __init__(self, inquirer: Inquirer) -> None:
        self._inquirer = inquirer
        self._looked_at = time.monotonic()
        self._open_since: dict[tuple[Partition, int], float] = {}

    def look(self, ends: dict[Partition, int]) -> None:
        """`ends` are where the committed records end."""
        since = {at: began for at, began in self._open_since.items() if ends.get(at[0]) == at[1]}
        if (now := time.monotonic()) - self._looked_at >= _HUNG_SECONDS / _LOOKS:
            written = self._inquirer.ask(lambda admin: admin.written(ends))
            since = {at: since.get(at, now) for at in ends.items() if written[at[0]] > at[1]}
            self._looked_at = now
        self._open_since = since

    def problem(self, topic: str) -> str | None:
        for (partition, offset), since in self._open_since.items():
            if partition[0] == topic and time.monotonic() - since > _HUNG_SECONDS:
                return f"{place(*partition, offset)}: a transaction has long been open, and holds back what follows"
        return None
