"""The read-only HTTP server. It serves what the ingestion thread last published, and never waits for that thread."""

import logging
import socket
import threading
from dataclasses import dataclass
from operator import attrgetter

import msgspec
from flask import Flask, Response, g, request
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from waitress.server import TcpWSGIServer

from monitor.errors import MonitorError
from monitor.outputs.examples_query import Refusal, examples_asked_for
from monitor.outputs.page.routes import page_routes
from monitor.outputs.pulse import STALLED_AFTER, Pulse
from monitor.outputs.report import Reports
from monitor.snapshot import Snapshot

_CONNECTIONS, _THREADS, _READERS = 100, 12, 8
_LIGHT_PATHS = ("/healthz", "/readyz", "/metrics")


@dataclass
class Board:
    """Where the loop posts, and the server reads."""

    snapshot: Snapshot
    exposition: bytes
    pulse: Pulse


def create_app(board: Board) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.register_blueprint(page_routes(lambda: board.snapshot))
    readers, reports = threading.Semaphore(_READERS), Reports(board.pulse.make_way)

    def plain(text: str, status: int = 200) -> Response:
        return Response(f"{text}\n", status, mimetype="text/plain")

    @app.before_request
    def refuse() -> Response | None:
        """Frozen figures must not look healthy, and slow requests must leave threads for the probes."""
        if not (board.pulse.is_alive if request.path == "/healthz" else board.pulse.is_fresh):
            stall = f"made no progress for {STALLED_AFTER:.0f} seconds"
            return plain(f"ingestion has {'ended' if board.pulse.has_ended else stall}", 503)
        if request.path not in _LIGHT_PATHS:
            g.is_reader = readers.acquire(blocking=False)
            return None if g.is_reader else plain(f"{_READERS} other requests are being answered: try again", 429)
        return None

    @app.after_request
    def leave_when_sent(response: Response) -> Response:
        if g.get("is_reader"):
            response.call_on_close(readers.release)
        return response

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
        return Response(reports.encoded(board.snapshot), mimetype="application/json")

    @app.get("/api/examples")
    def api_examples() -> Response:
        try:
            examples = examples_asked_for(board.snapshot, request.args.to_dict(flat=False))
        except Refusal as refusal:
            return plain(str(refusal), refusal.status)
        return Response(msgspec.json.encode(examples), mimetype="application/json")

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
    server = _Server(
        create_app(board),
        _sock=listener,
        bind_socket=False,
        sockinfo=(listener.family, listener.type, listener.proto, listener.getsockname()),
        ident="classifier-monitor",
        max_request_body_size=1024,
        threads=_THREADS,
        outbuf_overflow=2**25,  # A smaller one would send every large scrape through a temporary file.
        connection_limit=2 * _CONNECTIONS,
        asyncore_use_poll=True,
    )
    threading.Thread(target=server.run, name="http", daemon=True).start()


class _Server(TcpWSGIServer):
    def handle_accept(self) -> None:
        """waitress stops accepting at its limit, so the connections that have been idle longest make room."""
        channels = list(self.active_channels.values())  # type: ignore[attr-defined]  # Its stubs are wrong.
        idle = sorted(
            (each for each in channels if not (each.requests or each.total_outbufs_len)),
            key=attrgetter("last_activity"),
        )
        for channel in idle[: max(len(channels) - _CONNECTIONS, 0)]:
            channel.will_close = True
        super().handle_accept()
