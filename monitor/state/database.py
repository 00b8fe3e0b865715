"""The state folder and its SQLite file: locking, versions, damage and setting aside."""

import fcntl
import hashlib
import logging
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.state.schema import FORMAT, SCHEMA, TABLES, upgrade

log = logging.getLogger(__name__)

FILE_NAME = "state.sqlite"
_APPLICATION_ID = int.from_bytes(b"clmo")
_FAULTS_OF_THE_DISK = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_READONLY,
)


def folder_for(settings: Settings) -> Path:
    if settings.state_dir:
        return Path(settings.state_dir).expanduser()
    kafka = settings.kafka
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    cluster = hashlib.sha256(kafka.servers.encode()).hexdigest()[:8]
    return home / "classifier-monitor" / f"{(kafka.summary_topic or kafka.topics[0])[:200]}-{cluster}"


def scratch_database() -> sqlite3.Connection:
    """A database that lasts as long as the process, and spills to a temporary file."""
    connection = sqlite3.connect("")
    connection.executescript(SCHEMA)
    return connection


class StateFolder:
    """Holds the folder's lock until it is closed, or the process ends."""

    def __init__(self, path: Path) -> None:
        self.path, self.file = path, path / FILE_NAME
        try:
            path.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._lock = (path / "lock").open("a")
        except OSError as error:
            raise MonitorError(f"The state folder {path} cannot be used: {error.strerror}. Set --state-dir.") from None
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._lock.close()
            raise MonitorError(f"Another monitor is using {path}. Give each its own --state-dir.") from None

    def close(self) -> None:
        self._lock.close()

    def unreadable(self, cause: object) -> MonitorError:
        """A full or forbidden disk is not damage, and --reset would be the wrong advice."""
        if getattr(cause, "sqlite_errorcode", 0) & 0xFF in _FAULTS_OF_THE_DISK:
            return MonitorError(f"{self.file} cannot be used ({cause}). Check the folder's free space and permissions.")
        return MonitorError(
            f"{self.file} is damaged ({cause}), and was left as it is. "
            "Restore a backup, or start with --reset to move it aside and count afresh."
        )

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self.unreadable(error) from None

    def open_to_read(self) -> sqlite3.Connection:
        """Writes nothing to the state, so that whatever is refused stays untouched."""
        connection = sqlite3.connect(f"{self.file.resolve().as_uri()}?mode=ro", uri=True)
        try:
            owner, version = (
                connection.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
            )
            if owner != _APPLICATION_ID or version < 1:
                raise self.unreadable("it is not a monitor's state")
            if version > FORMAT:
                raise MonitorError(
                    f"{self.file} has format {version}, which is newer than this release's {FORMAT}, and was left as "
                    "it is. Run a newer release, or start with --reset to move it aside."
                )
        except BaseException:
            connection.close()
            raise
        return connection

    def open_to_write(self, emptied: bool, parts: Iterable[tuple[object, ...]]) -> sqlite3.Connection:
        """`parts` replace those of a file in an earlier format."""
        try:
            if not self.file.exists():
                self._create()
            connection = sqlite3.connect(self.file, check_same_thread=False)
            connection.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA journal_size_limit=268435456;"
            )
            upgrade(connection, self.file, parts)
            if emptied:
                connection.executescript(f"BEGIN; {''.join(f'DELETE FROM {table};' for table in TABLES)} COMMIT;")
        except (sqlite3.OperationalError, OSError) as error:
            raise MonitorError(f"{self.file} cannot be written: {error}") from None
        except sqlite3.Error as error:
            raise self.unreadable(error) from None
        return connection

    def _create(self) -> None:
        """The file appears whole or not at all, so that an empty one always means damage."""
        draft = self.file.with_suffix(".new")
        for leftover in [*self.path.glob(f"{draft.name}*"), *self.path.glob(f"{FILE_NAME}-*")]:
            leftover.unlink()
        with closing(sqlite3.connect(draft)) as connection:
            connection.executescript(f"PRAGMA application_id={_APPLICATION_ID}; PRAGMA user_version={FORMAT};{SCHEMA}")
        draft.rename(self.file)

    def _aside(self) -> Path:
        stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        folder = self.path / f"aside-{stamp}-{len(list(self.path.glob('aside-*'))) + 1}"
        folder.mkdir()
        return folder

    def move_aside(self) -> None:
        if self.file.exists():
            try:
                folder = self._aside()
                for file in sorted(self.path.glob(f"{FILE_NAME}*")):
                    file.rename(folder / file.name)
            except OSError as error:
                raise MonitorError(f"{self.file} cannot be moved aside: {error.strerror}") from None
            log.warning("The stored state was moved to %s. Counting starts afresh.", folder)

    def copy_aside(self, connection: sqlite3.Connection) -> Path:
        try:
            with closing(sqlite3.connect(copy := self._aside() / FILE_NAME)) as target:
                connection.backup(target)
        except (sqlite3.Error, OSError) as error:
            raise MonitorError(f"{self.file} cannot be copied aside: {error}") from None
        return copy
