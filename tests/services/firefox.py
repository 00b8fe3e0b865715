"""Headless Firefox, through geckodriver. Playwright can drive only its own build."""

import base64
import json
import subprocess
import urllib.request
from contextlib import contextmanager, suppress

from tests.services import free_port, require, wait_until

_NOTE_PROBLEMS = """
window.problems = [];
addEventListener("error", (event) => problems.push(event.message));
addEventListener("unhandledrejection", (event) => problems.push(String(event.reason)));
addEventListener("securitypolicyviolation", (event) => problems.push(event.violatedDirective));
"""


def _call(url, body=None, method=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    with urllib.request.urlopen(request, timeout=120) as answer:
        return json.load(answer)["value"]


class FirefoxTab:
    """`problems` holds what was thrown or refused since the page loaded."""

    def __init__(self, session):
        self._session = session

    def open(self, url):
        _call(f"{self._session}/url", {"url": url})
        _call(f"{self._session}/execute/sync", {"script": _NOTE_PROBLEMS, "args": []})
        return self

    @property
    def problems(self):
        return self.evaluate("window.problems")

    def evaluate(self, expression):
        return _call(f"{self._session}/execute/sync", {"script": f"return {expression}", "args": []})

    def photograph(self, path):
        path.write_bytes(base64.b64decode(_call(f"{self._session}/moz/screenshot/full")))


@contextmanager
def firefox():
    program, driver = require("firefox-esr", "Firefox ESR"), require("geckodriver", "geckodriver")
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def is_ready():
        with suppress(OSError):
            return _call(f"{url}/status")["ready"]

    with subprocess.Popen([driver, f"--port={port}", f"--websocket-port={free_port()}", "--log=fatal"]) as process:
        try:
            wait_until(is_ready)
            options = {"binary": program, "args": ["-headless", "--width=1400", "--height=1000"]}
            created = _call(f"{url}/session", {"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}})
            session = f"{url}/session/{created['sessionId']}"
            try:
                yield FirefoxTab(session)
            finally:
                _call(session, method="DELETE")
        finally:
            process.terminate()
