"""What happens to monitors and workers."""

from tests.deployment.scenario import WORKER, Scenario, after, alert, during, now, own, pair, stops_at, target

CONNECTED, CATCHING_UP, WORKERS = own("connected"), own("catching_up"), own("workers")
LAG = own("lag_events", topic="t", partition="0")
DOWN_AT_5 = after(5, 0, 1)


def cut_off(start, end):
    return {CONNECTED: during(start, end, 0, 1), CATCHING_UP: during(start, end)}


def unavailable(instance):
    description = f"{instance} has been down or unable to read its input for 5 minutes or more."
    return alert("ClassifierInstanceUnavailable", description, instance=instance)


SCENARIOS = [
    Scenario(
        "ClassifierMonitorDown",
        "both monitors stop, under any job name, and a worker is no substitute",
        target(up=DOWN_AT_5) | target(up=DOWN_AT_5, instance="b") | target(base=WORKER, instance="w"),
        {
            5: [],
            6: [
                down := alert(
                    "ClassifierMonitorDown",
                    'No monitor of job "fraud" answers (2 tried). '
                    "A monitor also refuses scrapes when its ingestion hangs.",
                )
            ],
            30: [down],
        },
    ),
    Scenario(
        "ClassifierMonitorDown",
        "it is not forgotten after a day, nor hidden by another job's monitor",
        target(up=DOWN_AT_5) | target(job="spam"),
        {1600: [alert("ClassifierMonitorDown")]},
        step=5,
    ),
    Scenario(
        "ClassifierMonitorDown",
        "a target that has never been up is known by its job's name",
        target(job="classifier-monitor", up=0),
        {10: [alert("ClassifierMonitorDown", job="classifier-monitor")]},
    ),
    Scenario(
        "ClassifierMonitorDown",
        "other programs' targets are left alone",
        target() | target(base={}, job="node", up=0) | target(base={}, instance="database", up=0),
        {10: []},
    ),
    Scenario(
        "ClassifierMonitorAbsent",
        "nothing was ever scraped",
        target(base={}, job="node"),
        {4: [], 5: [alert("ClassifierMonitorAbsent", "For 5 minutes or more, no target has been a monitor.", job="")]},
    ),
    *(
        Scenario(
            "ClassifierMonitorAbsent",
            f"a job's only monitor leaves service discovery, {company}",
            target(up=after(5, None, 1)) | others,
            {
                9: [],
                10: [
                    alert(
                        "ClassifierMonitorAbsent", 'For 5 minutes or more, no target of job "fraud" has been a monitor.'
                    )
                ],
            },
        )
        for company, others in {
            "and nothing is left": {},
            "beside another job": target(job="spam"),
            "beside its worker": target(base=WORKER, instance="w"),
        }.items()
    ),
    Scenario(
        "ClassifierMonitorAbsent",
        "a monitor moves to a new address, and workers are scaled away",
        target(up=after(5, None, 1))
        | target(instance="b", up=after(6, 1, None))
        | target(base=WORKER, instance="w", up=after(5, None, 1)),
        {5: [], 30: []},
    ),
    Scenario(
        "ClassifierMonitorDisconnected",
        "a long broker outage is one alert, and leaves none behind",
        pair(
            cut_off(5, 90)
            | {LAG: during(4, 90, 50_000, 0), own("last_event_timestamp_seconds"): during(5, 90, 300, now)}
        )
        | target(cut_off(5, 90), base=WORKER, instance="w"),
        {
            6: [],
            7: [
                disconnected := alert(
                    "ClassifierMonitorDisconnected",
                    'For 2 minutes or more, no monitor of job "fraud" could read its input. Its /readyz says why.',
                )
            ],
            89: [disconnected],
            90: [],
        },
    ),
    Scenario(
        "ClassifierInstanceUnavailable",
        "one monitor serves while the others fail",
        target()
        | target(instance="b", up=DOWN_AT_5)
        | target(cut_off(5, 99), instance="c")
        | target(base=WORKER, instance="w", up=DOWN_AT_5),
        {9: [], 10: [unavailable("b"), unavailable("c"), unavailable("w")]},
    ),
    Scenario(
        "ClassifierInstanceUnavailable",
        "a worker in a job of its own is not taken for a monitor",
        target() | target(base=WORKER, instance="w", job="workers", up=DOWN_AT_5),
        {10: [alert("ClassifierInstanceUnavailable", job="workers", instance="w")]},
    ),
    Scenario(
        "ClassifierInstanceRestarting",
        "a monitor crashes again and again, and is never down for a minute",
        target({own("start_timestamp_seconds"): now}, up=lambda minute: 1 - minute % 2),
        {
            7: [],
            8: [alert("ClassifierInstanceRestarting", "a has restarted at least 4 times in 15 minutes.", instance="a")],
        },
    ),
    Scenario(
        "ClassifierNoWorkers",
        "every worker dies",
        pair({WORKERS: after(5, 0, 3), LAG: after(5, 2500, 0)}),
        {
            6: [],
            7: [
                alert(
                    "ClassifierNoWorkers",
                    'For 2 minutes or more, job "fraud" has heard from no worker. 2500 events are waiting.',
                )
            ],
        },
    ),
    Scenario(
        "ClassifierNoWorkers",
        "old summaries say nothing of today's workers",
        target({WORKERS: after(10, 3, 0), CATCHING_UP: during(0, 10)}),
        {9: [], 11: []},
    ),
    Scenario(
        "ClassifierConsumerLagHigh",
        "lag grows, and is counted once though workers report it too",
        pair({LAG: lambda minute: 10_000 * minute, own("lag_events", topic="t", partition="1"): 5})
        | target({LAG: lambda minute: 20_000 * minute}, base=WORKER, instance="w"),
        {
            14: [],
            15: [
                alert(
                    "ClassifierConsumerLagHigh",
                    "150005 events are unread, and their number has not fallen for 10 minutes.",
                )
            ],
        },
    ),
    Scenario(
        "ClassifierConsumerLagHigh",
        "a small lag is stuck, and hides the present",
        target({LAG: 40, CATCHING_UP: 1}),
        {15: [alert("ClassifierConsumerLagHigh")]},
    ),
    Scenario(
        "ClassifierConsumerLagHigh",
        "a backlog appears and is worked off",
        target({LAG: during(10, 60, lambda minute: (60 - minute) * 100_000), CATCHING_UP: during(10, 60)}),
        {minute: [] for minute in range(10, 66)},
    ),
    Scenario(
        "ClassifierConsumerLagHigh",
        "a busy topic is always a second behind",
        target({LAG: 100_000, own("events_total"): lambda minute: 6_000_000 * minute}),
        {30: []},
    ),
    Scenario(
        "ClassifierMonitorBehind",
        "a backlog shrinks too slowly",
        target({LAG: lambda minute: 1_000_000 - minute, CATCHING_UP: 1}) | target(base=WORKER, instance="w"),
        {
            59: [],
            60: [
                alert(
                    "ClassifierMonitorBehind",
                    'Every monitor of job "fraud" has been catching up for an hour or more. 999940 events are unread.',
                )
            ],
        },
    ),
    Scenario(
        "ClassifierMonitorBehind",
        "a connection that keeps dropping does not escape",
        target({CONNECTED: lambda minute: minute % 2, CATCHING_UP: 1}),
        {62: [alert("ClassifierMonitorBehind")]},
    ),
    Scenario(
        "ClassifierMonitorBehind",
        "another monitor is current",
        target({LAG: lambda minute: 1_000_000 - minute, CATCHING_UP: 1}) | target(instance="b"),
        {70: []},
    ),
    Scenario(
        "ClassifierCheckpointFailing",
        "one monitor's disk fills",
        target({own("checkpoint_failing"): during(5, 10), own("last_checkpoint_timestamp_seconds"): stops_at(4)})
        | target(instance="b"),
        {
            5: [],
            6: [
                alert(
                    "ClassifierCheckpointFailing",
                    "a cannot write checkpoints; its disk may be full. The last one is 2m 0s old.",
                    instance="a",
                )
            ],
            10: [],
        },
    ),
    Scenario(
        "ClassifierTopicsShareJob",
        "a monitor of another topic joins the job",
        target()
        | target(base=WORKER, instance="w")
        | target(
            {own("info", role="monitor", input_topic="t"): None, own("info", role="monitor", input_topic="u"): 1},
            instance="b",
            up=after(20, 1, None),
        ),
        {
            19: [],
            30: [
                alert(
                    "ClassifierTopicsShareJob",
                    'Job "fraud" scrapes monitors of 2 topics under the same labels. Give each topic a job of its own.',
                )
            ],
        },
    ),
]
