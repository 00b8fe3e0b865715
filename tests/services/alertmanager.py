"""A real Alertmanager on loopback, and a webhook for it to deliver to."""

import json
import shutil
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.services import require, wait_until
from tests.services.server import Server

WHERE_FROM = "Alertmanager (apt install prometheus-alertmanager)"


class Alertmanager(Server):
    def __init__(self, config):
        # Debian gives it the longer name.
        program = shutil.which("alertmanager") or require("prometheus-alertmanager", WHERE_FROM)
        super().__init__(program, config, "--storage.path", "--cluster.listen-address=")

    def alerts(self):
        """The alerts that it holds, muted or not."""
        return json.loads(self._call())

    def post(self, alerts):
        self._call(json.dumps(alerts).encode())

    def _call(self, body=None):
        request = urllib.request.Request(f"{self.url}/api/v2/alerts", body, {"Content-Type": "application/json"})

        def answer():
            assert self._process.poll() is None, "Alertmanager exited"
            try:
                with urllib.request.urlopen(request) as reply:
                    return [reply.read()]
            except urllib.error.HTTPError:
                raise
            except urllib.error.URLError:
                return None

        return wait_until(answer)[0]


class Webhook:
    """`alerts` holds each alert of each notification, in order."""

    def __enter__(self):
        alerts = self.alerts = []

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                alerts.extend(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alerts"])
                self.send_response(200)
                self.end_headers()

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/"
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def wait_for(self, status, name, timeout=60):
        def delivered():
            return [each for each in self.alerts if (each["status"], each["labels"]["alertname"]) == (status, name)]

        return wait_until(delivered, timeout)[0]
