"""Access tokens by OAuth's client credentials grant (RFC 6749, section 4.4), for Kafka and for the Schema Registry."""

import logging
import math
import re
import ssl
import time
from base64 import b64encode, urlsafe_b64decode
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPException
from threading import Lock, Thread
from typing import NamedTuple
from urllib import request
from urllib.parse import urlencode, urlsplit

import msgspec

from monitor.errors import MonitorError
from monitor.redaction import note_secret, note_token, redacted
from monitor.text import printable

_ONE_WORD = re.compile(r"[!-~]+")
_REQUEST_SECONDS = 10.0
_RETRY_SECONDS = 1.0
_REFUSED_SECONDS = 10.0
"""Providers limit and bill requests, so one that will probably end the same way is not repeated sooner."""
_UNKNOWN_LIFETIME_SECONDS = 120.0
_LONGEST_LIFETIME_SECONDS = 86400.0
_ANSWER_BYTES = 1 << 20

log = logging.getLogger(__name__)


class NoToken(MonitorError):
    def __init__(self, message: str, is_refusal: bool = False) -> None:
        super().__init__(printable(message))
        self.is_refusal = is_refusal
        """Whether someone must mend a setting. Otherwise the endpoint is away."""


@dataclass(frozen=True)
class Grant:
    url: str
    client_id: str
    client_secret: str = field(repr=False)
    scope: str | None = None
    audience: str | None = None
    ca_file: str | None = None
    ca_pem: str | None = None


class SettingNames(NamedTuple):
    """What messages call the parts of a `Grant`."""

    url: str
    credentials: str
    scope: str
    authority: str


class _Token(NamedTuple):
    value: str
    asked_at: float
    expires_at: float


class _Answer(msgspec.Struct):
    access_token: str
    expires_in: float | None = None


class _Claims(msgspec.Struct):
    exp: float


class Tokens:
    """Holds one token, and renews it on another thread once half of its life is over. Any thread may call."""

    def __init__(self, grant: Grant, names: SettingNames) -> None:
        """Checks the settings, and makes no request."""
        self._endpoint = _Endpoint(grant, names)
        self._token = _Token("", -math.inf, -math.inf)
        self._failure: NoToken | None = None
        self._due_at = -math.inf
        self._attempt = Thread()
        self._attempted_at = -math.inf
        self._starting = Lock()

    @property
    def latest(self) -> str:
        """It may have expired."""
        return self._token.value

    def get(self, seconds: float) -> str:
        """A token that has not expired. Waits for up to `seconds`, but only if there is none."""
        self.tend()
        if time.monotonic() >= self._token.expires_at and self._attempt.is_alive():
            self._attempt.join(min(seconds, _REQUEST_SECONDS))
        if time.monotonic() < self._token.expires_at:
            return self._token.value
        if failure := self._failure:
            raise NoToken(str(failure), failure.is_refusal)
        raise self._endpoint.unreachable("no answer")

    def tend(self, seconds: float = 0.0) -> float:
        """Start a renewal if one is due, and give it `seconds` to finish. Returns how soon to call again."""
        with self._starting:
            now = time.monotonic()
            # Socket timeouts cover neither name resolution nor a trickle, so an attempt may have to be left behind.
            is_busy = self._attempt.is_alive() and now < self._attempted_at + _REQUEST_SECONDS
            if is_starting := now >= self._due_at and not is_busy:
                attempt = Thread(target=self._renew, name="oauth", daemon=True)
                attempt.start()
                self._attempt, self._attempted_at = attempt, now
        if is_starting:
            attempt.join(seconds)
        return max(self._due_at - time.monotonic(), _RETRY_SECONDS / 2)

    def note_rejection(self) -> None:
        """A token can be revoked, or its key retired, long before it expires."""
        if not self._failure:
            self._due_at = min(self._due_at, self._token.asked_at + _REFUSED_SECONDS)

    def _renew(self) -> None:
        asked_at = time.monotonic()
        try:
            value, lifetime = self._endpoint.ask()
        except NoToken as failure:
            if asked_at < self._token.asked_at:
                return
            if self.latest and not self._failure:
                log.warning("cannot renew the OAuth token: %s; retrying", failure)
            self._failure = failure
            self._due_at = time.monotonic() + (_REFUSED_SECONDS if failure.is_refusal else _RETRY_SECONDS)
        else:
            if self.latest and self._failure:
                log.info("renewed the OAuth token")
            self._token, self._failure = _Token(value, asked_at, asked_at + lifetime), None
            self._due_at = asked_at + max(lifetime / 2, _RETRY_SECONDS)


class _Endpoint:
    def __init__(self, grant: Grant, names: SettingNames) -> None:
        self._url, self._names = grant.url, names
        self._name = f"the OAuth token endpoint at {_origin(grant.url, names.url)}"
        try:
            trust = ssl.create_default_context(cafile=grant.ca_file, cadata=grant.ca_pem)
        except (OSError, TypeError, ValueError):
            raise MonitorError(f"{names.authority} does not give readable PEM certificates") from None
        # With no handler for redirects, the secret goes to this address and no other.
        self._opener = request.OpenerDirector()
        self._opener.add_handler(request.HTTPSHandler(context=trust))
        for handler in (request.HTTPHandler, request.ProxyHandler, request.UnknownHandler):
            self._opener.add_handler(handler())
        login = b64encode(f"{grant.client_id}:{grant.client_secret}".encode()).decode()
        note_secret(grant.client_secret)
        note_secret(login)
        self._headers = {"Authorization": f"Basic {login}", "Accept": "application/json"}
        form = {"grant_type": "client_credentials", "scope": grant.scope, "audience": grant.audience}
        self._form = urlencode({name: value for name, value in form.items() if value}).encode()

    def ask(self) -> tuple[str, float]:
        """A token, and the seconds that it will last."""
        try:
            with self._opener.open(request.Request(self._url, self._form, self._headers), None, _REQUEST_SECONDS) as it:
                status, body = it.status, it.read(_ANSWER_BYTES)
        except OSError as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                problem = f"the certificate of {self._name} is not trusted, or is for another host name"
                raise NoToken(f"{problem}: check {self._names.authority} ({cause.verify_message})", True) from None
            raise self.unreachable(str(cause)) from None
        except (HTTPException, ValueError) as error:  # Its words may quote the answer.
            raise self.unreachable(type(error).__name__) from None
        if status == 200:
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                answer = msgspec.json.decode(body, type=_Answer, strict=False)  # Some give `expires_in` as text.
                if _ONE_WORD.fullmatch(answer.access_token):
                    note_token(answer.access_token)
                    return answer.access_token, _lifetime(answer)
        raise self._failure(status, body)

    def unreachable(self, cause: str) -> NoToken:
        return NoToken(f"cannot reach {self._name}: check that it is up, and {self._names.url} ({redacted(cause)})")

    def _failure(self, status: int, body: bytes) -> NoToken:
        """Of the answer, only OAuth's own error codes are quoted: any other part may hold a token or the secret."""
        code = re.search(rb"\b(invalid_(client|grant|request|resource|scope|target)|unauthorized_client)\b", body)
        cause = f"HTTP {status}" + (f", {code[0].decode()}" if code else "")
        if status >= 500 or status in (408, 429):
            return self.unreachable(cause)
        if 300 <= status < 400:
            problem = f"redirects, and a secret is never sent on: give its final address as {self._names.url}"
        elif code and code[2] in (b"resource", b"scope", b"target"):
            problem = f"refused the scope: check {self._names.scope}"
        elif code and code[2] == b"request":
            problem = f"refused the request: check {self._names.scope}, and {self._names.url}"
        elif code or status in (400, 401, 403):
            problem = f"refused the login: check {self._names.credentials}"
        else:
            problem = f"gave no token: check {self._names.url}"
        return NoToken(f"{self._name} {problem} ({cause})", is_refusal=True)


def _origin(url: str, setting: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = _ONE_WORD.fullmatch(url) and "@" not in parts.netloc
        if is_plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return f"{parts.scheme}://{parts.netloc}"
    raise MonitorError(f"{setting} must be an address such as https://login.example.com/token, with no user in it")


def _lifetime(answer: _Answer) -> float:
    """`expires_in` is optional. It comes before a JWT's own expiry, which is by another machine's clock."""
    seconds = answer.expires_in or 0.0
    if not seconds > 0:
        with suppress(IndexError, ValueError, msgspec.DecodeError):
            claims = urlsafe_b64decode(answer.access_token.split(".")[1] + "==")
            seconds = msgspec.json.decode(claims, type=_Claims).exp - time.time()
    return min(seconds, _LONGEST_LIFETIME_SECONDS) if seconds > 0 else _UNKNOWN_LIFETIME_SECONDS
