"""A whole file or frame to one snapshot, for `monitor report` and `evaluate`."""

import sqlite3
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack

import msgspec

from monitor.config.settings import WEIGHTED_INCIDENTS, Field, Fields, Settings, listed
from monitor.engine import Engine
from monitor.errors import MonitorError
from monitor.events.batch import SKIPPED
from monitor.events.declared import shown
from monitor.events.paths import readings
from monitor.events.ranges import BadSheet
from monitor.events.records import Records, Rows
from monitor.snapshot import ModelView, Snapshot
from monitor.sources.files import InputFile, Roles
from monitor.sources.frames import Frame
from monitor.stats.events import SCORE
from monitor.text import excerpt
from monitor.wiring import engine_for

Named = list[tuple[str, Field]]
"""Fields, each with the setting that names it."""
Input = str | Frame
"""Text is a file's path."""
ChunksOf = Callable[[InputFile], Iterable[Records | Rows]]


def snapshot_of(
    settings: Settings,
    events: Input,
    labels: Input | None,
    ranges: Input | None,
    *,
    times: bool,
    rethreshold: bool,
    warn: Callable[[str], None],
    chunks_of: ChunksOf = iter,
) -> Snapshot:
    """With `rethreshold`, the threshold replaces the events' own predictions. `warn` is told of doubtful paths."""
    for own in filter(None, settings.models.values()) if rethreshold else ():
        own.threshold = None
    fields = msgspec.structs.replace(
        settings.fields, timestamp=(settings.fields.timestamp or "timestamp") if times else None
    )
    unused = {"actual"} if labels else set() if settings.examples.keeps_ids else {"id"}
    named = named_fields(settings, unused if times else unused | {"timestamp"})
    if labels:
        named.append(("fields.id", fields.id))
    if ranges and fields.weight:
        raise MonitorError(f"{WEIGHTED_INCIDENTS.capitalize()}.")
    if ranges:
        settings = msgspec.structs.replace(
            settings, incidents=msgspec.structs.replace(settings.incidents, enabled=True)
        )
    now = time.time()
    try:
        engine = engine_for(
            msgspec.structs.replace(settings, fields=fields),
            now,
            live=False,
            joins_labels=bool(labels),
            has_ranges=bool(ranges),
        )
        engine.ledger.conditions.replaces_predictions = rethreshold
        of_sheet = _read_ranges(engine, ranges, warn) if ranges else []
        # With every label known first, pairs complete in the order of their predictions.
        label_faults = _read_labels(engine, labels, chunks_of) if labels else {}
        columns = _read(engine, events, engine.decoder.keys, engine.take, named, chunks_of)
    except sqlite3.OperationalError as error:
        raise MonitorError(
            f"The labels cannot be kept in a temporary file: {error}. Make room, or set TMPDIR."
        ) from None

    rejections = engine.ledger.rejections
    examples = rejections.examples
    if not engine.ledger.events or rejections.ambiguity:
        cause = rejections.ambiguity or next((examples[each] for each in examples if each != SKIPPED), None)
        cause = cause or examples.get(SKIPPED)
        if rejections.ambiguity and "unreadable_time" in examples:
            cause = f"{cause}. To do without time windows, add --no-times."
        raise _unusable(events, cause and " ".join([cause.rstrip(".") + ".", *engine.decoder.advice]), "events")
    if ranges and engine.ledger.end(now) is None:
        mend = "name their field with --timestamp" if times else "leave --no-times out"
        is_future = any(each.state.future for each in engine.ledger.models.values())
        lack = "are dated in the future: check `timezone`" if is_future else f"have no times: {mend}"
        raise MonitorError(f"Incidents are ranges of time, and the events {lack}.")
    if not fields.entity and engine.ranges:
        shared = {each.casefold() for each in of_sheet} - {*engine.ranges.keys, *engine.decoder.keys}
        for name in (each for each in columns if each and each.casefold() in shared):
            warn(f"The events and the incidents both have {name!r}. If it tells series apart, add --entity.")
    examples |= label_faults
    for setting, field in named:
        if engine.decoder.paths_found.isdisjoint(listed(field)):
            warn(f"No event has a value in {shown(field)!r}, which `{setting}` names.")
    for advice in engine.decoder.advice:
        warn(advice)
    engine.review(now)
    snapshot = engine.snapshot(now)
    if engine.join:
        engine.join.pending.close()  # Its temporary file may be large, and the program may go on for long.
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
    has_two_classes = own.is_zero_or_one or len(own.settings.classes or own.occurring) <= 2
    if own.misnamed_predictions or own.positive is None or not has_two_classes or not own.counts.flagged.any():
        raise MonitorError(f"{lead}: it needs two classes, and --positive to name one. Or leave the flag out.")


def _read_labels(engine: Engine, labels: Input, chunks_of: ChunksOf) -> dict[str, str]:
    """Returns an example of each reason for which a label was rejected."""
    own, fields = engine.ledger.settings.labels.fields, engine.ledger.settings.fields
    named = [
        ("labels.fields.id", own.id) if own.id else ("fields.id", fields.id),
        ("labels.fields.actual", own.actual) if own.actual else ("fields.actual", fields.actual),
    ]
    _read(engine, labels, engine.decoder.label_keys, engine.take_labels, named, chunks_of)
    examples = engine.ledger.rejections.take_examples()
    if engine.join and not engine.join.counts().early_labels:
        raise _unusable(labels, next(iter(examples.values()), None), "labels")
    return examples


def _read_ranges(engine: Engine, given: Input, warn: Callable[[str], None]) -> list[str]:
    """Returns the sheet's columns."""
    reader, chunks = engine.ranges, list[Records | Rows]()
    assert reader
    needed: Named = [("--incidents", "start"), ("--incidents", "end")]
    roles = Roles.of_a_sheet(reader.entity_fields)
    columns = _read(engine, given, reader.keys, lambda chunk, _: chunks.append(chunk), needed, iter, roles)
    try:
        for each in reader.sheet(chunks, warn, is_whole=True):
            engine.ledger.add_range(each)
    except BadSheet as fault:
        raise _unusable(given, str(fault), "incidents") from None
    return columns


def _unusable(given: Input, cause: str | None, wanted: str) -> MonitorError:
    name = given if isinstance(given, str) else given.name
    return MonitorError(f"{name} cannot be used. {cause}" if cause else f"{name} holds no {wanted}.")


def named_fields(settings: Settings, unused: set[str]) -> Named:
    """The fields that the user asked for by name, and so expects to exist."""
    given, defaults = msgspec.structs.asdict(settings.fields), msgspec.structs.asdict(Fields())
    named: Named = [("segments", each) for each in settings.segments]
    for name, where in given.items():
        if where != defaults[name] and name not in unused:
            named += ((f"fields.{name}", each) for each in (where.values() if isinstance(where, dict) else [where]))
    return named


def check_columns(name: str, columns: list[str], found: list[str], named: Named) -> None:
    has = f"Its columns are {excerpt(columns, 300)}."
    for setting, field in named:
        if not any(key in found for path in listed(field) for key, _ in readings(path)):
            verb = "needs" if setting.startswith("--") else "names"
            raise MonitorError(f"{name} has no column {shown(field)!r}, which `{setting}` {verb}. {has}")
    if not found:
        raise MonitorError(
            f"{name} has none of the expected columns: name them with --actual, --predicted, --score or --id. {has}"
        )


def _read(
    engine: Engine,
    given: Input,
    wanted: list[str],
    take: Callable[[Records | Rows, float], None],
    named: Named,
    chunks_of: ChunksOf,
    roles: Roles | None = None,
) -> list[str]:
    """Returns a table's columns."""
    now = engine.ledger.since
    with ExitStack() as stack:
        if isinstance(given, str):
            file = stack.enter_context(InputFile(given, wanted, roles=roles or Roles.of(engine.ledger.settings)))
            if file.columns is not None:
                check_columns(file.name, file.columns, file.found, named)
            chunks, columns = chunks_of(file), file.columns or []
        else:
            check_columns(given.name, given.columns, given.found(wanted), named)
            chunks, columns = given.read(wanted), given.columns
        for chunk in chunks:
            take(chunk, now)
            if engine.is_full:
                engine.fold(now)
                if engine.join:
                    engine.join.pending.commit()
    engine.fold(now)
    return columns
