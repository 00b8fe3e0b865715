"""`python -m benchmarks.soak`. It fails at the first wrong count, wrong report of a loss, or stuck monitor."""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, nullcontext
from pathlib import Path

from benchmarks.soak.background import repeating
from benchmarks.soak.faults import KINDS, ROUTINE, TRUNCATING, Faults, start_all
from benchmarks.soak.subjects import Subject, seconds_to_agree
from benchmarks.soak.traffic import Traffic
from tests.services import wait_until
from tests.services.cluster import Cluster

STUCK_SECONDS = 60


def timing_unreadiness(subjects, seconds):
    """Adds to `seconds` the time for which some process of each subject was not ready."""
    return repeating(lambda: seconds.update({each: 0.25 for each in subjects if not each.is_ready()}), 0.25)


def soak(cluster, traffic, subjects, kinds, seed):
    """By kind of fault, each one's seconds from a whole cluster to exact counts; and seconds of not being ready."""
    faults = Faults(cluster, traffic, subjects, random.Random(seed))
    recoveries, unready = defaultdict(list), defaultdict(Counter)
    for number, kind in enumerate(kinds, 1):
        began, before = time.monotonic(), {each: each.losses()[0] for each in subjects}
        with timing_unreadiness(subjects, unready[kind]) if kind in ROUTINE else nullcontext():
            with nullcontext() if kind in TRUNCATING else traffic.flowing():
                getattr(faults, kind)()
                wait_until(cluster.is_whole, 120)
                whole = time.monotonic()
            waited = time.monotonic() - whole
            seconds = seconds_to_agree(subjects, traffic.tally, STUCK_SECONDS - waited)
        recoveries[kind].append({each: waited + own for each, own in seconds.items()})
        for each in subjects:
            resets, missed, unreadable = each.losses()
            # A new process counts from zero. A worker that takes a partition over may report its cut again.
            expected = {"unclean_election": before[each] + 1, "unclean_election_while_stopped": 1}.get(kind)
            if expected:
                is_right = resets >= expected if each.has_workers else resets == expected
            else:
                is_right = resets <= before[each]
            assert is_right and not missed and not unreadable, f"{each.name} reports {each.losses()} after {kind}"
        traffic.abort_fragile()
        print(
            f"{number:>3} {kind:<31}{time.monotonic() - began:4.0f} s; {traffic.tally.total():>7} events; exact after",
            *(f"{recoveries[kind][-1][each]:5.1f}" for each in subjects),
            flush=True,
        )
    return recoveries, unready


def print_table(title, subjects, rows):
    print(f"\n| {title} | {' | '.join(each.name for each in subjects)} |\n|---|{'---|' * len(subjects)}")
    for name, seconds in rows.items():
        print(f"| {name} | {' | '.join(f'{seconds[each]:.1f}' for each in subjects)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS, help=f"of {', '.join(KINDS)}")
    parser.add_argument("--rounds", type=int, default=4, help="how often each kind occurs")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(KINDS):
        parser.error(f"no such kind: {min(unknown)}")
    kinds = [*options.kinds] * options.rounds
    random.Random(options.seed).shuffle(kinds)
    with ExitStack() as stack:
        cluster, folder = stack.enter_context(Cluster()), Path(stack.enter_context(tempfile.TemporaryDirectory()))
        traffic = Traffic(cluster, options.seed)
        clients = ("kafka-python", "librdkafka")
        subjects = [Subject(cluster, traffic, folder, client, workers) for workers in (0, 2) for client in clients]
        services = [service for each in subjects for service in each.services]
        for each in services:
            stack.callback(lambda each=each: each.process and each.kill())
        try:
            with traffic.flowing():
                start_all(services)
            traffic.send_fragile(100)
            seconds_to_agree(subjects, traffic.tally, 120)
            recoveries, unready = soak(cluster, traffic, subjects, kinds, options.seed)
        except Exception:
            for each in subjects:
                print(f"\n{each.name}:", *(service.log[-3000:] for service in each.services), sep="\n", file=sys.stderr)
            raise
    worst = {kind: {each: max(one[each] for one in own) for each in subjects} for kind, own in recoveries.items()}
    print_table("Longest recovery, in seconds", subjects, dict(sorted(worst.items())))
    print_table("Seconds not ready, in all", subjects, unready)


if __name__ == "__main__":
    main()
