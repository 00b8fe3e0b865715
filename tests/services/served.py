"""The monitor's own routes, serving what a `Rig` holds at the time on its clock."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

from werkzeug.serving import make_server

from monitor.outputs.prometheus import Exposition
from monitor.outputs.pulse import Pulse
from monitor.outputs.server import Board, create_app
from monitor.status import ServiceStatus, SourceStatus


@contextmanager
def served(rig):
    snapshot, pulse = rig.snapshot(ServiceStatus(rig.now, SourceStatus(), catching_up=False)), Pulse()
    app = create_app(Board(snapshot, Exposition(snapshot).render(snapshot), pulse))
    app.before_request_funcs[None].insert(0, pulse.waits)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    try:
        yield SimpleNamespace(address=f"127.0.0.1:{server.port}", url=f"http://127.0.0.1:{server.port}/")
    finally:
        server.shutdown()
