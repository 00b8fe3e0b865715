"""Plays a scenario under the target labels that Kubernetes gives, and under every one that collides with ours."""

import re
from dataclasses import replace

from tests.deployment.files import SOURCE_RULES
from tests.deployment.scenario import Alert, labelled, scraped, target
from tools.labels import OWN

COLLIDING = {name: f"their {name}" for name in OWN} | {"role": "worker"}
HONORS_LABELS = {"renamed": False, "honored": True}


def in_environments(scenario):
    """Beside the scenario itself, three namespaces share a job and its instances' names. In two of them it happens
    again, on a node for each instance, and must raise the same alerts in the same words. The third is healthy.
    """
    if any("job" not in each.labels for alerts in scenario.firing.values() for each in alerts):
        return scenario  # It is about there being no monitor anywhere.
    series, firing = dict(scenario.series), {minute: list(alerts) for minute, alerts in scenario.firing.items()}
    places = set()
    for namespace, honor in HONORS_LABELS.items():
        for (name, labels), value in scenario.series.items():
            ours = dict(labels)
            job, instance = f"{ours.pop('job')}/shared", ours.pop("instance")
            theirs = COLLIDING | {"job": job, "namespace": namespace, "instance": instance, "node": f"of {instance}"}
            series |= labelled({(name, tuple(ours.items())): value}, theirs, honor)
            places.add((job, instance))
        for minute, alerts in scenario.firing.items():
            firing[minute] += [_moved(each, namespace, honor) for each in alerts]
    for job, instance in places:
        series |= target(job=job, instance=instance, namespace="healthy")
    return replace(scenario, series=series, firing=firing)


def _moved(alert, namespace, honor):
    ours = dict(alert.labels)
    job = ours.pop("job")
    theirs = {"job": f"{job}/shared", "namespace": namespace}
    if instance := ours.pop("instance", None):
        theirs |= COLLIDING | {"instance": instance, "node": f"of {instance}"}
    else:
        expression = next(rule["expr"] for rule in SOURCE_RULES if rule.get("alert") == alert.name)
        summed_over = re.findall(r"\w+", " ".join(re.findall(r"without \((.*?)\)", expression)))
        theirs |= {name: value for name, value in COLLIDING.items() if name not in ("version", *summed_over)}
    description = alert.description and alert.description.replace(f'"{job}"', f'"{job}/shared"')
    return Alert(alert.name, scraped(ours, theirs, honor), description)
