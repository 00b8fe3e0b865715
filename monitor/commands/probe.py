"""The image's health check: `python -m monitor.commands.probe PATH` asks the address that the settings name."""

import os
import sys
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from monitor.config.load import load_settings
from monitor.errors import MonitorError

_LOOPBACK_FOR = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]", "::": "[::1]"}


def probe(path: str) -> str | None:
    """What is wrong, if anything."""
    config = os.environ.get("MONITOR_CONFIG")
    try:
        host, _, port = load_settings(Path(config) if config else None).listen.rpartition(":")
        connection = HTTPConnection(f"{_LOOPBACK_FOR.get(host, host)}:{port}")
        connection.request("GET", path)
        answer = connection.getresponse()
        return None if answer.status == 200 else answer.read().decode(errors="replace").strip()
    except (MonitorError, OSError, HTTPException) as error:
        return f"{path} cannot be reached: {error}"


if __name__ == "__main__":
    sys.exit(probe(sys.argv[1]))
