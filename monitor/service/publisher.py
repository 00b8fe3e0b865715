"""Posts snapshots and their gauges for the server, and logs their new notices."""

import gc
import logging
import math
import socket
import time
from collections import defaultdict
from dataclasses import replace

from monitor.outputs.prometheus import Exposition
from monitor.outputs.pulse import Pulse
from monitor.outputs.server import Board, serve
from monitor.snapshot import Snapshot

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_COLLECTIONS = 10


class Publisher:
    """The loop renders /metrics itself: a scrape then costs nothing, and cannot starve or be starved."""

    def __init__(self, listener: socket.socket, origin: Snapshot, pulse: Pulse) -> None:
        self._exposition = Exposition(origin)
        self._noticed: set[tuple[str, str]] = set()
        self._collected = time.monotonic()
        self._board = Board(*self._rendered(origin, math.inf), pulse)
        pulse.waits()
        serve(listener, self._board)

    def post(self, snapshot: Snapshot, seconds: float = math.inf) -> None:
        self._board.snapshot, self._board.exposition = self._rendered(snapshot, seconds)

    def collect_garbage(self) -> None:
        """The command line makes automatic collection rare, and a few objects in a cycle may hold a whole batch."""
        if time.monotonic() - self._collected >= _SECONDS_BETWEEN_COLLECTIONS:
            self._collected = time.monotonic()
            gc.collect()

    def _rendered(self, snapshot: Snapshot, seconds: float) -> tuple[Snapshot, bytes]:
        text = self._exposition.render(snapshot, seconds)
        snapshot = replace(snapshot, export_notices=self._exposition.notices)
        active = (model for model in snapshot.models if not model.retired)
        notices = {(model.name, kind): words for model in active for kind, words in snapshot.notices(model).items()}
        new = defaultdict(list)
        for model, kind in (each for each in notices if each not in self._noticed):
            new[notices[model, kind]].append(model)
        for words, models in new.items():
            log.warning("Model %s%s: %s", models[0], f" and {len(models) - 1} more" if models[1:] else "", words)
        self._noticed = set(notices)
        return snapshot, text
