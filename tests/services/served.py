"""The monitor's own routes, serving what a `Rig` holds at the time on its clock."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

from werkzeug.serving import make_server

from monitor.outputs.prometheus import Exposition
from monitor.outputs.pulse import Pulse
from monitor.outputs.server import Board, create_app
from monitor.status import ServiceStatus, SourceStatus


def _app_of(rig):
    snapshot, pulse = rig.snapshot(ServiceStatus(rig.now, SourceStatus(), catching_up=False)), Pulse()
    app = create_app(Board(snapshot, Exposition(snapshot).render(snapshot), pulse))
    app.before_request_funcs[None].insert(0, pulse.waits)
    return app


@contextmanager
def served(rig):
    """`show` serves another rig at the same address."""
    server = make_server("127.0.0.1", 0, _app_of(rig), threaded=True)

    def show(other):
        server.app = _app_of(other)

    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield SimpleNamespace(address=f"127.0.0.1:{server.port}", url=f"http://127.0.0.1:{server.port}/", show=show)
    finally:
        server.shutdown()
