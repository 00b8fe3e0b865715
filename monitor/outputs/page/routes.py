"""The live page's routes."""

from collections.abc import Callable

import msgspec
from flask import Blueprint, Response, abort, request

from monitor.outputs.page.data import live_data
from monitor.outputs.page.document import live_document, plotly_script, plotly_url
from monitor.snapshot import Snapshot


def page_routes(latest: Callable[[], Snapshot]) -> Blueprint:
    routes = Blueprint("page", __name__)

    @routes.get("/")
    def page() -> Response:
        document, policy = live_document()
        return Response(document, headers={"Content-Security-Policy": policy, "Cache-Control": "no-cache"})

    @routes.get("/assets/<name>")
    def plotly(name: str) -> Response:
        if f"assets/{name}" != plotly_url():
            abort(404)
        forever = {"Cache-Control": "max-age=31536000, immutable"}  # The URL holds the version.
        return Response(plotly_script(), mimetype="text/javascript", headers=forever)

    @routes.get("/api/page")
    def data() -> Response:
        body = msgspec.json.encode(live_data(latest(), request.args))
        return Response(body, mimetype="application/json", headers={"Cache-Control": "no-store"})

    return routes
