"""How the rules and the dashboard tell a target's labels from the monitor's own."""

import re
from itertools import product

OWN = (
    *("model", "window", "class", "metric", "field", "segment", "version", "outcome", "actual", "predicted"),
    *("point", "goal", "reason", "kind", "topic", "partition", "role", "input_topic"),
)
"""The monitor's. Where a target has one too, Prometheus renames ours `exported_<name>`, unless it honors labels."""

REPLICA = (
    *("instance", "pod", "node", "host", "hostname", "version", "pod_name", "node_name", "kubernetes_pod_name"),
    *("kubernetes_node", "pod_template_hash", "controller_revision_hash", "statefulset_kubernetes_io_pod_name"),
    *("apps_kubernetes_io_pod_index", "topology_kubernetes_io_zone", "app_kubernetes_io_version", "helm_sh_chart"),
    *("container", "app_kubernetes_io_component"),  # A worker that has never answered passes for a monitor.
)
"""Those in which copies of one monitor differ. Any other keeps monitors apart, so that none hides another's trouble."""

ENVIRONMENT = ("job", "cluster", "namespace", "kubernetes_namespace", "env", "environment", "topic")
"""Those that keep monitors apart even where PromQL or Alertmanager cannot be told "any other"."""


def with_exported(labels: str) -> str:
    """A list of labels, with both names of each of ours."""
    return re.sub(r"\w+", lambda name: f"{name[0]}, exported_{name[0]}" if name[0] in OWN else name[0], labels)


def either_name(matchers: list[str]) -> list[list[str]]:
    """The lists of matchers that together select by our labels, whether or not Prometheus has renamed them."""
    ways = [[[each, f'exported_{label_of(each)}=""'], [f"exported_{each}"]] for each in matchers]
    for matcher, (_, renamed) in zip(matchers, ways, strict=True):
        if "!" in matcher.partition('"')[0]:  # It would also match where there is no such label.
            renamed.append(f'exported_{label_of(matcher)}!=""')
    return [[matcher for part in way for matcher in part] for way in product(*ways)]


def label_of(matcher: str) -> str:
    return re.split("[=!]", matcher)[0]
