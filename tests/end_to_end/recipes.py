"""The settings and records that the page of recipes shows."""

import json
import re
from pathlib import Path

from tests.services.monitor import as_json, monitor

PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"


def recipe(title, folder, variant=0):
    """The flag for its settings, and its example records."""
    section = PAGE.read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    settings = re.findall(r"```yaml\n(.*?)```", section, re.DOTALL)[variant]
    (folder / "monitor.yml").write_text(settings)
    lines = "".join(re.findall(r"```json\n(.*?)```", section, re.DOTALL)).splitlines()
    return f"--config={folder / 'monitor.yml'}", list(map(json.loads, lines))


def report_of(config, events):
    lines = b"\n".join(as_json(events)).decode()
    return json.loads(monitor("report", "-", config, "--format=json", input=lines).stdout)
