"""What happens to the stream of events and labels."""

from tests.deployment.scenario import WORKER, Scenario, after, alert, during, now, own, pair, series, stops_at, target

DAY = 24 * 60
CATCHING_UP, STARTED = own("catching_up"), own("start_timestamp_seconds")
LAG = own("lag_events", topic="t", partition="0")
LAST_EVENT = own("last_event_timestamp_seconds")
MODEL_EVENT = own("model_last_event_timestamp_seconds", model="m")
MODEL_LABEL = own("model_last_label_timestamp_seconds", model="m")
LABELLED = series("classifier_labelled_events", model="m", window="all")
MALFORMED = own("rejected_total", reason="malformed")
JOIN = {own("join_pending"): 10, own("join_max_age_seconds"): 4 * DAY * 60}
NO_LABELS = alert("ClassifierNoLabels", model="m")
RESETS = own("topic_resets_total", topic="t")


def last_events(when):
    return {LAST_EVENT: when, MODEL_EVENT: when, MODEL_LABEL: when}


def unfollowed(model, reason):
    return own("unfollowed_events_total", model=model, reason=reason)


def counted_faults(name, counter, description, **labels):
    key, firing = own(counter, **labels), [alert(name, description, **labels)]
    return [
        Scenario(name, "the count rises", pair({key: after(30, 7)}), {29: [], 30: [alert(name, **labels)], 46: []}),
        Scenario(name, "the first scrape already sees the count", pair({key: 7}), {0: firing, 14: firing, 16: []}),
        Scenario(name, "the count appears late", pair({key: after(30, 7, None)}), {29: [], 30: firing, 46: []}),
    ]


SCENARIOS = [
    Scenario(
        "ClassifierNoEvents",
        "the producer stops, and starts again",
        pair(last_events(during(5, 100, 300, now)) | {own("model_last_event_timestamp_seconds", model="n"): 0})
        | target(base=WORKER, instance="w"),
        {
            22: [],
            25: [alert("ClassifierNoEvents", 'Job "fraud" has accepted no event for 20m 0s.')],
            99: [alert("ClassifierNoEvents")],
            104: [alert("ClassifierModelSilent", model="n")],
        },
    ),
    Scenario(
        "ClassifierNoEvents",
        "no event ever comes, and restarts do not hide it",
        target(last_events(None) | {STARTED: lambda minute: minute // 10 * 600}),
        {15: [], 18: [alert("ClassifierNoEvents")]},
    ),
    Scenario(
        "ClassifierNoEvents",
        "workers may be idle, also in a job of their own",
        target() | target(base=WORKER, instance="w", job="workers"),
        {30: []},
    ),
    Scenario(
        "ClassifierModelSilent",
        "one model stops, and later retires",
        pair({own("model_last_event_timestamp_seconds", model="old"): after(40, None, stops_at(5))}),
        {
            20: [],
            25: [
                alert(
                    "ClassifierModelSilent",
                    'Model "old" has sent nothing for 20m 0s, while other models went on.',
                    model="old",
                )
            ],
            43: [],
        },
    ),
    Scenario(
        "ClassifierModelSilent",
        "its events may lie further on in the backlog",
        target({own("model_last_event_timestamp_seconds", model="n"): 0, CATCHING_UP: 1, LAG: 0}),
        {40: []},
    ),
    Scenario(
        "ClassifierNoLabels",
        "events lose their labels",
        pair({MODEL_LABEL: stops_at(5)}),
        {
            65: [],
            75: [
                alert(
                    "ClassifierNoLabels",
                    'Model "m" has sent events for 1h 10m 0s since one was last labelled.',
                    model="m",
                )
            ],
        },
    ),
    Scenario(
        "ClassifierNoLabels",
        "joined labels that stop get three days",
        target(JOIN | {MODEL_LABEL: 0}),
        {3 * DAY: [], 3 * DAY + 120: [NO_LABELS]},
        step=60,
    ),
    Scenario(
        "ClassifierNoLabels",
        "the first joined label gets as long as predictions wait",
        target(JOIN | {MODEL_LABEL: 0, LABELLED: 0}),
        {4 * DAY: [], 4 * DAY + 120: [NO_LABELS]},
        step=60,
    ),
    Scenario(
        "ClassifierOnlyDefaultLabels",
        "the labels topic dries up behind a default label",
        pair(JOIN | {own("join_defaulted_total"): lambda minute: minute, own("join_matched_total"): stops_at(DAY)}),
        {
            4 * DAY - 60: [],
            4 * DAY + 40: [
                alert(
                    "ClassifierOnlyDefaultLabels",
                    "No label has met a prediction for 3 days, and 60 predictions took the default label "
                    "in the last hour.",
                )
            ],
        },
        step=20,
    ),
    Scenario(
        "ClassifierEventsRejected",
        "a fifth of the records go bad",
        pair({MALFORMED: lambda minute: 250 * min(max(minute - 20, 0), 20), own("rejected_total", reason="empty"): 0})
        | target({MALFORMED: lambda minute: 900 * minute}, base=WORKER, instance="w"),
        {
            20: [],
            40: [
                alert(
                    "ClassifierEventsRejected",
                    "20% of the last 15 minutes' records were rejected, most often as malformed.",
                )
            ],
            56: [],
        },
    ),
    Scenario(
        "ClassifierEventsRejected",
        "everything was rejected before the first scrape",
        target({MALFORMED: 500, own("events_total"): 0}),
        {2: [alert("ClassifierEventsRejected")]},
    ),
    Scenario(
        "ClassifierEventsRejected",
        "a few large batches are rejected whole",
        target({MALFORMED: lambda minute: minute, own("rejected_in_batches_total"): lambda minute: 999 * minute}),
        {
            20: [
                alert(
                    "ClassifierEventsRejected",
                    "50% of the last 15 minutes' records were rejected, most often as malformed.",
                )
            ]
        },
    ),
    Scenario(
        "ClassifierEventsRejected",
        "strays are let be, in a thin stream and in a busy one",
        target({MALFORMED: 1, own("events_total"): 3}) | target({MALFORMED: lambda minute: 5 * minute}, job="spam"),
        {10: [], 30: []},
    ),
    Scenario(
        "ClassifierValuesUnreadable",
        "a quarter of the scores go bad, and a stray time is let be",
        pair(
            {
                own("unreadable_values_total", field="score"): lambda minute: 250 * min(max(minute - 20, 0), 20),
                own("unreadable_values_total", field="time"): lambda minute: 5 * minute,
            }
        ),
        {
            20: [],
            40: [
                alert(
                    "ClassifierValuesUnreadable",
                    "25% of the last 15 minutes' events count without their score.",
                    field="score",
                )
            ],
            56: [],
        },
    ),
    Scenario(
        "ClassifierEventsUnfollowed",
        "a twentieth of one model's events come too late; strays, and those with no time, are let be",
        pair(
            {
                unfollowed("m", "out_of_order"): lambda minute: 50 * min(max(minute - 20, 0), 20),
                unfollowed("m", "no_time"): lambda minute: 100 * minute,
                unfollowed("n", "out_of_order"): lambda minute: 5 * minute,
            }
        ),
        {
            20: [],
            40: [
                alert(
                    "ClassifierEventsUnfollowed",
                    '5% of the last 15 minutes\' events were left out of the incidents of model "m" (out_of_order).',
                    model="m",
                    reason="out_of_order",
                )
            ],
            56: [],
        },
    ),
    Scenario(
        "ClassifierRangesRejected",
        "one range among many events",
        pair({own("rejected_total", reason="invalid_range"): after(30), MALFORMED: after(20)}),
        {
            29: [],
            30: [
                alert(
                    "ClassifierRangesRejected",
                    "In the last 15 minutes, 1 of the ranges were rejected as invalid_range.",
                    reason="invalid_range",
                )
            ],
            46: [],
        },
    ),
    *(
        Scenario(
            "ClassifierRangesInDoubt",
            f"{kind} outlasts the backlog; ranges from before the events are let be",
            pair(
                {
                    own("notice", model="m", kind=kind): during(0, 30, 1, None),
                    own("notice", model="m", kind="unwatched_ranges"): 1,
                    CATCHING_UP: during(0, 9),
                }
            ),
            {
                23: [],
                25: [
                    alert(
                        "ClassifierRangesInDoubt",
                        f'Model "m" has the notice {kind}. The monitor\'s page says what mends it.',
                        model="m",
                        kind=kind,
                    )
                ],
                34: [],
            },
        )
        for kind in ("no_incidents_topic", "unmatched_ranges", "open_range")
    ),
    Scenario(
        "ClassifierUndeclaredLabels",
        "a tenth of the recent labels, but not strays or old ones",
        pair(
            {
                series(f"classifier_{name}", model=model, window=window): value
                for model, window, outside, current in [("m", "1h", 50, 1), ("n", "1h", 5, 1), ("o", "100", 50, 0)]
                for name, value in {
                    "undeclared_labels": outside,
                    "labelled_events": 500,
                    "window_current": current,
                }.items()
            }
        ),
        {
            1: [],
            5: [
                alert(
                    "ClassifierUndeclaredLabels",
                    'Model "m": 10% of the labels in a window are not among its classes.',
                    model="m",
                )
            ],
        },
    ),
    *counted_faults(
        "ClassifierEventsFromFuture",
        "future_events_total",
        'Model "m": in the last 15 minutes, 7 of its events were dated over 5 minutes past the monitor\'s clock.',
        model="m",
    ),
    *counted_faults(
        "ClassifierOffsetsMissed",
        "missed_events_total",
        "At least 7 offsets of topic t were deleted unread.",
        topic="t",
    ),
    *counted_faults(
        "ClassifierOffsetsUnreadable",
        "unreadable_events_total",
        "At least 7 offsets of topic t were skipped.",
        topic="t",
    ),
    *counted_faults(
        "ClassifierTopicReset",
        "topic_resets_total",
        "Topic t was found recreated or truncated (times in the last 15 minutes: 7). "
        "Events may have been lost, or sent twice.",
        topic="t",
    ),
    Scenario(
        "ClassifierTopicReset",
        "a new process counts as many as the last",
        target({RESETS: 1, STARTED: after(30, 1800)}),
        {29: [], 30: [alert("ClassifierTopicReset", topic="t")]},
    ),
    Scenario(
        "ClassifierTopicReset",
        "a failed scrape does not bring an old count back",
        target({RESETS: 1}, up=during(20, 21, 0, 1)),
        {minute: [] for minute in range(20, 40)},
    ),
]
