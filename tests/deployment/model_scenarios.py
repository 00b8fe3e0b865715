"""What happens to models."""

from tests.deployment.scenario import Scenario, after, alert, during, own, pair, series, target, value_at

OBJECTIVE_ALERTS = {
    "recall": "ClassifierRecallLow",
    "false_positive_rate": "ClassifierFalsePositiveRateHigh",
    "precision": "ClassifierPrecisionLow",
    "flag_rate": "ClassifierFlagRateOutOfRange",
    "roc_auc": "ClassifierRocAucLow",
    "pr_auc": "ClassifierPrAucLow",
}
INCIDENT_ALERTS = {
    "incident_recall": "ClassifierIncidentRecallLow",
    "false_alarms_per_day": "ClassifierFalseAlarmsHigh",
}
CATCHING_UP = own("catching_up")
AWKWARD = 'a"b\\c} or {{ .x }} %s (.*\n`'
AWKWARD_QUOTED = r'"a\"b\\c} or {{ .x }} %s (.*\n`"'


def objective(breached, metric="recall", value=0.5, model="m", severity=None, **segment):
    name = "classifier_segment_objective" if segment else "classifier_objective"
    figures = {"": 0.8, "_breached": breached, "_value": value, "_bound": value + 0.125, "_severity": severity}
    return {
        series(name + suffix, model=model, class_="1", metric=metric, **segment): each
        for suffix, each in figures.items()
    }


def recall_low(description=None, **labels):
    return alert("ClassifierRecallLow", description, **{"model": "m", "class_": "1", "metric": "recall"} | labels)


def graded(breached):
    """An objective of each severity, which is exported only during a breach."""

    def while_breached(severity):
        return lambda minute: severity if value_at(breached, minute) else None

    return (
        objective(breached, severity=while_breached(2))
        | objective(breached, severity=while_breached(1), field="region", segment="eu")
        | objective(breached, severity=while_breached(0), model="shadow")
    )


GRADED = [recall_low(), recall_low(field="region", segment="eu", severity="warning")]
BACKLOG = {CATCHING_UP: during(3, 20), own("lag_events", topic="t", partition="0"): 0}


def change(in_force, **labels):
    figures = {"": in_force, "_before": 0.9, "_after": 0.6, "_size": 0.3}
    return {series(f"classifier_drift{suffix}", model="m", **labels): each for suffix, each in figures.items()}


def drifted(description=None, **labels):
    return alert("ClassifierMetricDrift", description, model="m", **labels)


def estimate(missed):
    def while_missed(minute):
        return 0.625 if value_at(missed, minute) else None

    figures = {"": 0.8, "_estimate_missed": missed, "_estimate": while_missed}
    return {
        series(f"classifier_objective{suffix}", model=AWKWARD, class_="1", metric="recall"): each
        for suffix, each in figures.items()
    }


def estimated(description=None):
    return alert("ClassifierEstimateMissesObjective", description, model=AWKWARD, class_="1", metric="recall")


def area(window, upper, current=1):
    return {
        series("classifier_roc_auc_upper", model="m", class_="1", window=window): upper,
        series("classifier_window_current", model="m", window=window): current,
    }


def unevaluable(when, metric, **segment):
    name = "classifier_segment_objective_unevaluable" if segment else "classifier_objective_unevaluable"
    return {series(name, model="m", metric=metric, reason="no_positive_class", **segment): when}


SCENARIOS = [
    Scenario(
        "ClassifierEstimateMissesObjective",
        "two monitors raise one warning, after a breach has had the time to mute it",
        pair(estimate(during(3, 9))),
        {
            4: [],
            5: [
                estimated(
                    f'Model {AWKWARD_QUOTED}, class "1": recall is estimated at 0.625; the objective is 0.8. '
                    "This is not a measurement."
                )
            ],
            9: [],
        },
    ),
    Scenario(
        "ClassifierEstimateMissesObjective",
        "it outlasts a restart and a backlog",
        target(estimate(1) | {CATCHING_UP: during(4, 16)}, up=during(3, 4, 0, 1)),
        {minute: [estimated()] for minute in (2, 3, 4, 15)},
    ),
    *(
        Scenario(
            name,
            "two monitors raise one alert, at once, and only for as long as the breach lasts",
            pair(objective(during(3, 6), metric)),
            {
                2: [],
                3: [
                    alert(
                        name,
                        f'Model "m", class "1": {metric} is 0.5, and 0.625 at best; the objective is 0.8.',
                        model="m",
                        class_="1",
                        metric=metric,
                    )
                ],
                6: [],
            },
        )
        for metric, name in (OBJECTIVE_ALERTS | INCIDENT_ALERTS).items()
    ),
    *(
        Scenario(
            name,
            "the objective's severity is the alert's, and a shadow model raises none",
            pair(
                objective(1, metric, severity=2)
                | objective(1, metric, severity=1, model="w", field="region", segment="eu")
                | objective(1, metric, severity=0, model="shadow")
            ),
            {
                1: [
                    alert(name, model="m", class_="1", metric=metric),
                    alert(name, model="w", class_="1", metric=metric, field="region", segment="eu", severity="warning"),
                ]
            },
        )
        for metric, name in (OBJECTIVE_ALERTS | INCIDENT_ALERTS).items()
    ),
    Scenario(
        "ClassifierFalseAlarmsHigh",
        "a count a day is no share",
        target(objective(1, "false_alarms_per_day", value=12.5)),
        {
            1: [
                alert(
                    "ClassifierFalseAlarmsHigh",
                    'Model "m", class "1": false_alarms_per_day is 12.5, and 12.62 at best; the objective is 0.8.',
                    model="m",
                    class_="1",
                    metric="false_alarms_per_day",
                )
            ]
        },
    ),
    Scenario(
        "ClassifierRecallLow",
        "a segment's breach has its own figures, whatever its name",
        target(
            objective(0, value=0.75, model=AWKWARD)
            | objective(0, value=0.75, model=AWKWARD, field="region", segment="us")
            | objective(1, value=0.25, model=AWKWARD, field="region", segment=AWKWARD)
        ),
        {
            1: [
                recall_low(
                    f'Model {AWKWARD_QUOTED}, class "1", region {AWKWARD_QUOTED}: '
                    "recall is 0.25, and 0.375 at best; the objective is 0.8.",
                    model=AWKWARD,
                    field="region",
                    segment=AWKWARD,
                )
            ]
        },
    ),
    Scenario(
        "ClassifierRecallLow",
        "the figures are those of the monitor that sees the breach",
        target(objective(1, value=0.25))
        | target(objective(0, value=0.75), instance="b")
        | target(objective(1), job="spam"),
        {
            1: [
                recall_low('Model "m", class "1": recall is 0.25, and 0.375 at best; the objective is 0.8.'),
                recall_low('Model "m", class "1": recall is 0.5, and 0.625 at best; the objective is 0.8.', job="spam"),
            ]
        },
    ),
    Scenario(
        "ClassifierRecallLow",
        "a breach outlasts a restart and a backlog",
        target(objective(1) | {CATCHING_UP: during(4, 16)}, up=during(3, 4, 0, 1)),
        {minute: [recall_low()] for minute in (2, 3, 4, 15)},
    ),
    Scenario(
        "ClassifierRecallLow",
        "a breach and its severity outlast an empty volume and a long backlog",
        target(graded(during(2, 20, 0, 1)) | BACKLOG, up=during(2, 3, 0, 1)),
        dict.fromkeys((1, 3, 19, 20), GRADED),
    ),
    Scenario(
        "ClassifierRecallLow",
        "a held breach borrows no bound from the backlog",
        target(objective(during(0, 3)) | BACKLOG),
        {4: [recall_low('Model "m", class "1": recall is 0.5; the objective is 0.8.')]},
    ),
    *(
        Scenario(
            "ClassifierRecallLow",
            f"a breach holds until a replacement has read a long backlog, and {finding}",
            target(graded(1), up=after(2, None, 1)) | target(found | BACKLOG, instance="b", up=after(3, 1, None)),
            {3: GRADED, 19: GRADED, 20: then},
        )
        for finding, found, then in (
            ("sees it too", graded(after(20)), GRADED),
            ("sees a recovery", graded(0), []),
            ("has no such objective", {}, []),
        )
    ),
    Scenario(
        "ClassifierRecallLow",
        "a backlog revives neither a breach that has ended nor one of a retired model",
        target(
            objective(during(0, 12))
            | objective(after(2, None, 1), model="retired")
            | {CATCHING_UP: after(13), own("lag_events", topic="t", partition="0"): 0}
        ),
        {12: [], 14: []},
    ),
    Scenario(
        "ClassifierRecallLow",
        "a copy that falls behind gives way to a current one, even while that restarts",
        target(objective(1) | BACKLOG) | target(objective(during(0, 5)), instance="b", up=during(7, 8, 0, 1)),
        {4: [recall_low()], 5: [], 7: [], 19: []},
    ),
    Scenario(
        "ClassifierMetricDrift",
        "a change alerts while it is in force",
        pair(change(during(2, 10), class_="1", metric="recall")),
        {
            1: [],
            4: [drifted('Model "m", class "1": recall went from 0.9 to 0.6.', class_="1", metric="recall")],
            11: [],
        },
    ),
    Scenario(
        "ClassifierMetricDrift",
        "it names the version that began with the change",
        pair(
            change(1, metric="flag_rate")
            | {series("classifier_drift_version", model="m", metric="flag_rate", version="v7"): 1}
        ),
        {3: [drifted('Model "m": flag_rate went from 0.9 to 0.6 with version "v7".', metric="flag_rate")]},
    ),
    Scenario(
        "ClassifierMetricDrift",
        "scores can shift without a class",
        target(change(1, metric="score_distribution")),
        {
            3: [
                drifted(
                    'Model "m": the scores have shifted by a distance of 0.3, and their median went from 0.9 to 0.6.',
                    metric="score_distribution",
                )
            ]
        },
    ),
    Scenario(
        "ClassifierMetricDrift",
        "a change found in a backlog waits, and one in force outlasts a restart",
        target(change(1, metric="accuracy") | {CATCHING_UP: during(0, 8)}, up=during(12, 13, 0, 1)),
        {7: [], 10: [drifted(metric="accuracy")], 12: [drifted(metric="accuracy")], 13: [drifted(metric="accuracy")]},
    ),
    Scenario(
        "ClassifierScoresWorseThanChance",
        "several windows raise one alert, once the backlog is read",
        pair(area("5m", 0.25) | area("1h", 0.4) | {CATCHING_UP: during(0, 10)}),
        {
            9: [],
            15: [
                alert(
                    "ClassifierScoresWorseThanChance",
                    'Model "m", class "1": ROC AUC is 0.25 at best, where chance gives 0.5. The score\'s direction or '
                    "the classes are probably inverted: check `score_direction`, `positive` and `label_map`.",
                    model="m",
                    class_="1",
                )
            ],
        },
    ),
    Scenario(
        "ClassifierScoresWorseThanChance",
        "neither thin evidence nor an old window counts",
        target(area("5m", 0.7) | area("10000", 0.2, current=0) | area("all", 0.2, current=None)),
        {20: []},
    ),
    Scenario(
        "ClassifierObjectiveUnevaluable",
        "one cause is one alert, once the backlog is read",
        pair(
            unevaluable(during(0, 20, 1, None), "recall")
            | unevaluable(during(0, 20, 1, None), "precision")
            | unevaluable(during(0, 20, 1, None), "recall", field="region", segment="eu")
            | {CATCHING_UP: during(0, 10)}
        ),
        {
            9: [],
            15: [
                alert(
                    "ClassifierObjectiveUnevaluable",
                    'Model "m": 3 of its objectives cannot be evaluated (no_positive_class). '
                    "The monitor's page and log name the setting that mends it.",
                    model="m",
                    reason="no_positive_class",
                )
            ],
            26: [],
        },
    ),
]
