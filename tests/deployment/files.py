"""The committed files, and the changes of address that let them run outside containers."""

import json
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
RULES = ROOT / "config/prometheus/rules.yml"
DASHBOARD = ROOT / "config/grafana/dashboards/classifier-monitor.json"
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def read(path):
    return yaml.load((ROOT / path).read_text(), LOADER)


SOURCE_RULES = [rule for group in read("tools/rules/source.yml")["groups"] for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for group in read(RULES)["groups"] for rule in group["rules"] if "alert" in rule}
PANELS = {panel["title"]: panel for panel in json.loads(DASHBOARD.read_text())["panels"] if panel["type"] != "row"}
VARIABLES = {each["name"]: each for each in json.loads(DASHBOARD.read_text())["templating"]["list"]}


def prometheus_config(monitors, alertmanager):
    config = read("config/prometheus/prometheus.yml")
    config["rule_files"] = [str(RULES.parent / name) for name in config["rule_files"]]
    config["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"] = [alertmanager.address]
    [job] = config["scrape_configs"]
    job["static_configs"][0]["targets"] = [each.address for each in monitors]
    del job["dns_sd_configs"]  # That name exists only inside the compose network.
    return config


def alertmanager_config(url):
    config = read("config/alertmanager/alertmanager.yml")
    [receiver] = config["receivers"]
    receiver["webhook_configs"][0]["url"] = url
    return config
