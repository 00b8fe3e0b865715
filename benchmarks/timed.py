"""The `monitor` command with stopwatches on some of its steps, whose seconds it prints as it exits.

Timing a step in place is steadier than comparing two runs.
"""

import atexit
import json
import time
from collections import Counter

from monitor.alerting.changes import Drift
from monitor.cli import main
from monitor.engine import Engine
from monitor.service.saver import Saver
from monitor.workers.merger import Merger
from monitor.workers.worker import Period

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


if __name__ == "__main__":
    watch("checkpoint", Saver, "save", time.perf_counter)
    watch("drift", Drift, "watch", time.perf_counter)
    watch("decode", Engine, "take", time.thread_time)
    watch("tally", Period, "fold", time.thread_time)
    watch("merge", Merger, "take", time.thread_time)
    watch("merge", Merger, "fold", time.thread_time)
    atexit.register(lambda: print(json.dumps(seconds)))
    main()
