"""`monitor report`: the monitor's figures for a file."""

import logging

import click
import msgspec

from monitor.commands.progress import with_progress
from monitor.config.settings import Settings
from monitor.errors import MonitorError
from monitor.evaluation import snapshot_of
from monitor.outputs.cautions import REJECTED, cautions_about, uncounted_models
from monitor.outputs.report import Reports
from monitor.outputs.sentences import describe
from monitor.outputs.text import text_report
from monitor.outputs.warnings import notices_in, warnings_about
from monitor.snapshot import Snapshot
from monitor.tracking.doubts import MISREADINGS

log = logging.getLogger(__name__)


def show_report(
    settings: Settings,
    path: str,
    labels_path: str | None,
    incidents_path: str | None,
    form: str,
    verbose: bool,
    check: bool,
    times: bool,
    rethreshold: bool,
) -> int:
    """Returns the exit status."""
    snapshot = snapshot_of(
        settings,
        path,
        labels_path or None,
        incidents_path or None,
        times=times,
        rethreshold=rethreshold,
        warn=log.warning,
        chunks_of=with_progress,
    )
    if form == "json":
        click.echo(msgspec.json.format(b"".join(Reports().encoded(snapshot))))
    elif form == "html":
        from monitor.outputs.page import html_report

        click.echo(html_report(snapshot, path, labels_path).encode())
    else:
        click.echo(text_report(snapshot, verbose))
    for words in [*warnings_about(snapshot), *(notices_in(snapshot) if form != "text" else ())]:
        log.warning(words)
    return _check(snapshot) if check else 0


def _check(snapshot: Snapshot) -> int:
    verdicts = [(model.name, verdict) for model in snapshot.models for verdict in model.standing.verdicts]
    if not verdicts:
        raise MonitorError("--check needs an objective: set --min-recall, --max-fpr or `objectives`.")
    if all(verdict.state in ("waiting", "unevaluable") for _, verdict in verdicts):
        raise MonitorError(f"No objective can be evaluated. {describe(verdicts[0][1])}")
    # A version's verdict and its echo read alike.
    for name, words in dict.fromkeys((name, describe(each)) for name, each in verdicts if each.state != "holds"):
        log.warning("Model %s: %s", name, words)
    if any(verdict.state == "breached" for _, verdict in verdicts):
        return 1
    for model in snapshot.models:
        for caution in (each for each in cautions_about(snapshot, model) if each.kind == REJECTED):
            whose = f"the objectives of model {model.name}" if snapshot.models[1:] else "the objectives"
            raise MonitorError(f"The file cannot tell whether {whose} hold: {caution.words}.")
    for name, caution in uncounted_models(snapshot).items():
        raise MonitorError(f"The file cannot tell whether the objectives of model {name} hold: {caution.words}.")
    if any(verdict.obstacle in MISREADINGS for _, verdict in verdicts):
        raise MonitorError("An objective cannot be evaluated, since its model is either misread or broken.")
    if blocked := [each for _, each in verdicts if each.obstacle and each.objective.is_by_incident]:
        raise MonitorError(f"The check cannot pass. {describe(blocked[0])}")
    return 0
