"""A real Prometheus on loopback."""

import json
import subprocess
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import yaml

from tests.services import free_port, require, wait_until

WHERE_FROM = "Prometheus (apt install prometheus)"


def promtool(*arguments, **options):
    return subprocess.run(
        [require("promtool", WHERE_FROM), *map(str, arguments)], capture_output=True, text=True, **options
    )


def scraping(*addresses):
    """A configuration that scrapes monitors each second."""
    job = {"job_name": "classifier-monitor", "static_configs": [{"targets": list(addresses)}]}
    return {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}


class Prometheus:
    def __init__(self, config):
        self._program = require("prometheus", WHERE_FROM)
        self._config = config
        self.url = f"http://127.0.0.1:{free_port()}"

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="prometheus-")
        folder = Path(self._folder.name)
        (folder / "prometheus.yml").write_text(yaml.safe_dump(self._config))
        arguments = [
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address={self.url.removeprefix('http://')}",
            "--log.level=warn",
        ]
        self._process = subprocess.Popen([self._program, *arguments])
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()

    def api(self, path, **parameters):
        """The answer's data, once the server is up."""

        def answer():
            assert self._process.poll() is None, "Prometheus exited"
            try:
                with urllib.request.urlopen(f"{self.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}") as reply:
                    return json.load(reply)
            except urllib.error.HTTPError as error:
                assert error.code == 503, error.read()
            except urllib.error.URLError:
                pass

        return wait_until(answer)["data"]

    def query(self, expression):
        """Each series' labels and value."""
        return [(each["metric"], float(each["value"][1])) for each in self.api("query", query=expression)["result"]]

    def value(self, expression):
        """The value of a query that gives one series; None if it gives none."""
        found = self.query(expression)
        assert len(found) <= 1, found
        return found[0][1] if found else None
