"""The panels about all models, and about the monitor itself."""

from tools.dashboard.panels import SHARE, Panel, lines, rows
from tools.dashboard.queries import TARGETS, chosen, highest, named, of_one_monitor, restored, total, without_workers


def models() -> list[Panel]:
    in_window = f"{TARGETS}, {chosen('window')}"
    positive = f"and ignoring (window, exported_window) classifier_positive_class{{{TARGETS}}}"
    figures = {
        "breaches": total(f"classifier_objective_breached{{{TARGETS}}}", "class, metric"),
        "estimates warn": total(f"classifier_objective_estimate_missed{{{TARGETS}}}", "class, metric"),
        "changes": total(f"classifier_drift{{{TARGETS}}}", "class, metric"),
        "notices": total(f"classifier_monitor_notice{{{TARGETS}}}", "kind"),
        "predictions": f"classifier_predictions{{{in_window}}}",
        "labelled": f"classifier_labelled_events{{{in_window}}}",
        "accuracy": f"classifier_accuracy{{{in_window}}}",
        "seconds silent": f"round({_age('model_last_event')})",
    }
    recall = of_one_monitor(f"classifier_recall{{{in_window}}} {positive}", "model", having=TARGETS)
    return [
        rows(
            "Models",
            "Every model that has not retired. The monitor's own page says what each notice is.",
            of_one_monitor(named(figures), "figure, model", having=TARGETS),
            ["model"],
            list(figures),
            width=16,
        ),
        lines("Recall by model", "Of each model's positive class.", SHARE, {"{{model}}": recall}),
    ]


def monitors() -> list[Panel]:
    processes = {
        "connected": _series("connected"),
        "catching up": _series("catching_up"),
        "checkpoint failing": _series("checkpoint_failing"),
        "seconds since checkpoint": f"round({_age('last_checkpoint')})",
        "workers": _series("workers"),
        "minutes up": f"round({_age('start')} / 60)",
    }
    with_role = f"({named(processes)}) * on (job, instance) group_left (role) {restored(_series('info'), 'role')}"
    memory = f"process_resident_memory_bytes{{{TARGETS}}} and on (job, instance) {_series('info')}"
    lost = {name: _series(f"{name}_events_total") for name in ("missed", "unreadable")}
    lost["resets"] = _series("topic_resets_total")
    flow = {
        "predictions": _rate("events"),
        "matched": _rate("join_matched"),
        "defaulted": _rate("join_defaulted"),
        "expired": _rate("join_expired"),
        "orphan labels": _rate("join_orphans"),
    }
    waiting = {
        "unread": total(_series("lag_events"), "partition"),
        "waiting for a label": f"max without (topic) ({_series('join_pending')})",  # A `topic` here is the target's.
    }
    return [
        rows(
            "Processes",
            "The monitors and workers that answer. One that is down is missing here.",
            f"max by (figure, instance, role) ({with_role})",
            ["instance", "role"],
            list(processes),
            width=16,
        ),
        lines(
            "Memory",
            "Resident memory of each process.",
            "bytes",
            {"{{instance}}": highest(memory, "instance")},
        ),
        lines(
            "Events a second",
            "Accepted predictions, and what the label join does with them. Of several monitors, the fastest.",
            "short",
            {"{{figure}}": highest(without_workers(named(flow)), "figure")},
            width=6,
        ),
        lines(
            "Rejected a second",
            "Records that count in no figure, and scores and times that cannot be read. `monitor check` shows why.",
            "short",
            {
                "{{reason}}": highest(without_workers(_rate("rejected")), "reason"),
                "unreadable {{field}}": highest(without_workers(_rate("unreadable_values")), "field"),
            },
            width=6,
        ),
        lines(
            "Lag",
            "Offsets not yet read, and predictions that wait for a joined label. Of several monitors, the slowest.",
            "short",
            {"{{topic}} {{figure}}": highest(without_workers(named(waiting)), "figure, topic")},
            width=6,
        ),
        lines(
            "Lost offsets",
            "Offsets deleted unread or skipped, and topic resets, since the process started. Of several, the most.",
            "short",
            {"{{topic}} {{figure}}": highest(named(lost), "figure, topic")},
            width=6,
        ),
    ]


def _series(name: str) -> str:
    return f"classifier_monitor_{name}{{{TARGETS}}}"


def _rate(counter: str) -> str:
    return f"rate({_series(f'{counter}_total')}[$__rate_interval])"


def _age(moment: str) -> str:
    return f"(time() - {_series(f'{moment}_timestamp_seconds')})"
