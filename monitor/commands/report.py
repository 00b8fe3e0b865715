"""`monitor report`: the monitor's figures for a file."""

import logging
import sqlite3
import time
from collections.abc import Callable

import click
import msgspec

from monitor.commands.progress import with_progress
from monitor.config.settings import Field, Fields, Settings, listed
from monitor.engine import Engine
from monitor.errors import MonitorError
from monitor.events.batch import SKIPPED, UNREADABLE
from monitor.events.declared import shown
from monitor.events.paths import readings
from monitor.events.records import Records, Rows
from monitor.outputs.report import Reports
from monitor.outputs.sentences import describe
from monitor.outputs.text import text_report
from monitor.snapshot import ModelView, Snapshot
from monitor.sources.files import InputFile, fields_where_na_is_text
from monitor.stats.events import SCORE
from monitor.text import excerpt
from monitor.wiring import engine_for

log = logging.getLogger(__name__)

Named = list[tuple[str, Field]]
"""Fields, each with the setting that names it."""


def show_report(
    settings: Settings, path: str, labels_path: str | None, form: str, check: bool, times: bool, rethreshold: bool
) -> int:
    """Returns the exit status. With `rethreshold`, the threshold replaces the file's own predictions."""
    try:
        snapshot = _snapshot_of_file(settings, path, labels_path, times, rethreshold)
    except sqlite3.OperationalError as error:
        raise MonitorError(
            f"The labels cannot be kept in a temporary file: {error}. Make room, or set TMPDIR."
        ) from None
    if form == "json":
        click.echo(msgspec.json.format(b"".join(Reports().encoded(snapshot))))
    elif form == "html":
        from monitor.outputs.page import html_report

        click.echo(html_report(snapshot, path, labels_path).encode())
    else:
        click.echo(text_report(snapshot))
    _warn(snapshot, with_notices=form != "text")
    return _check(snapshot) if check else 0


def _snapshot_of_file(
    settings: Settings, path: str, labels_path: str | None, times: bool, rethreshold: bool
) -> Snapshot:
    for own in filter(None, settings.models.values()) if rethreshold else ():
        own.threshold = None
    fields = msgspec.structs.replace(
        settings.fields, timestamp=(settings.fields.timestamp or "timestamp") if times else None
    )
    named = _named_fields(settings, unused={"actual" if labels_path else "id", *([] if times else ["timestamp"])})
    if labels_path:
        named.append(("fields.id", fields.id))
    now = time.time()
    engine = engine_for(
        msgspec.structs.replace(settings, fields=fields), now, live=False, joins_labels=bool(labels_path)
    )
    engine.ledger.conditions.replaces_predictions = rethreshold
    # With every label known first, pairs complete in the order of their predictions.
    label_faults = _read_labels(engine, labels_path) if labels_path else {}
    _read(engine, path, engine.decoder.keys, engine.take, named)

    rejections = engine.ledger.rejections
    examples = rejections.examples
    if not engine.ledger.events or rejections.ambiguity:
        cause = rejections.ambiguity or next((examples[each] for each in examples if each != SKIPPED), None)
        cause = cause or examples.get(SKIPPED)
        if rejections.ambiguity and "unreadable_time" in examples:
            cause = f"{cause}. To do without time windows, add --no-times."
        raise _unusable(path, cause and " ".join([cause.rstrip(".") + ".", *engine.decoder.advice]), "events")
    examples |= label_faults
    for setting, field in named:
        if engine.decoder.paths_found.isdisjoint(listed(field)):
            log.warning("No event has a value in %r, which `%s` names.", shown(field), setting)
    for advice in engine.decoder.advice:
        log.warning("%s", advice)
    engine.review(now)
    snapshot = engine.snapshot(now)
    if counts := snapshot.join:
        counts.orphans, counts.early_labels = counts.early_labels, 0
    for model in snapshot.models:
        if model.diagnosis.is_ambiguous(model.diagnosis.counts):
            raise MonitorError(model.doubts.notices["ambiguous_labels"])
        if model.diagnosis.has_replaced_predictions:
            _check_threshold(model)
    return snapshot


def _check_threshold(model: ModelView) -> None:
    own, lead = model.diagnosis, f"--threshold cannot replace the predictions of the model {model.name!r}"
    if SCORE not in own.score_keys:
        raise MonitorError(f"{lead}: its events have no score. Name the field with --score, or leave the flag out.")
    has_two_classes = own.is_zero_or_one or len(own.occurring) <= 2
    if own.misnamed_predictions or own.positive is None or not has_two_classes or not own.counts.flagged.any():
        raise MonitorError(f"{lead}: it needs two classes, and --positive to name one. Or leave the flag out.")


def _read_labels(engine: Engine, path: str) -> dict[str, str]:
    """Returns an example of each reason for which a label was rejected."""
    own, fields = engine.ledger.settings.labels.fields, engine.ledger.settings.fields
    named = [
        ("labels.fields.id", own.id) if own.id else ("fields.id", fields.id),
        ("labels.fields.actual", own.actual) if own.actual else ("fields.actual", fields.actual),
    ]
    _read(engine, path, engine.decoder.label_keys, engine.take_labels, named)
    examples = engine.ledger.rejections.take_examples()
    if engine.join and not engine.join.counts().early_labels:
        raise _unusable(path, next(iter(examples.values()), None), "labels")
    return examples


def _unusable(path: str, cause: str | None, wanted: str) -> MonitorError:
    return MonitorError(f"{path} cannot be used. {cause}" if cause else f"{path} holds no {wanted}.")


def _named_fields(settings: Settings, unused: set[str]) -> Named:
    """The fields that the user asked for by name, and so expects to exist."""
    given, defaults = msgspec.structs.asdict(settings.fields), msgspec.structs.asdict(Fields())
    named: Named = [("segments", each) for each in settings.segments]
    for name, where in given.items():
        if where != defaults[name] and name not in unused:
            named += ((f"fields.{name}", each) for each in (where.values() if isinstance(where, dict) else [where]))
    return named


def _read(
    engine: Engine, path: str, wanted: list[str], take: Callable[[Records | Rows, float], None], named: Named
) -> None:
    now = engine.ledger.since
    with InputFile(path, wanted, na_is_text=fields_where_na_is_text(engine.ledger.settings)) as file:
        if file.columns is not None:
            has = f"Its columns are {excerpt(file.columns, 300)}."
            for setting, field in named:
                if not any(key in file.found for path in listed(field) for key, _ in readings(path)):
                    raise MonitorError(f"{file.name} has no column {shown(field)!r}, which `{setting}` names. {has}")
            if not file.found:
                raise MonitorError(
                    f"{file.name} has none of the expected columns: "
                    f"name them with --actual, --predicted, --score or --id. {has}"
                )
        for chunk in with_progress(file):
            take(chunk, now)
            if engine.is_full:
                engine.fold(now)
                if engine.join:
                    engine.join.pending.commit()
    engine.fold(now)


def _warn(snapshot: Snapshot, with_notices: bool) -> None:
    for reason, example in snapshot.examples.items():
        count = f"{snapshot.left_out[reason]:,}"
        if reason in UNREADABLE:
            log.warning("Counted %s without a readable %s. The first: %s", count, UNREADABLE[reason], example)
        elif reason != SKIPPED:
            log.warning("Rejected %s as %s. The first: %s", count, reason, example)
    if not snapshot.join and not any(model.diagnosis.counts.labelled for model in snapshot.models):
        log.warning("No event has a label: name its field with --actual, or give a file of labels with --labels.")
    for model in snapshot.models:
        if model.future:
            log.warning(
                "Model %s: %d events are dated in the future, and count in no time window.", model.name, model.future
            )
        for notice in snapshot.notices(model).values() if with_notices else []:
            log.warning("Model %s: %s", model.name, notice)


def _check(snapshot: Snapshot) -> int:
    verdicts = [(model.name, verdict) for model in snapshot.models for verdict in model.standing.verdicts]
    if not verdicts:
        raise MonitorError("--check needs an objective: set --min-recall, --max-fpr or `objectives`.")
    if all(verdict.state in ("waiting", "unevaluable") for _, verdict in verdicts):
        raise MonitorError(f"No objective can be evaluated. {describe(verdicts[0][1])}")
    for name, verdict in verdicts:
        if verdict.state != "holds":
            log.warning("Model %s: %s", name, describe(verdict))
    return int(any(verdict.state == "breached" for _, verdict in verdicts))
