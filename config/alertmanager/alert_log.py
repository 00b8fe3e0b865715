"""The compose stack's stand-in for a pager: prints each alert that Alertmanager delivers. Takes HOST and PORT."""

import signal
import sys

from flask import Flask, request
from waitress import serve

app = Flask(__name__)


@app.get("/healthz")
def healthz() -> str:
    return "ok\n"


@app.post("/")
def print_alerts() -> str:
    for alert in request.get_json()["alerts"]:
        labels = alert["labels"]
        print(alert["status"], labels["severity"], labels["alertname"], alert["annotations"]["description"], flush=True)
    return ""


if __name__ == "__main__":
    # A container's first process ignores every signal for which it has no handler.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    serve(app, host=sys.argv[1], port=sys.argv[2])
