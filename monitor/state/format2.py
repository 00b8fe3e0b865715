"""Brings the parts of a state of format 1 or 2, which are alike, to the present format.

The classes here are frozen: they describe what those releases wrote.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping

import msgspec
import numpy as np

from monitor import codec
from monitor.alerting.changes import Watches
from monitor.alerting.judges import StoredPanel
from monitor.alerting.panel import Alarm, Panel
from monitor.join.join import JoinState
from monitor.state.compatibility import CountingSettings
from monitor.state.parts import HEAD, Head, Key
from monitor.stats.area_judge import AreaBreach, AreaJudge
from monitor.stats.arrays import Amounts, Codes, Floats, Mask
from monitor.stats.columns import Sparse
from monitor.stats.coverage import Delays
from monitor.stats.events import OTHER_SEGMENT, SCORE, Events
from monitor.stats.history import History, Stretches
from monitor.stats.limits import Evidence
from monitor.stats.sequential import Breach, RateJudge
from monitor.stats.single_tally import SingleTally, combined
from monitor.stats.time_window import PANES, Pane, first_tick
from monitor.status import JoinCounts
from monitor.tracking.model import ModelState, Part
from monitor.tracking.segments import SegmentValues
from monitor.tracking.vocabulary import Classes
from monitor.tracking.windows import Outline, Reach


class _Layout(msgspec.Struct):
    run: int = 0
    spans: dict[int, int] = {}
    fields: dict[str, int] = {}


class _Join(msgspec.Struct):
    counts: JoinCounts
    newest: float
    layout: _Layout
    quiet: float = 0.0


class _Head(msgspec.Struct):
    meaning: CountingSettings
    since: float
    events: int
    rejected: dict[str, int]
    cursor: bytes
    join: _Join | None
    parts: int


class _History(msgspec.Struct):
    """Stretches of `width` labelled events each, with the times at which they ended."""

    counts: Amounts
    time: Floats
    width: int
    events: int


class _Model(msgspec.Struct):
    classes: Classes
    segments: dict[str, dict[str, list[str]]]
    thresholded: bool
    ranked: bool
    first_event: float | None
    last_event: float | None
    last_label: float | None
    future: int
    history: _History
    delays: Delays
    drift: Watches
    repeats: int = 0


class _Breach(msgspec.Struct):
    since: float
    window: str
    evidence: tuple[float, float]
    effect: float


class _AreaJudge(msgspec.Struct):
    breach: _Breach | None = None
    cleared: float = 0.0


class _RateJudge(msgspec.Struct):
    breach: _Breach | None = None


class _Judges(msgspec.Struct):
    rates: dict[str, _RateJudge]
    areas: dict[str, _AreaJudge]


class _Chunk(msgspec.Struct):
    actual: Codes
    predicted: Codes
    time: Floats
    new: Mask
    scores: dict[int, Floats]


def upgraded_parts(parts: Mapping[Key, bytes]) -> dict[Key, bytes]:
    head = codec.decode(parts[HEAD], _Head)
    if head.parts != len(parts) - 1:
        raise ValueError("parts are missing")
    layout, by_model = head.join.layout if head.join else _Layout(), defaultdict(list)
    for key in (each for each in parts if each != HEAD):
        by_model[key.model].append(key)
    spans = {*layout.spans, *(int(key.window[:-1]) for key in parts if key.kind == "pane")}
    upgraded = {
        Key.of(name, part): codec.encode(value)
        for name, keys in by_model.items()
        for part, value in _model_parts(
            {key.part: parts[key] for key in keys}, layout, spans, head.meaning.models[name][0]
        )
    }
    join = JoinState(head.join.counts, head.join.newest, head.join.quiet) if head.join else None
    new = Head(
        head.meaning, head.since, head.events, head.rejected, head.cursor, join, layout.run, False, len(upgraded)
    )
    return upgraded | {HEAD: codec.encode(new)}


def _model_parts(
    parts: dict[Part, bytes], layout: _Layout, spans: set[int], positive: str
) -> Iterator[tuple[Part, object]]:
    old = codec.decode(parts.pop(Part("model")), _Model)
    last = old.last_event or 0.0
    names = {"": [""]} | {field: each["names"] for field, each in old.segments.items()}
    codes = {field: {name: code for code, name in enumerate(own)} for field, own in names.items()}
    tallies: dict[Part, dict[int, SingleTally]] = {Part("total", field): {} for field in names}
    panels: dict[Part, StoredPanel] = {}
    newest: dict[tuple[str, ...], float] = defaultdict(float)
    for part, data in sorted(parts.items()):
        code = codes[part.field][part.segment]
        if part.kind == "judges":
            judges = codec.decode(data, _Judges)
            for name, judge in (judges.rates | judges.areas).items():
                metric, _, class_ = name.split(" ", 2)
                new = StoredPanel(metric, metric == "false_positive_rate", class_ or positive, {}, Panel())
                _add_judge(panels.setdefault(Part("judges", part.field, window=name), new), code, part.segment, judge)
        elif part.kind == "chunk":
            events = _events(codec.decode(data, _Chunk), newest[part[:4]], last)
            newest[part[:4]] = events.record_time[-1]
            yield part._replace(segment=str(code)), events
        else:
            tallies.setdefault(part._replace(segment=""), {})[code] = codec.decode(data, SingleTally)

    yield from panels.items()
    edges = [time for time in old.history.time.tolist() if not math.isnan(time)]
    for part, own in tallies.items():
        if part.kind == "total":
            yield part, combined(own)
        else:
            seconds = int(part.window[:-1])
            pane = Pane(part.number * seconds, (part.number + 1) * seconds, combined(own))
            edges.append(min(pane.end / PANES, last))
            yield Part("pane", part.field, "", str(seconds), pane.start), pane
    # Panes that had left a window are gone, so none may begin anew there.
    reaches = {each: Reach(first_tick(each, last), -math.inf, layout.spans.get(each, 0)) for each in spans}
    yield from ((Part("outline", field), Outline(layout.fields.get(field, 0), reaches)) for field in names)
    yield Part("history"), _history(old.history)
    yield Part("drift"), old.drift
    yield Part("model"), _state(old, min(edges, default=math.inf), max(edges, default=-math.inf))


def _history(old: _History) -> History:
    """A stretch is taken to have begun where the one before it ended."""
    firsts, dated = np.arange(1.0, old.events + 1, old.width), np.flatnonzero(~np.isnan(old.time))
    lasts, dated = np.minimum(firsts + old.width - 1, old.events), dated[np.argsort(old.time[dated], kind="stable")]
    ends, empty = old.time[dated], History().by_time
    by_time = Stretches(empty.width, np.append(ends[:1], ends[:-1]), ends, old.counts[:, dated])
    return History(empty.plus(by_time), Stretches(old.width, firsts, lasts, old.counts[:, : len(firsts)])).settled()


def _add_judge(stored: StoredPanel, code: int, segment: str, old: _RateJudge | _AreaJudge) -> None:
    """A breach in force goes on. Other judges of rates kept no evidence of their own."""
    panel = stored.panel
    if isinstance(old, _AreaJudge):
        panel.areas[code] = AreaJudge(cleared=old.cleared)
    if not (breach := old.breach):
        return
    since, seen, stored.segments[code] = breach.since, Evidence(*breach.evidence), segment
    if isinstance(old, _AreaJudge):
        seen = Evidence(seen.errors / breach.effect, seen.trials / breach.effect)
        panel.areas[code].breach = AreaBreach(since, breach.window, seen, seen.rate)
        panel.alarms[code] = Alarm(since, breach.window, seen, 1.0, None, seen.rate)
    else:
        panel.rates[code] = RateJudge(time=since, onset=since, excursion=seen, breach=Breach(since, since, seen))
        panel.alarms[code] = Alarm(since, breach.window, seen, breach.effect, since, seen.rate)


def _state(old: _Model, earliest: float, latest: float) -> ModelState:
    last, segments = old.last_event or 0.0, {}
    for field, each in old.segments.items():
        names = each["names"]
        pooled_until = last if OTHER_SEGMENT in names else -math.inf
        segments[field] = SegmentValues(names, [last] * len(names), [-math.inf] * len(names), pooled_until)
    return ModelState(
        classes=old.classes,
        segments=segments,
        thresholded=old.thresholded,
        ranked=old.ranked,
        first_event=old.first_event,
        last_event=old.last_event,
        last_label=old.last_label,
        earliest=earliest,
        latest=latest,
        future=old.future,
        delays=old.delays,
        repeats=old.repeats,
    )


def _events(chunk: _Chunk, earliest: float, latest: float) -> Events:
    """Record times were not kept. These keep the events in their order."""
    scores, by_class = dict(chunk.scores), None
    score = scores.pop(SCORE, None)
    if scores:
        matrix, keys = np.column_stack(list(scores.values())), np.array(list(scores), dtype=np.int32)
        rows, columns = np.nonzero(~np.isnan(matrix))
        by_class = Sparse(np.bincount(rows, minlength=len(matrix)), keys[columns], matrix[rows, columns])
    return Events.of(
        actual=chunk.actual,
        predicted=chunk.predicted,
        time=chunk.time,
        record_time=np.maximum.accumulate(np.fmin(np.fmax(chunk.time, earliest), latest)),
        arriving=chunk.new,
        score=score,
        scores=by_class,
    )
