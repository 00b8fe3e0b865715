"""The read-only HTTP server. It serves what the ingestion thread last published, and never waits for that thread."""

import logging
import socket
import threading
import time
from dataclasses import dataclass, field

import msgspec
from flask import Flask, Response
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from waitress.server import create_server

from monitor.errors import MonitorError
from monitor.outputs.page.routes import page_routes
from monitor.outputs.report import report
from monitor.snapshot import Snapshot

STALLED_AFTER = 30.0


@dataclass
class Board:
    """Where the ingestion thread posts, and the server reads."""

    snapshot: Snapshot
    exposition: bytes
    heartbeat: float = field(default_factory=time.monotonic)

    @property
    def is_stalled(self) -> bool:
        return time.monotonic() - self.heartbeat > STALLED_AFTER


def create_app(board: Board) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.register_blueprint(page_routes(lambda: board.snapshot))

    def plain(text: str, status: int = 200) -> Response:
        return Response(f"{text}\n", status, mimetype="text/plain")

    @app.before_request
    def refuse_frozen_figures() -> Response | None:
        return (
            plain(f"ingestion has made no progress for {STALLED_AFTER:.0f} seconds", 503) if board.is_stalled else None
        )

    @app.after_request
    def keep_text_as_text(response: Response) -> Response:
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(board.exposition, content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    def healthz() -> Response:
        return plain("ok")

    @app.get("/readyz")
    def readyz() -> Response:
        service = board.snapshot.service
        if service is None or service.source.connected:
            return plain("ready")
        return plain(service.source.problem or "not connected yet", 503)

    @app.get("/api/report")
    def api_report() -> Response:
        return Response(msgspec.json.encode(report(board.snapshot)), mimetype="application/json")

    return app


def listen(address: str) -> socket.socket:
    """Binds `host:port`. It is done first, so that a busy port is reported before any state is touched."""
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdecimal() and int(port) < 2**16):
        raise MonitorError(f"--listen takes HOST:PORT, such as 127.0.0.1:8710, not {address!r}")
    host = host.strip("[]") or "127.0.0.1"
    try:
        return socket.create_server((host, int(port)), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        raise MonitorError(f"Cannot listen on {address}: {error}. Choose another address with --listen.") from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(listener: socket.socket, board: Board) -> None:
    """Serves in the background until the process ends."""
    logging.getLogger("waitress").setLevel(logging.ERROR)
    server = create_server(
        create_app(board), sockets=[listener], ident="classifier-monitor", max_request_body_size=1024
    )
    threading.Thread(target=server.run, name="http", daemon=True).start()
