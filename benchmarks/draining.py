"""Times a real `monitor run` as it drains a topic."""

import re
import time
from dataclasses import dataclass
from pathlib import Path

from tests.services.monitor import result_in

MB = 1e6


@dataclass
class Drained:
    rate: float
    """Events a second, from when the monitor began to serve until it read the last one."""
    scrapes: list[float]
    memory: dict[int, float]
    """Resident bytes, by the events counted at the time."""
    peak_memory: float
    report: dict

    @property
    def result(self):
        return result_in(self.report)


def sample(exposition, name):
    return float(re.search(rf"^{name} (\S+)", exposition, re.MULTILINE)[1])


def peak_memory(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def drain(service, events, scrape_every=1.0):
    scrapes, memory, counted, deadline = [], {}, 0, time.monotonic() + 1800
    while counted < events:
        assert time.monotonic() < deadline, service.log
        time.sleep(scrape_every)
        began = time.perf_counter()
        text = service.get("/metrics")[1]
        scrapes.append(time.perf_counter() - began)
        counted = int(sample(text, "classifier_monitor_events_total"))
        memory[counted] = sample(text, "process_resident_memory_bytes")
    started, ended = (sample(text, f"classifier_monitor_{name}_timestamp_seconds") for name in ("start", "last_event"))
    return Drained(events / (ended - started), scrapes, memory, peak_memory(service.process.pid), service.report())


def drain_pairs(service, pairs):
    """Records a second over both topics, until a scrape shows every pair matched; the peak memory; and the report."""
    deadline = time.monotonic() + 1800
    while sample(text := service.get("/metrics")[1], "classifier_monitor_join_matched_total") < pairs:
        assert time.monotonic() < deadline, service.log
        time.sleep(0.1)
    seconds = time.time() - sample(text, "classifier_monitor_start_timestamp_seconds")
    return 2 * pairs / seconds, peak_memory(service.process.pid), service.report()


def table(header, rows):
    print("", *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), sep="\n", flush=True)
