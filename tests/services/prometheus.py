"""A real Prometheus on loopback."""

import json
import subprocess
import urllib.error
import urllib.parse
import urllib.request

from tests.services import require, wait_until
from tests.services.server import Server

WHERE_FROM = "Prometheus (apt install prometheus)"


def promtool(*arguments, **options):
    return subprocess.run(
        [require("promtool", WHERE_FROM), *map(str, arguments)], capture_output=True, text=True, **options
    )


def scraping(*addresses):
    """A configuration that scrapes monitors each second."""
    job = {"job_name": "classifier-monitor", "static_configs": [{"targets": list(addresses)}]}
    return {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}


class Prometheus(Server):
    def __init__(self, config):
        super().__init__(require("prometheus", WHERE_FROM), config, "--storage.tsdb.path")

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
