"""Incidents and alarms by their definitions, one event at a time, and seeded streams to try them on."""

import math
import random
import statistics
from collections import defaultdict
from dataclasses import dataclass, field

DAY = 86400
FIELDS = {"entity": "host", "timestamp": "time"}


@dataclass
class Run:
    events: list = field(default_factory=list)
    has_ended: bool = False
    start: float = math.nan
    end: float = math.nan
    entity: str | None = None

    @property
    def detected(self):
        return min((each["time"] for each in self.events if each["predicted"]), default=None)


def by_entity(events):
    series = defaultdict(list)
    for each in sorted(events, key=lambda each: each["time"]):
        series[each["host"]].append(each)
    return series


def labelled_incidents(series):
    found = []
    for each in series:
        is_open = found and not found[-1].has_ended
        if each["actual"] == 1 and not is_open:
            found.append(Run([each], start=each["time"], end=each["time"], entity=each["host"]))
        elif each["actual"] == 0 and is_open:
            found[-1].has_ended = True
        elif is_open:
            found[-1].events.append(each)
            found[-1].end = each["time"]
    return found


def alarms_in(series, gap):
    found, quiet_since = [], None
    for each in series:
        if not each["predicted"] and quiet_since is None:
            quiet_since = each["time"]
        if found and quiet_since is not None and (not gap or each["time"] - quiet_since > gap):
            found[-1].has_ended = True
        if each["predicted"]:
            if not found or found[-1].has_ended:
                found.append(Run(start=each["time"], entity=each["host"]))
            found[-1].events.append(each)
            found[-1].end, quiet_since = each["time"], None
    return found


def ranged_incidents(events, ranges):
    series, newest = by_entity(events), max(each["time"] for each in events)
    found = []
    for each in {each["id"]: each for each in ranges}.values():
        host, start, end = each.get("host"), each.get("start"), each.get("end", math.inf)
        own = events if host is None else series.get(host, [])
        if start is not None and own and start <= newest and end >= min(one["time"] for one in own):
            inside = sorted((one for one in own if start <= one["time"] <= end), key=lambda one: one["time"])
            found.append(Run(inside, end <= newest, start, end, host))
    return found


def expected(events, gap=0, ranges=None, is_file=False, settled=math.inf, since=-math.inf, region=None):
    """The figures, and the list of incidents. With `region`, for that segment; entities do not change theirs."""
    series = by_entity(events).values()
    alarms = [alarm for own in series for alarm in alarms_in(own, gap)]
    incidents = [each for own in series for each in labelled_incidents(own)]
    if ranges is not None:
        incidents = ranged_incidents(events, ranges)
    false_alarms = [
        alarm
        for alarm in alarms
        if (is_file or alarm.has_ended if ranges is None else since < alarm.start <= settled)
        and not any(
            each.entity in (None, alarm.entity) and each.start <= alarm.end and alarm.start <= each.end
            for each in incidents
        )
    ]
    inside = {id(event) for each in incidents for event in each.events}
    outside = [each for each in events if id(each) not in inside and region in (None, each["region"])]
    if region:
        regions = {each["host"]: each["region"] for each in events}
        false_alarms = [each for each in false_alarms if regions[each.entity] == region]
        for each in incidents:
            each.events = [event for event in each.events if event["region"] == region]
        incidents = [each for each in incidents if (regions[each.entity] == region if each.entity else each.events)]
    counted = [each for each in incidents if is_file or each.has_ended or each.detected is not None]
    counted = [each for each in counted if (each.end if each.detected is None else each.detected) > since]
    delays = [each.detected - each.start for each in counted if each.detected is not None]
    rate = statistics.fmean(each["predicted"] for each in outside) if outside else 0
    times = [each["time"] for each in events]
    days = (min(max(times), settled) - min(times)) / DAY
    recall = len(delays) / len(counted) if counted else None
    precision = len(delays) / (len(delays) + len(false_alarms)) * (1 - rate) if delays or false_alarms else None
    figures = {
        "incidents": len(counted),
        "incidents_caught": len(delays),
        "incident_recall": recall,
        "incident_recall_by_chance": (
            statistics.fmean(1 - (1 - rate) ** len(each.events) for each in counted) if counted else None
        ),
        "incident_precision": precision,
        "incident_f1": recall and statistics.harmonic_mean([recall, precision]),
        "false_alarms": len(false_alarms),
        "false_alarms_per_day": len(false_alarms) / days if days > 0 else None,
        "time_to_detect_seconds": statistics.median(delays) if delays else None,
    }
    return figures, sorted(((each.start, each.entity, each.detected) for each in incidents), key=repr)


def stream(seed, start, size=400, unlabelled=0.1):
    """In time order, with no two events at one moment."""
    rng, time, events = random.Random(seed), start, []
    hosts, switch, noise = rng.choice([1, 3, 12]), rng.choice([0.05, 0.3]), rng.choice([0.02, 0.2])
    inside, flagged = defaultdict(bool), defaultdict(bool)
    for _ in range(size):
        time += rng.choice([1, 1, 2, 5, 40])
        host = rng.randrange(hosts)
        inside[host] ^= rng.random() < switch * (2 if inside[host] else 1)
        flagged[host] = rng.random() < (0.5 if flagged[host] else 0.25 if inside[host] else noise)
        events.append(
            {
                "time": time,
                "host": f"host-{host}",
                "region": "eu" if host % 3 else "us",
                "actual": None if rng.random() < unlabelled else int(inside[host]),
                "predicted": int(flagged[host]),
                "score": round(0.5 * flagged[host] + 0.49 * rng.random(), 2),
            }
        )
    return events


def ranges_for(seed, events):
    """Some overlap, some are for the whole model, some lie outside the events, and some replace or withdraw others."""
    rng, hosts = random.Random(seed), sorted({each["host"] for each in events})
    first, last, ranges = events[0]["time"], events[-1]["time"], []
    for _ in range(rng.choice([3, 25])):
        start = rng.randint(int(first) - 200, int(last) + 200)
        own = {"id": f"PM-{rng.randrange(20)}", "start": start, "end": start + rng.choice([0, 10, 60, 200])}
        if rng.random() < 0.85:
            own["host"] = rng.choice(hosts)
        if start > last - 400 and rng.random() < 0.5:
            del own["end"]
        is_withdrawn = rng.random() < 0.3 and any(each["id"] == own["id"] for each in ranges)
        ranges.append({"id": own["id"]} if is_withdrawn else own)
    return ranges


def jostled(seed, events, by=6):
    rng = random.Random(seed)
    return [events[row] for row in sorted(range(len(events)), key=lambda row: row + rng.uniform(0, by))]
