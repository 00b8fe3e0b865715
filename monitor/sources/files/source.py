"""A file or pipe as the source of a running monitor."""

import queue
import threading
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from monitor.errors import MonitorError
from monitor.events.records import Records, Rows
from monitor.sources.files.input_file import InputFile
from monitor.sources.files.roles import Roles
from monitor.sources.files.stream import is_pipe
from monitor.status import SourceStatus
from monitor.text import excerpt

_CHUNKS_AHEAD = 4


class FileSource:
    """Reads ahead on a thread of its own, since a pipe may be silent for any length of time."""

    def __init__(self, path: str, wanted: Collection[str], *, roles: Roles | None = None) -> None:
        self._open = partial(InputFile, path, wanted, roles=roles)
        self._file = None if is_pipe(path) else self._open()
        self._queue: queue.Queue[Records | Rows | Exception] = queue.Queue(_CHUNKS_AHEAD)
        self._closed = threading.Event()
        threading.Thread(target=self._read, name="file-reader", daemon=True).start()

    def poll(self, timeout: float) -> Sequence[Records | Rows]:
        try:
            item = self._queue.get(timeout=max(timeout, 0))
        except queue.Empty:
            return []
        if isinstance(item, Exception):
            raise item
        return [item]

    def status(self) -> SourceStatus:
        return SourceStatus()

    def close(self) -> None:
        self._closed.set()

    def _read(self) -> None:
        try:
            self._file = file = self._file or self._open()
            with file:
                if file.columns is not None and not file.found:
                    raise MonitorError(
                        f"{file.name} has none of the columns named in `fields`: it has {excerpt(file.columns, 300)}"
                    )
                for chunk in file:
                    self._hand_over(chunk)
                    if self._closed.is_set():
                        return
        except Exception as error:
            self._hand_over(error)

    def _hand_over(self, item: Records | Rows | Exception) -> None:
        while not self._closed.is_set():
            with suppress(queue.Full):
                self._queue.put(item, timeout=0.1)
                return
