"""The page's server. It listens on loopback, under a secret path, and obeys only its own page."""

import contextlib
import secrets
import socket
import threading
from typing import Any, Self
from urllib.parse import urlsplit

import flask
from werkzeug.serving import WSGIRequestHandler, make_server

from partgraph.core.errors import InputError
from partgraph.data.files import locations
from partgraph.data.store.archive import digest
from partgraph.pipeline.picker.routes import routes
from partgraph.pipeline.picker.session import Session

LOOPBACK = "127.0.0.1"
MAX_REQUEST_BYTES = 64 << 20
USUAL_PORTS = range(20_000, 30_000)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Picker:
    """Serves a session from entering to leaving a `with` block.

    Attributes:
        url: The page's address.
        finished: Set when the user presses Finish.
    """

    def __init__(self, session: Session, port: int = 0) -> None:
        self.session, self.finished = session, threading.Event()
        self._prefix = f"/{secrets.token_urlsafe(16)}/"
        # The same marks get the same port if it is free. The browser then still has any edits
        # that it could not deliver to the last server.
        identity = digest(str(session.file.path), session.inputs.source)
        usual = USUAL_PORTS[int(identity, 16) % len(USUAL_PORTS)]
        app = flask.Flask(__name__, static_folder=None)
        app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
        app.before_request(self._guard)
        app.after_request(_with_headers)
        app.register_blueprint(
            routes(session, identity, self.finished.set), url_prefix=self._prefix
        )
        with _listen(port, usual) as listener:
            port = listener.getsockname()[1]
            self._server = make_server(
                LOOPBACK, port, app, threaded=True, request_handler=_Quiet, fd=listener.fileno()
            )
        self.url = f"http://{LOOPBACK}:{port}{self._prefix}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        self.session.worker.retire()

    def _guard(self) -> None:
        request = flask.request
        start = request.path[: len(self._prefix)]
        if not secrets.compare_digest(start.encode(), self._prefix.encode()):
            flask.abort(404)
        # The port may differ, through a tunnel. Another name is another site's, pointed here.
        if urlsplit(request.host_url).hostname not in (LOOPBACK, "localhost"):
            flask.abort(403)
        own = request.host_url.rstrip("/")
        # No other site can send JSON without asking first, and that is never granted.
        if request.method == "POST" and not (request.is_json and request.origin in (None, own)):
            flask.abort(403)


def _listen(port: int, usual: int) -> socket.socket:
    if not port:
        with contextlib.suppress(OSError):
            return socket.create_server((LOOPBACK, usual))
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({locations.cause(error)}).") from error


def _with_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response


class _Quiet(WSGIRequestHandler):
    def log(self, *_: Any) -> None:
        """Keep the terminal quiet."""
