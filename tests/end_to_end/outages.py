"""Simulated scores of three hosts, for the recipe on postmortems. The sheets on its page say when they rise."""

import csv
import random
from datetime import datetime, timedelta

HOSTS = ("web-1", "web-2", "db-1")
STEP = timedelta(minutes=15)


def scores(first_day, days, sheet, peaks, spikes):
    """Each incident reaches its peak at its third event, and each spike is one event."""
    chance, start = random.Random(first_day), datetime.fromisoformat(first_day)
    times = [start + step * STEP for step in range(timedelta(days) // STEP)]
    found = {(time, host): round(chance.betavariate(2, 18), 3) for time in times for host in HOSTS}
    found |= dict(zip(chance.sample(sorted(found), len(spikes)), spikes, strict=True))
    for row, peak in zip(csv.DictReader(sheet.splitlines()), peaks, strict=True):
        inside = [time for time in times if time >= datetime.fromisoformat(row["start"])]
        found[inside[2], row["host"] or HOSTS[0]] = peak
    return [{"time": str(time), "host": host, "score": score} for (time, host), score in found.items()]


def as_csv(events):
    return "time,host,score\n" + "".join(",".join(map(str, each.values())) + "\n" for each in events)
