"""The one place where a monitor's parts are put together."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from monitor.alerting.changes import Drift
from monitor.alerting.early_warnings import EarlyWarnings
from monitor.alerting.judges import Judges
from monitor.alerting.revisions import Revisions
from monitor.config.settings import Settings
from monitor.engine import Engine
from monitor.events.decoder import Decoder
from monitor.join.join import Join, JoinState
from monitor.join.pending import Pending
from monitor.state.checkpoint import Checkpoints
from monitor.state.database import StateFolder, scratch_database
from monitor.tracking.cohorts import Cohorts
from monitor.tracking.examples import LatestErrors
from monitor.tracking.flag_rates import FlagRates
from monitor.tracking.incidents import Incidents
from monitor.tracking.label_runs import LabelRuns
from monitor.tracking.late_labels import LateLabels
from monitor.tracking.ledger import Ledger
from monitor.tracking.model import Accumulator
from monitor.tracking.reviews import Reviews
from monitor.tracking.runs import Runs
from monitor.tracking.track_record import TrackRecord
from monitor.tracking.windows import Windows

ACCUMULATORS: Sequence[type[Accumulator]] = (
    TrackRecord,
    Windows,
    Runs,
    Reviews,
    LateLabels,
    FlagRates,
    Cohorts,
    Incidents,
    LabelRuns,
    Judges,
    Drift,
    EarlyWarnings,
    LatestErrors,
    Revisions,
)


def engine_for(
    settings: Settings,
    now: float,
    *,
    live: bool = True,
    joins_labels: bool = False,
    has_ranges: bool = False,
    accumulators: Sequence[type[Accumulator]] = ACCUMULATORS,
) -> Engine:
    """An engine that stores nothing. One that is not live reads files."""
    ledger = Ledger(settings, accumulators, live=live, joins_labels=joins_labels, has_ranges=has_ranges, since=now)
    return _engine(ledger, Pending(scratch_database()) if joins_labels else None, None)


@contextmanager
def stored_engine(
    settings: Settings, now: float, path: Path, reset: bool = False
) -> Iterator[tuple[Engine, Checkpoints]]:
    """A live engine that goes on from the checkpoint in a state folder, which it holds meanwhile."""
    joins_labels, has_ranges = bool(settings.kafka.labels_topic), bool(settings.kafka.incidents_topic)
    with ExitStack() as stack:
        folder = stack.enter_context(closing(StateFolder(path)))
        if reset:
            folder.move_aside()
        ledger = Ledger(settings, ACCUMULATORS, live=True, joins_labels=joins_labels, has_ranges=has_ranges, since=now)
        checkpoints = Checkpoints(folder, ledger, now)
        stack.callback(checkpoints.connection.close)
        stack.enter_context(folder.reporting_damage())  # Pending joins are read only as they are needed.
        pending = Pending(checkpoints.connection, folder.file) if joins_labels else None
        if pending and checkpoints.has_unwanted_ids:
            pending.drop_ids()
        yield _engine(ledger, pending, checkpoints.join_state), checkpoints


def _engine(ledger: Ledger, pending: Pending | None, state: JoinState | None) -> Engine:
    settings, join = ledger.settings, None
    decoder = Decoder(settings, joins_labels=pending is not None)
    if pending:
        join = Join(settings, ledger.live, ledger, ledger.conditions.run, pending, state, decoder.has_batches)
        ledger.note_whether_labels_match(join.labels_match_nothing)
    return Engine(decoder, ledger, join)
