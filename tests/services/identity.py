"""An OAuth token endpoint on loopback. Its tokens are unsigned JWTs, which Kafka's default validator checks."""

import json
import threading
import time
import uuid
from base64 import b64decode, urlsafe_b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

SECRET = "s3cr3t+Of/the~client:%41"


def _encoded(part):
    return urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=")


class Identity:
    """Any client may log in with `secret`. `failure`, a status and a body, replaces every answer.

    A refusal echoes what it was sent, as a careless provider's would. A token is good for `grace` seconds longer
    than the answer says.
    """

    def __init__(self, lifetime=60, tls=None, grace=0):
        self.lifetime, self.secret, self.failure = lifetime, SECRET, None
        self._grace = grace
        self.requests = []
        """The client, the secret and the form of each."""
        self.expiries = {}
        """By token."""
        self.answering = threading.Event()
        """Clear it to hold answers back."""
        self.answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.answer = self._answer
        self._server.handle_error = lambda *_: None  # A client may give up before its answer.
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/token"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()

    def is_valid(self, token):
        return time.time() < self.expiries.get(token, 0)

    def assert_kept_out_of(self, *texts):
        """Not even a piece of the secret, or of a token, is in any of them."""
        for secret in (SECRET, *self.expiries):
            pieces = {secret[start : start + 16] for start in range(len(secret) - 15)}
            assert not any(piece in text for text in texts for piece in pieces), texts

    def _answer(self, authorization, form):
        client, _, secret = b64decode(authorization.removeprefix("Basic ")).decode().partition(":")
        self.requests.append((client, secret, form))
        self.answering.wait()
        if self.failure:
            return self.failure
        if secret != self.secret or form.get("grant_type") != "client_credentials":
            return 401, {"error": "invalid_client", "error_description": f"{secret} in {authorization} is wrong"}
        # Except for the client "brief", a token is as long as a real one, which librdkafka's errors cut short.
        unique = uuid.uuid4().hex * (1 if client == "brief" else 20)
        claims = {"sub": client, "exp": time.time() + self.lifetime + self._grace, "jti": unique}
        token = f"{_encoded({'alg': 'none'})}.{_encoded(claims | {'scope': form.get('scope', 'none')})}."
        self.expiries[token] = claims["exp"]
        return 200, {"access_token": token, "token_type": "Bearer", "expires_in": self.lifetime}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()))
        status, body = self.server.answer(self.headers["Authorization"] or "", form)
        content = json.dumps(body).encode()
        self.send_response(status)
        if 300 <= status < 400:
            self.send_header("Location", body)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *arguments):
        pass
