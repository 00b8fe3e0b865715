"""What the user should know or set about a model's incidents."""

from collections.abc import Iterator

from monitor.incidents.findings import LEFT_OUT, Unjudged
from monitor.incidents.live import MOST_ENTITIES
from monitor.incidents.outcomes import MOSTLY, Kind
from monitor.text import first_few, moment
from monitor.tracking.incident_view import IncidentView

Notices = Iterator[tuple[str, str]]

_DAY = 86400
_FEW_EVENTS = 20
_MANY_UNLABELLED, _MANY_SIMULTANEOUS = 0.2, 0.4
_MENDS = {
    "out_of_order": "Unless they were sent twice, key the records by entity.",
    "too_many_entities": f"The limit is {MOST_ENTITIES:,}: shorten `retire_after`, or name a coarser entity.",
}


def notices_of(view: IncidentView) -> dict[str, str]:
    if not view.diagnosis.predictions:
        return {}
    ranges = view.findings.ranges
    return dict([*_of_truth(view), *_of_events(view), *_of_flags(view), *(_of_ranges(view, ranges) if ranges else ())])


def _of_truth(view: IncidentView) -> Notices:
    seen = view.findings.seen
    if view.spoiler == "no_incident_truth":
        lead = "Only incidents have labels, so none ever ends" if seen.labelled else "No event has a label"
        give = "set `kafka.incidents_topic`" if view.diagnosis.is_live else "give them with --incidents"
        yield "no_incident_truth", f"{lead}, and there are no figures by incident. If you have their times, {give}."
    elif not view.spoiler and (bare := seen.events - seen.labelled) > _MANY_UNLABELLED * seen.events:
        words = "An alarm among them counts as false, unless an incident is under way or the labels are away for long."
        yield "unlabelled_events", f"{bare:,} of {seen.events:,} events have no label. {words}"


def _of_events(view: IncidentView) -> Notices:
    """Live, those on events that are left out or unnamed end a day after the last."""
    found, seen, fields = view.findings, view.findings.seen, view.settings.fields
    if found.left_out and view.latest().totals[Kind.REFUSED, 0]:
        causes = "; ".join(f"{LEFT_OUT[reason]} ({count:,})" for reason, count in found.left_out.items())
        mends = (_MENDS[reason] for reason in found.left_out if reason in _MENDS)
        yield "unfollowed_events", " ".join([f"Events are left out of incidents that {causes}.", *mends])
    if fields.entity and seen.unnamed and not (view.diagnosis.is_live and seen.last_unnamed < seen.newest - _DAY):
        yield "unnamed_entities", f"Events that name no entity ({seen.unnamed:,}) are followed as one series."
    are_many = found.simultaneous >= max(_MANY_SIMULTANEOUS * seen.events, _FEW_EVENTS)
    if fields.timestamp and found.has_times and seen.unnamed and are_many:
        words = "If they are several series, name the field that tells them apart in `fields.entity` (--entity)."
        yield "simultaneous_events", f"Many events share their times, and are followed as one series. {words}"
    if not found.has_times:
        words = "so they are followed in row order, with their numbers for times, and `incidents.gap` is not used."
        yield "incidents_by_row", f"The events have no times, {words} Name their field with --timestamp."


def _of_flags(view: IncidentView) -> Notices:
    if view.spoiler == "no_predictions" and view.diagnosis.settings.threshold is None:
        yield "no_flags", "The events have no prediction, so there are no figures by incident: set `threshold`."
    by_chance = "incidents are caught by chance"
    if stuck := view.findings.stuck.entities:
        which = f" of {first_few(sorted(map(repr, stuck)))}" * any(stuck)
        words = f"Unless that is one incident, {by_chance}, and false alarms are hidden."
        yield "always_flagging", f"The alarm{which} has gone on for over a day. {words}"
    elif view.obstacle == "always_flagging":
        words = f"so alarms run together, and {by_chance}. Go by `incident_f1`."
        yield "always_flagging", f"Most events outside incidents are flagged, {words}"
    if view.advice and (view.advice[0]["false_positive_rate"] or 0) >= MOSTLY:
        words = "No threshold catches an incident without flagging most other events: check `score_direction`."
        yield "no_useful_threshold", words


def _of_ranges(view: IncidentView, ranges: Unjudged) -> Notices:
    has_entities, judged = view.settings.fields.entity, view.findings.incidents
    if ranges.strays:
        names = first_few(
            sorted({" of ".join(map(repr, filter(None, (each.entity, each.model)))) for each in ranges.strays})
        )
        mend = "Check the spelling." if has_entities else "Set `fields.entity` (--entity)."
        mend += " Until one matches, there are no figures by incident." * (view.spoiler == "unmatched_ranges")
        lead = f"Ranges ({len(ranges.strays):,}) are left out that name an entity or a model with no events"
        yield "unmatched_ranges", f"{lead}: {names}. {mend}"
    elif has_entities and len(judged) and not any(judged.entity.names):
        words = "so each is for the whole model, and any flag catches it. To name one, give a range an `entity`."
        yield "whole_model_ranges", f"No range names an entity, {words}"
    if ranges.unwatched:
        words = "lie outside the time that was watched: check `timezone` and `date_order` if that is a surprise."
        yield "unwatched_ranges", f"Ranges ({ranges.unwatched:,}) are left out that {words}"
    if ranges.too_old:
        words = "came after the alarms of their time had been counted for good, and have changed nothing."
        yield "late_ranges", f"Ranges or corrections ({ranges.too_old:,}) {words}"
    if starts := view.overdue:
        words = "No alarm during them is false, and any flag catches them: give each its `end`."
        yield "open_range", f"Ranges ({len(starts):,}) have no end, the oldest from {moment(min(starts))}. {words}"
