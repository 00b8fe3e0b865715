"""What can be checked of the compose stack and its image without Docker."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.deployment.files import DASHBOARD, ROOT, RULES, read
from tests.services import require
from tests.services.monitor import monitor

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def resolved(*options):
    program = require("docker-compose", "Docker Compose 2 (conda-forge has docker-compose)")
    done = subprocess.run([program, *options, "config", "--format", "json"], cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


@pytest.fixture(scope="module")
def services():
    return resolved("--profile", "scale")


def on_host(service, path):
    """The file in the checkout that a container sees at this path."""
    [mount] = (
        each for each in service["volumes"] if each["type"] == "bind" and Path(path).is_relative_to(each["target"])
    )
    return Path(mount["source"], Path(path).relative_to(mount["target"]))


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert len({port["published"] for port in ports}) == len(ports)


def test_images_are_pinned(services):
    images = [service["image"] for service in services.values() if "build" not in service]
    for image in [*images, *re.findall(r"^FROM (\S+)", DOCKERFILE, re.MULTILINE)]:
        assert re.fullmatch(r"[\w/]+:v?\d+\.\d+\.\d+[\w-]*", image)


def test_every_server_has_a_health_check(services):
    assert "/healthz" in DOCKERFILE.partition("HEALTHCHECK")[2]
    from_image = {name for name, service in services.items() if "build" in service and "healthcheck" not in service}
    own = {name for name, service in services.items() if "test" in service.get("healthcheck", {})}
    assert set(services) - own - from_image == {"demo", "topics"}
    assert {services[name]["command"][0] for name in from_image} == {"run", "worker"}


def test_each_monitor_keeps_its_state_on_a_volume_that_its_user_owns(services):
    folder = re.search(r"MONITOR_DEFAULT_STATE_DIR=(\S+)", DOCKERFILE)[1]
    uid, user = re.search(r"useradd --uid ([1-9]\d*) .* (\w+) \\", DOCKERFILE).groups()
    assert f"install -d -o {user} -g {user} {folder}" in DOCKERFILE
    assert f"\nUSER {uid}:" in DOCKERFILE
    mounts = [each for name in ("monitor", "merger") for each in services[name]["volumes"] if each["target"] == folder]
    assert len({each["source"] for each in mounts if each["type"] == "volume"}) == 2


def test_prometheus_expects_the_scale_profile_only_when_it_runs(services):
    [job] = read("config/prometheus/prometheus.yml")["scrape_configs"]
    plain = resolved()
    assert {target.split(":")[0] for each in job["static_configs"] for target in each["targets"]} <= set(plain)
    [lookup] = job["dns_sd_configs"]
    found = {name for name, each in services.items() if each["networks"]["default"] == {"aliases": lookup["names"]}}
    assert found == set(services) - set(plain) == {"worker", "merger"}


def test_addresses_name_services_and_the_ports_that_they_check(services):
    [alertmanager] = read("config/prometheus/prometheus.yml")["alerting"]["alertmanagers"]
    for address in (
        alertmanager["static_configs"][0]["targets"][0],
        read("config/alertmanager/alertmanager.yml")["receivers"][0]["webhook_configs"][0]["url"],
        read("config/grafana/provisioning/datasources/prometheus.yml")["datasources"][0]["url"],
    ):
        host, port = re.search(r"([\w-]+):(\d+)", address).groups()
        assert f":{port}/" in services[host]["healthcheck"]["test"][-1]
    brokers = read("config/compose.yml")["kafka"]["bootstrap_servers"]
    assert f"://{brokers}," in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def test_containers_find_their_files(services):
    assert on_host(services["prometheus"], "/etc/prometheus/rules.yml") == RULES
    assert on_host(services["alertmanager"], "/etc/alertmanager/alertmanager.yml").is_file()
    assert on_host(services["alert-log"], services["alert-log"]["entrypoint"][1]).is_file()
    for name in ("demo", "monitor", "worker", "merger"):
        assert on_host(services[name], services[name]["environment"]["MONITOR_CONFIG"]).is_file()
    grafana = services["grafana"]
    [provider] = read(on_host(grafana, "/etc/grafana/provisioning/dashboards/classifier-monitor.yml"))["providers"]
    assert on_host(grafana, provider["options"]["path"]) == DASHBOARD.parent
    assert on_host(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]) == DASHBOARD


def test_grafana_gets_every_provisioning_file_and_keeps_its_own_folders(services):
    mounts = [each for each in services["grafana"]["volumes"] if each["target"].startswith("/etc/grafana/provisioning")]
    files = (ROOT / "config/grafana").glob("provisioning/*/*")
    assert {each["target"]: Path(each["source"]) for each in mounts} == {
        f"/etc/{file.relative_to(ROOT / 'config')}": file for file in files
    }


@pytest.mark.parametrize("command, path", [("rules", RULES), ("dashboard", DASHBOARD)])
def test_the_commands_print_the_files_that_the_stack_uses(command, path):
    assert monitor(command).stdout == path.read_text()
    assert f"!{path.relative_to(ROOT)}" in (ROOT / ".dockerignore").read_text().splitlines()
