import json
import os
import re
import tomllib
from contextlib import ExitStack

import pytest
import yaml

from monitor.commands.rules import rules_as
from tests.deployment.files import DASHBOARD, LOADER, ROOT, read
from tests.deployment.model_scenarios import objective, recall_low
from tests.deployment.scenario import WORKER, Scenario, after, alert, target
from tests.services import wait_until
from tests.services.kubernetes import ApiServer, helm
from tests.services.monitor import Service, as_json, result_in, settings_file
from tools.rules import EVERY_JOB

CHART = ROOT / "charts/classifier-monitor"
LEAST = {"image": {"repository": "example.com/ml/classifier-monitor"}, "settings": "positive: fraud\n"}
RUNBOOKS = "https://example.com/it's%20ours/runbooks.md?at=1&plain=0"
MOST = {
    "image": LEAST["image"] | {"tag": "007", "pullSecrets": ["123"]},
    "settings": "kafka: {summary_topic: summaries, group: ours}\n",
    "env": [{"name": "CLIENT", "valueFrom": {"secretKeyRef": {"name": "kafka.login", "key": "client"}}}],
    "secrets": ["kafka.login"],
    "monitor": {"replicas": 2, "storageClass": "1", "startupSeconds": 10_000_000},
    "workers": {"replicas": 3},
    "podLabels": {"team": "no"},
    "podAnnotations": {"note": "{{ a }}: b"},
    "nodeSelector": {"ssd": "true"},
    "tolerations": [{"operator": "Exists"}],
    "podMonitor": {"labels": {"release": "stack"}},
    "prometheusRule": {"labels": {"release": "stack"}, "runbookUrl": RUNBOOKS},
}


@pytest.fixture
def render(tmp_path):
    """A release's resources by kind; ConfigMaps by the end of their name."""

    def rendered(values, release="fraud", namespace="ml"):
        text = helm("template", release, CHART, "-n", namespace, "-f", settings_file(tmp_path, **values)).stdout
        return {
            each["metadata"]["name"].partition(".")[2] or each["kind"]: each for each in yaml.load_all(text, LOADER)
        }

    return rendered


@pytest.mark.parametrize("values", [{}, MOST], ids=["defaults", "most"])
def test_helm_lint_passes(values, tmp_path):
    helm("lint", "--strict", CHART, "-f", settings_file(tmp_path, **values))


def test_it_has_the_products_version():
    chart, project = read(CHART / "Chart.yaml"), tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert chart["version"] == chart["appVersion"] == project["version"]


@pytest.mark.parametrize(
    "values, words",
    [
        ({"image": {}}, "Set image.repository"),
        ({"settings": ""}, "Set settings"),
        ({"settings": {"positive": "NO"}}, "settings must be text"),
        ({"settings": "monitor.yml"}, "settings is not a YAML mapping"),
        ({"settings": "state_dir: /data"}, "Remove `state_dir`"),
        ({"settings": "kafka: {summary_topic: summaries}", "workers": {"replicas": 2}}, "Workers need"),
        ({"prometheusRule": {"runbookUrl": "https://a/{{ .x }}"}}, "prometheusRule.runbookUrl takes"),
        ({"worker": {"replicas": 2}}, "'worker' not allowed"),
    ],
)
def test_values_that_cannot_work_are_refused(values, words, tmp_path):
    assert words in helm("template", CHART, "-f", settings_file(tmp_path, **LEAST | values), status=1).stderr


def operators_kind(kind):
    """A stand-in for the operator's definition, under which the server checks only the name and the metadata."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": kind, "plural": plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {"group": "monitoring.coreos.com", "scope": "Namespaced", "names": names, "versions": [version]},
    }


@pytest.fixture(scope="module")
def server():
    with ApiServer() as running:
        metadata = {"name": "ml", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        assert running.refusal({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}) is None
        for kind in ("PodMonitor", "PrometheusRule"):
            assert running.refusal(operators_kind(kind)) is None
            wait_until(lambda kind=kind: kind in running.call("/apis/monitoring.coreos.com/v1")[1])
        yield running


def first_pod(workload):
    """As its controller would make it."""
    name, template = workload["metadata"]["name"], workload["spec"]["template"]
    claims = [each["metadata"]["name"] for each in workload["spec"].get("volumeClaimTemplates", [])]
    volumes = [{"name": each, "persistentVolumeClaim": {"claimName": f"{each}-{name}-0"}} for each in claims]
    revision = {"controller-revision-hash": f"{name}-0123456789"} if claims else {}
    metadata = template["metadata"] | {"name": f"{name}-0", "labels": template["metadata"]["labels"] | revision}
    spec = template["spec"] | {"volumes": template["spec"]["volumes"] + volumes}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


@pytest.mark.parametrize("values, release", [(LEAST, "123"), (MOST, "v1.2-" + "long" * 12)], ids=["least", "most"])
def test_an_api_server_accepts_every_field_and_admits_the_pods_as_restricted(server, render, values, release):
    resources = render(values, release)
    workloads = [resources[kind] for kind in ("StatefulSet", "Deployment") if kind in resources]
    assert (len(resources), len(workloads)) == ((7, 2) if values is MOST else (6, 1))
    for resource in [*resources.values(), *map(first_pod, workloads)]:
        assert server.refusal(resource, "ml", dry_run=True) is None

    pod = first_pod(resources["StatefulSet"])
    assert "unknown field" in server.refusal(pod | {"spec": pod["spec"] | {"volume": []}}, "ml")
    assert "violates PodSecurity" in server.refusal(pod | {"spec": pod["spec"] | {"securityContext": {}}}, "ml")


def test_the_documented_example_installs_and_new_settings_replace_its_pods(server, tmp_path):
    page = (ROOT / "docs/kubernetes.md").read_text()
    (values := tmp_path / "values.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])

    def pods_after(*more):
        helm("upgrade", "--install", "fraud", CHART, "-n", "ml", "-f", values, *more, server=server)
        stored = json.loads(server.call("/apis/apps/v1/namespaces/ml/statefulsets/classifier-monitor-fraud")[1])
        return stored["spec"]["template"]

    assert pods_after() != pods_after("--set-file", f"settings={ROOT / 'config/monitor.yml'}")


def natively(workload, resources, secret, root):
    """Its container's command, with each mount laid out under `root`."""
    pod = first_pod(workload)["spec"]
    [container], volumes = pod["containers"], {each["name"]: each for each in pod["volumes"]}
    mounts = {each["mountPath"]: volumes[each["name"]] for each in container["volumeMounts"]}
    assert "emptyDir" in mounts.pop("/tmp")

    def moved(text):
        return re.sub("|".join(mounts), lambda path: f"{root}{path[0]}", text)

    sources = {each["metadata"]["name"]: each.get("data") for each in [*resources.values(), secret]}
    for path, volume in mounts.items():
        (folder := root / path[1:]).mkdir(parents=True)
        source = volume.get("configMap", {}).get("name") or volume.get("secret", {}).get("secretName")
        for name, text in sources[source].items() if source else ():
            (folder / name).write_text(moved(text))
    variables = {
        each["name"]: moved(each.get("value") or secret["data"][each["valueFrom"]["secretKeyRef"]["key"]])
        for each in container["env"]
    }
    arguments, [port] = list(map(moved, container["args"])), container["ports"]
    arguments.remove(f"0.0.0.0:{port['containerPort']}"), arguments.remove("--listen")
    probes = [container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness")]
    assert {each["port"] for each in probes} == {port["name"]}
    return Service(*arguments, env=os.environ | variables), [each["path"] for each in probes]


def test_the_rendered_commands_count_events_and_answer_their_probes(broker, render, tmp_path):
    topic, summaries = broker.create_topic(), broker.create_topic()
    settings = f"""
kafka:
  bootstrap_servers: {broker.address}
  topic: {topic}
  summary_topic: {summaries}
  group: {topic}
  properties:
    client.id: ${{env:CLIENT}}
    compression.type: ${{file:/etc/secrets/kafka.login/compression}}
classes: [007, NO, "{{{{ é }}}}"]
"""
    secret = {"metadata": {"name": "kafka.login"}, "data": {"client": "ours", "compression": "gzip"}}
    resources = render(MOST | {"settings": settings})
    assert resources["settings"]["data"] == {"settings.yml": settings}
    broker.produce(topic, as_json([{"actual": "007", "predicted": "NO"}] * 5))
    pods = [natively(resources[kind], resources, secret, tmp_path / kind) for kind in ("StatefulSet", "Deployment")]
    with ExitStack() as running:
        for service, _ in pods:
            running.push(service.start(wait=False))
        for service, paths in pods:
            wait_until(lambda service=service, paths=paths: all(service.get(path)[0] == 200 for path in paths), 60)
        assert result_in(pods[0][0].report_at(5))["confusion"] == {"007": {"NO": 5}}
    assert (tmp_path / "StatefulSet/var/lib/classifier-monitor/state.sqlite").exists()


def target_labels(resources, kind, pod):
    """Those that the operator gives a pod's target, after the PodMonitor's own relabelling."""
    monitor, template = resources["PodMonitor"], resources[kind]["spec"]["template"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= template["metadata"]["labels"].items()
    [endpoint], [container] = monitor["spec"]["podMetricsEndpoints"], template["spec"]["containers"]
    assert endpoint["port"] == container["ports"][0]["name"]
    labels = {"namespace": monitor["metadata"]["namespace"], "pod": pod, "container": container["name"]}
    for step in endpoint["relabelings"]:
        if step["action"] == "labeldrop":
            del labels[step["regex"]]
        else:
            source = step.get("sourceLabels", [""])[0]
            labels[step["targetLabel"]] = step.get("replacement") or {"__meta_kubernetes_pod_name": pod}[source]
    return labels


def test_releases_in_one_cluster_alert_once_each_for_their_own_pods(render, tmp_path):
    places = [("fraud", "ml"), ("fraud", "staging"), ("spam", "ml"), ("unscheduled", "ml")]
    releases = [render(MOST, *each) for each in places]
    files = [tmp_path / f"{number}.json" for number in range(len(releases))]
    for file, resources in zip(files, releases, strict=True):
        file.write_text(json.dumps(resources["PrometheusRule"]["spec"]))
    breached, crashing, lost, _ = releases
    series = (
        target(objective(1), **target_labels(breached, "StatefulSet", "m-0"))
        | target(objective(1), **target_labels(breached, "StatefulSet", "m-1"))
        | target(up=0, **target_labels(crashing, "StatefulSet", "m-0"))
        | target(up=after(2, None, 1), **target_labels(lost, "StatefulSet", "s-0"))
        | target(base=WORKER, **target_labels(lost, "Deployment", "w"))
    )
    own = [
        {"job": f"classifier-monitor/{namespace}/{release}", "namespace": namespace} for release, namespace in places
    ]
    expected = [recall_low(**own[0]), alert("ClassifierMonitorDown", **own[1])]
    expected += [alert("ClassifierMonitorAbsent", **each) for each in own[2:]]
    Scenario("", "", series, {10: expected}).play(tmp_path, files)
    assert len({name for each in releases for name in each["dashboard"]["data"]}) == len(releases)


def test_the_rules_and_the_dashboard_are_those_that_the_commands_print(render):
    resources, job = render(MOST), "classifier-monitor/ml/fraud"
    printed = yaml.safe_load(rules_as("prometheusrule", RUNBOOKS))["spec"]
    for rule in (each for group in printed["groups"] for each in group["rules"]):
        assert not re.search(rf"classifier[\w:]+(?![\w:]|\{{{EVERY_JOB})", rule["expr"]), "it would read every release"
        rule["expr"] = rule["expr"].replace(EVERY_JOB, f'job="{job}", namespace="ml"')
    assert resources["PrometheusRule"]["spec"] == printed

    [(name, text)] = resources["dashboard"]["data"].items()
    own, dashboard = json.loads(text), json.loads(DASHBOARD.read_text())
    assert (own.pop("uid") + ".json", own.pop("title")) == (name, "Classifier monitor: ml/fraud")
    fixed = own["templating"]["list"].pop(1)
    assert (fixed["name"], fixed["type"], fixed["query"]) == ("job", "constant", job)
    del dashboard["uid"], dashboard["title"], dashboard["templating"]["list"][1]
    assert own == dashboard
    # `kubectl apply` keeps a copy in an annotation, which has this limit.
    assert len(json.dumps(resources["dashboard"])) < 256 * 1024
