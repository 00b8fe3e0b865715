"""What a target's labels say: which monitors are copies, and which has taken another's place."""

from tests.deployment.model_scenarios import change, drifted, estimate, estimated, objective, recall_low
from tests.deployment.scenario import WORKER, Scenario, after, alert, during, own, target

CATCHING_UP, LAG = own("catching_up"), own("lag_events", topic="t", partition="0")
CHART_JOB = "classifier-monitor/ml/fraud"
DOWN_AT_5, GONE_AT_5, FROM_6 = after(5, 0, 1), after(5, None, 1), after(6, 1, None)


def pod(name, changes=None, **options):
    """With the labels that a scrape configuration which copies a pod's own gives it."""
    own_labels = ("pod", "node", "controller_revision_hash", "statefulset_kubernetes_io_pod_name", "helm_sh_chart")
    return target(changes, instance=name, **dict.fromkeys(own_labels, name), **options)


def troubled(is_so):
    return objective(is_so) | change(is_so, metric="accuracy") | estimate(is_so)


TROUBLES = [recall_low(), drifted(metric="accuracy"), estimated()]

SCENARIOS = [
    Scenario(
        "ClassifierMonitorDown",
        "only the monitor's target has a role",
        target(up=DOWN_AT_5, role="worker") | target(base=WORKER, instance="w"),
        {4: [], 7: [alert("ClassifierMonitorDown", role="worker")]},
    ),
    Scenario(
        "ClassifierConsumerLagHigh",
        "only a label `topic` tells two monitors apart",
        target({LAG: lambda minute: 20_000 * minute}, topic="cards") | target(instance="b", topic="loans"),
        {20: [alert("ClassifierConsumerLagHigh", topic="cards")]},
    ),
    Scenario(
        "ClassifierMonitorDown",
        "one of two pods fails, and later the other",
        pod("a", up=DOWN_AT_5) | pod("b", up=after(20, 0, 1)) | target(job="spam"),
        {8: [], 25: [alert("ClassifierMonitorDown")]},
    ),
    *(
        Scenario(
            "ClassifierMonitorAbsent",
            f"production goes, and staging, which has another `{label}`, restarts before and after",
            target(up=after(20, None, 1), **{label: "production"})
            | target(up=lambda minute: None if minute in (17, 18, 30, 31) else 1, **{label: "staging"}),
            {24: []} | {minute: [alert("ClassifierMonitorAbsent", **{label: "production"})] for minute in (25, 33, 60)},
        )
        for label in ("namespace", "stage")
    ),
    Scenario(
        "ClassifierMonitorAbsent",
        "a release changes a label of the user's own, and is rolled back",
        target(up=during(12, 30, None, 1), commit="old")
        | target(instance="b", up=during(10, 30, 1, None), commit="new"),
        {minute: [] for minute in (20, 29, 40)},
    ),
    Scenario(
        "ClassifierRecallLow",
        "a healthy pod takes over once it has caught up, and its own restart brings nothing back",
        pod("a", troubled(1), up=GONE_AT_5)
        | pod(
            "b", troubled(0) | {CATCHING_UP: during(6, 8)}, up=lambda minute: None if minute in (*range(6), 10) else 1
        ),
        {4: TROUBLES, 5: TROUBLES, 7: TROUBLES, 8: [], 10: [], 11: []},
    ),
    Scenario(
        "ClassifierRecallLow",
        "the new pod sees the breach too, so it never resolves, and has the new figures",
        pod("a", objective(1), up=GONE_AT_5) | pod("b", objective(1, value=0.25), up=FROM_6),
        {
            5: [recall_low()],
            6: [recall_low('Model "m", class "1": recall is 0.25, and 0.375 at best; the objective is 0.8.')],
        },
    ),
    *(
        Scenario(
            "ClassifierRecallLow",
            f"{who} cannot speak for a monitor that is gone",
            pod("a", troubled(1), up=GONE_AT_5) | other,
            {9: TROUBLES},
        )
        for who, other in {
            "a worker": pod("w", base=WORKER),
            "another namespace": pod("a", troubled(0), namespace="staging"),
            "a pod that has read nothing": pod("b", {own("last_event_timestamp_seconds"): None}, up=FROM_6),
            "a healthy copy that went earlier": pod("b", troubled(0), up=after(3, None, 1)),
        }.items()
    ),
    Scenario(
        "ClassifierMonitorAbsent",
        "one team's monitor goes, and another team's that comes later does not stand in for it",
        target(up=during(5, 35, None, 1), team="a") | target(team="b") | target(up=after(13, 1, None), team="c"),
        {minute: [alert("ClassifierMonitorAbsent", team="a")] for minute in (10, 14, 34)} | {35: []},
    ),
    Scenario(
        "ClassifierMonitorAbsent",
        "a job's only monitor comes back late, with a label changed",
        target(up=after(5, None, 1), commit="old") | target(up=after(13, 1, None), commit="new"),
        {12: [alert("ClassifierMonitorAbsent", commit="old")], 13: []},
    ),
    Scenario(
        "ClassifierMonitorAbsent",
        "another team's outage leaves no alert behind for labels that a release has changed",
        target(up=after(5, None, 1), commit="old")
        | target(up=FROM_6, commit="new")
        | target(up=during(20, 28, None, 1), team="b"),
        {19: [], 28: []},
    ),
    *(
        Scenario(
            "ClassifierMonitorDown",
            f"a new worker with its own `{label}` has never answered, beside a healthy monitor",
            target(job=CHART_JOB, **{label: "monitor"})
            | target(job=CHART_JOB, instance="w", up=0, **{label: "worker"}),
            {3: [], 6: [alert("ClassifierInstanceUnavailable", job=CHART_JOB, instance="w", **{label: "worker"})]},
        )
        for label in ("container", "app_kubernetes_io_component")
    ),
]
