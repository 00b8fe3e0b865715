"""Types the tutorial's commands into a shell, and holds them to the output that it shows."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.services import free_port, require
from tests.services.prometheus import WHERE_FROM

DOCS = Path(__file__).parents[2] / "docs"
FILES = re.compile(r"as `([\w.]+)`:\n\n```yaml\n(.*?)```", re.DOTALL)
SESSIONS = re.compile(r"```console\n(.*?)```", re.DOTALL)
COMMANDS = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
JOB_NOTICES = re.compile(r"^\[\d+\].*\n", re.MULTILINE)
# Times, and the figures of a stream that is still running. A gauge's 0 or 1 must be as shown.
VARIES_WHEN_LIVE = re.compile(r"\d{4}-\d\d-\d\d [\d:,]+|(?<=@\[)[\d.]+|\b0\.\d{2,}|\d+(?= positives)")


@contextmanager
def shell(folder):
    """Gives a function that runs a line and returns its output. Its `monitor` and `python` are those under test."""
    start = f"""
        set -m
        trap 'for job in $(jobs -p); do kill -9 -- -$job; done' EXIT
        shopt -s expand_aliases
        alias python='"{sys.executable}"' monitor='"{sys.executable}" -m monitor'
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(["bash"], cwd=folder, env=os.environ | {"no_proxy": "127.0.0.1"}, **pipes) as bash:
        bash.stdin.write(start)

        def run(line):
            bash.stdin.write(f"{{ {line}\n}} > .output 2>&1 < /dev/null; echo\n")
            assert bash.stdout.readline(), "the shell exited"
            return JOB_NOTICES.sub("", (folder / ".output").read_text())

        yield run


def pattern_of(shown, is_live):
    def exact(text):
        return r"[\d.,: -]+".join(map(re.escape, VARIES_WHEN_LIVE.split(text) if is_live else [text]))

    return "(?s:.*)".join(map(exact, shown.split("...")))


def test_the_tutorial_goes_from_a_csv_to_an_alert_and_on_to_kafka(broker, tmp_path):
    require("prometheus", WHERE_FROM), require("promtool", WHERE_FROM), require("curl", "curl")
    own = {":8710": f":{free_port()}", ":9190": f":{free_port()}", "localhost:9092": broker.address}
    topic = broker.create_topic()
    own |= {f"{lead} payments": f"{lead} {topic}" for lead in ("--topic", "records to")}
    page = re.sub("|".join(own), lambda found: own[found[0]], (DOCS / "tutorial.md").read_text())
    shutil.copy(DOCS / "simulate.py", tmp_path)
    for name, text in FILES.findall(page):
        (tmp_path / name).write_text(text)
    steps = [step for session in SESSIONS.findall(page) for step in COMMANDS.findall(session)]
    assert len(steps) == page.count("\n$ ") and any('alertstate="firing"' in shown for _, shown in steps)

    with shell(tmp_path) as run:
        is_live = False
        for command, shown in steps:
            is_live |= command.endswith("&")
            # A reader would look again, too.
            deadline = time.monotonic() + 60 * command.startswith(("curl", "grep", "promtool"))
            while not re.fullmatch(pattern_of(shown, is_live), output := run(command)):
                assert time.monotonic() < deadline, f"$ {command}\n{output}"
                time.sleep(0.3)
    assert "<html" in (tmp_path / "report.html").read_text()
