"""The first topic and the brokers' addresses name the default state folder. No change of them may strand counts."""

import logging
from collections.abc import Sequence
from concurrent.futures import wait
from contextlib import closing, suppress
from pathlib import Path
from threading import Event

from monitor.config.settings import KafkaSettings
from monitor.errors import MonitorError
from monitor.sources.kafka.background import RETRY_SECONDS, Notices, in_background
from monitor.sources.kafka.choice import client_for
from monitor.sources.kafka.failures import Failure, Refusal
from monitor.sources.kafka.inquirer import Inquirer
from monitor.sources.kafka.progress import Progress
from monitor.state.database import StateFolder
from monitor.state.neighbours import Neighbour, neighbours_of

log = logging.getLogger(__name__)


def adopt_earlier_counts(kafka: KafkaSettings, topics: Sequence[str], folder: Path, stop: Event) -> None:
    """Before a new default folder is made. Renames to it the one that counted these very topics at other addresses."""
    name, _, addresses = folder.name.rpartition("-")
    sharing = [each for each in neighbours_of(folder) if set(each.topics) & set(topics)]
    for each in sharing:
        if each.path.name.endswith(f"-{addresses}"):
            raise _stranded(each, topics)
    stored = {each.path: _ids_in(each) for each in sharing}
    present = _present_ids(kafka, topics, stop) if any(stored.values()) else set()
    same = [each for each in sharing if stored[each.path] & present]
    namesakes = [each.path for each in same if each.path.name.rpartition("-")[0] == name]
    if same and not namesakes:
        raise _stranded(same[0], topics)
    if namesakes:
        _adopt(namesakes[0], folder)
    elif unknown := [path for path, ids in stored.items() if not ids]:
        log.warning(
            "%s has counts of a topic with this name, but no topic id to show that it is the same. Counting starts "
            "afresh. To go on from those counts, pass that folder as --state-dir.",
            unknown[0],
        )


def _ids_in(neighbour: Neighbour) -> set[str]:
    with suppress(MonitorError):
        ids = Progress.from_cursor(neighbour.cursor or b"{}").ids
        return {ids[topic] for topic in neighbour.topics if ids.get(topic)}
    return set()


def _present_ids(kafka: KafkaSettings, topics: Sequence[str], stop: Event) -> set[str]:
    """Waits for Kafka, since a fresh start could not be taken back. Empty once `stop` is set."""
    notices = Notices()
    with closing(Inquirer(client_for(kafka))) as inquirer:
        while not stop.is_set():
            answer = in_background(lambda: inquirer.ask(lambda admin: admin.describe(topics)))
            while not wait([answer], 0.1).done:
                if stop.is_set():
                    return set()
            try:
                return {topic.id for topic in answer.result().values()}
            except Refusal:
                raise
            except Failure as failure:
                notices.state(f"cannot yet tell whether earlier counts are of this cluster: {failure}")
                stop.wait(RETRY_SECONDS)
    return set()


def _adopt(earlier: Path, folder: Path) -> None:
    try:
        lock = StateFolder(earlier)
    except MonitorError as error:
        raise MonitorError(f"{error} It has the counts of these topics; --reset counts afresh beside it.") from None
    with closing(lock):
        try:
            earlier.rename(folder)
        except OSError as error:
            raise MonitorError(f"{earlier} cannot be renamed: {error.strerror}. Pass it as --state-dir.") from None
    log.info("%s counted these topics at other broker addresses, and is now %s.", earlier, folder)


def _stranded(neighbour: Neighbour, topics: Sequence[str]) -> MonitorError:
    shared = next(topic for topic in neighbour.topics if topic in topics)
    return MonitorError(
        f"The counts of {shared} are in {neighbour.path}, but the first topic names the state folder, and is now "
        f"{topics[0]}. To keep them, pass --state-dir {neighbour.path}. To count afresh, start once with --reset, "
        "which leaves them as they are."
    )
