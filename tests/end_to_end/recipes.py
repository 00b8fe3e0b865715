"""The settings and records that the page of recipes shows."""

import json
import re
from pathlib import Path

from tests.services.monitor import as_json, monitor

PAGE = Path(__file__).parents[2] / "docs" / "recipes.md"


def blocks(title, language):
    section = PAGE.read_text().split(f"\n## {title}\n")[1].split("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


def replay(session, **options):
    """Runs each command of a console block, and holds it to the output shown. `...` stands for any lines."""
    for command, shown in re.findall(r"^\$ monitor (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE):
        done = monitor(*command.split(), **options)
        pattern = "(?:.*\n)*".join(map(re.escape, shown.split("...\n")))
        assert shown and re.match(pattern, done.stdout + done.stderr), done.stdout + done.stderr


def recipe(title, folder, variant=0):
    """The flag for its settings, and its example records."""
    (folder / "monitor.yml").write_text(blocks(title, "yaml")[variant])
    lines = "".join(blocks(title, "json")).splitlines()
    return f"--config={folder / 'monitor.yml'}", list(map(json.loads, lines))


def report_of(config, events):
    lines = b"\n".join(as_json(events)).decode()
    return json.loads(monitor("report", "-", config, "--format=json", input=lines).stdout)
