"""The real `monitor` command, run as a user would run it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.services import free_port, wait_until

COMMAND = [sys.executable, "-m", "monitor"]


def monitor(*arguments, status=0, input=None, **options):
    """Run a command to its end, and check its exit status."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, input=input, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def settings_file(folder, **settings):
    path = Path(tempfile.mkstemp(".yml", dir=folder)[1])
    path.write_text(yaml.safe_dump(settings, sort_keys=False))
    return path


def as_json(events):
    return [json.dumps(event).encode() for event in events]


def result_in(report, window="all", model="default", segment=None):
    [found] = (
        each
        for each in report["results"]
        if (each["model"], each["window"], each["segment"]) == (model, window, segment or {})
    )
    return found


def series_in(exposition):
    return [sample for family in text_string_to_metric_families(exposition) for sample in family.samples]


def value_in(series, name, **labels):
    """The one series with this name and these labels, or None. `class_` stands for `class`."""
    wanted = {key.rstrip("_"): value for key, value in labels.items()}.items()
    found = [each.value for each in series if each.name == name and wanted <= each.labels.items()]
    assert len(found) <= 1, f"{len(found)} series match"
    return found[0] if found else None


class Service:
    """`monitor run`, `demo` or `worker` on a free port. It can be stopped, killed and started again."""

    def __init__(self, *arguments, command=COMMAND, **options):
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self._arguments = [*command, *map(str, arguments), "--listen", self.address]
        self._options = options
        self._folder = tempfile.TemporaryDirectory(prefix="monitor-")
        self._log = Path(self._folder.name, "log")
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *exception):
        self.kill()
        print(self.log, file=sys.stderr)
        self._folder.cleanup()

    @property
    def log(self):
        return self._log.read_text()

    def start(self, wait=True):
        options = {"env": os.environ | {"XDG_STATE_HOME": self._folder.name}, "stdin": subprocess.PIPE} | self._options
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._arguments, stdout=log, stderr=log, **options)
        if wait:
            try:
                wait_until(lambda: self.get("/healthz")[0] == 200, 60)
            except BaseException:
                self.kill()
                raise
        return self

    def stop(self, number=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(number)
        return self.process.wait(30)

    def kill(self):
        self.process.kill()
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()

    def write(self, events):
        """For `run --input -`."""
        self.process.stdin.write(b"".join(line + b"\n" for line in as_json(events)))
        self.process.stdin.flush()

    def get(self, path):
        """The status and the text; the status is None while nothing listens."""
        assert self.process.poll() is None, f"The monitor exited:\n{self.log}"
        try:
            with urllib.request.urlopen(self.url + path, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except (urllib.error.URLError, ConnectionError):
            return None, ""

    def report(self):
        return json.loads(self.get("/api/report")[1])

    def report_when(self, predicate, timeout=60):
        return wait_until(lambda: predicate(report := self.report()) and report, timeout)

    def report_at(self, events, timeout=60):
        """The report, once it counts at least so many events."""
        return self.report_when(lambda report: report["events"] >= events, timeout)

    def series(self):
        return series_in(self.get("/metrics")[1])

    def value(self, name, **labels):
        return value_in(self.series(), name, **labels)
