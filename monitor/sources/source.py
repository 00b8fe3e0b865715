"""What the engine asks of a source."""

from collections.abc import Sequence
from typing import Protocol

from monitor.events.records import Records, Rows
from monitor.status import SourceStatus


class Source(Protocol):
    def poll(self, timeout: float) -> Sequence[Records | Rows]:
        """The next records, as soon as there are any; nothing after about `timeout` seconds."""

    def status(self) -> SourceStatus:
        """The state of things after every record returned so far. Makes no request."""

    def close(self) -> None: ...
