"""An installed copy works away from the checkout. It borrows this environment's libraries, to stay quick."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.end_to_end.streams import confusion_of, stream
from tests.services import require
from tests.services.monitor import Service, as_json, result_in

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
PROGRAM = """
import json
import prometheus_client
from monitor import Monitor, evaluate
from monitor.river_metrics import ROCAUC

events = [json.loads(line) for line in open("events.jsonl")]
report = evaluate({name: [each[name] for each in events] for name in ("actual", "predicted", "score")})
live, registry, area = Monitor(), prometheus_client.CollectorRegistry(), ROCAUC()
registry.register(live.collector())
for each in events:
    live.update(each)
    area.update(each["actual"], each["score"])
gauge = registry.get_sample_value("classifier_roc_auc", {"model": "default", "window": "all", "class": "1"})
print(json.dumps([report.to_dict(), str(report), report.to_html(), gauge, area.get()]))
"""


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def wheel(folder):
    output_of(*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    """A repository of the files as they are now, committed or not."""
    git, repository = require("git", "git (apt install git)"), folder / "repository"
    for name in ("monitor", "config"):
        shutil.copytree(ROOT / name, repository / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], ["commit", "--message=The files under test"]):
        output_of(git, *author, *arguments, cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_runs_the_commands_and_the_python_api(source, tmp_path):
    target, events = tmp_path / "installed", stream(200)
    output_of(*PIP, "install", "--no-deps", "--target", target, source(tmp_path))
    (tmp_path / "events.jsonl").write_bytes(b"\n".join(as_json(events)))
    command, away = [target / "bin/monitor"], {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(target)}}
    assert output_of(sys.executable, "-c", "import monitor; print(monitor.__file__)", **away).startswith(str(target))

    with (
        Service("demo", command=command, **away) as demo,
        Service("run", "--input=events.jsonl", command=command, **away) as run,
    ):
        report = json.loads(output_of(*command, "report", "events.jsonl", "--format=json", **away))
        assert result_in(report)["confusion"] == result_in(run.report_at(200))["confusion"] == confusion_of(events)
        assert result_in(demo.report_at(1), model="shuttle")["labelled"] > 0
        assert demo.get("/")[0] == 200
    assert output_of(*command, "rules", **away) == (ROOT / "config/prometheus/rules.yml").read_text()

    of_frame, text, page, gauge, area = json.loads(output_of(sys.executable, "-c", PROGRAM, **away))
    assert result_in(of_frame)["confusion"] == confusion_of(events) and "200 events" in text and "Plotly" in page
    assert [gauge, area] == pytest.approx([result_in(report)["classes"]["1"]["roc_auc"]] * 2)
    assert (target / "monitor/py.typed").exists()
