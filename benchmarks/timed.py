"""The `monitor` command with stopwatches on some of its steps, whose seconds it prints as it exits.

Timing a step in place is steadier than comparing two runs.
"""

import json
import time
from collections import Counter

from monitor.alerting.changes import Drift
from monitor.cli import main
from monitor.engine import Engine
from monitor.service import saver
from monitor.state.checkpoint import Checkpoints
from monitor.workers.merger import Merger

seconds = Counter()


def watch(step, owner, name, clock):
    method = getattr(owner, name)

    def timed(*arguments):
        began = clock()
        try:
            return method(*arguments)
        finally:
            seconds[step] += clock() - began

    setattr(owner, name, timed)


def watch_gaps(step, owner, name):
    """Keeps the longest time between the ends of two calls, from the second call on."""
    method, ends = getattr(owner, name), []

    def timed(*arguments):
        result = method(*arguments)
        ends.append(time.monotonic())
        if len(ends) > 2:
            seconds[step] = max(seconds[step], ends[-1] - ends[-2])
        return result

    setattr(owner, name, timed)


if __name__ == "__main__":
    watch("checkpoint", Checkpoints, "capture", time.thread_time)
    watch("checkpoint", saver, "_timed", time.thread_time)
    watch("drift", Drift, "add", time.perf_counter)
    watch("decode", Engine, "take", time.thread_time)
    watch("tally", Engine, "fold", time.thread_time)
    watch("merge", Merger, "take", time.thread_time)
    watch("merge", Merger, "fold", time.thread_time)
    watch_gaps("between reviews", Engine, "review")
    try:
        main()
    finally:
        print(json.dumps(seconds))
