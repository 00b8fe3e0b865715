"""Finds schemas in a Confluent-style Schema Registry."""

import re
import ssl
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar
from urllib.parse import quote
from uuid import UUID

import httpx
import msgspec

from monitor.config.settings import OAuthSettings, RegistrySettings
from monitor.errors import MonitorError
from monitor.events.faults import RegistryUnavailable, UnreadableRecord
from monitor.oauth import Grant, NoToken, SettingNames, Tokens
from monitor.redaction import note_secret, redacted
from monitor.text import excerpt

T = TypeVar("T")
SchemaId = int | UUID

_REQUEST_SECONDS = 10.0
_NOT_FOUND = (40401, 40402, 40403)
"""The registry's codes for a subject, a version and a schema."""
_NO_SUCH_ROUTE = (400, 404, 405, 501)
_DEFAULT_CONTEXT = "."
_SUBJECT = re.compile(r"(?::(\.[^:]*):)?(.*)", re.DOTALL)
_OAUTH_NAMES = SettingNames(
    url="`schema_registry.oauth.token_endpoint_url`",
    credentials="`schema_registry.oauth.client_id` and `schema_registry.oauth.client_secret`",
    scope="`schema_registry.oauth.scope`",
    authority="`schema_registry.oauth.ca_file`",
)


class Reference(msgspec.Struct, frozen=True):
    subject: str
    version: int
    name: str = ""


class Schema(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[Reference] | None = None
    subject: str | None = None
    """Under which the registry found it, with its context. Not all registries say."""


class _Error(msgspec.Struct):
    error_code: int


class _StrangeAnswer(RegistryUnavailable):
    def __init__(self, problem: str, status: int) -> None:
        super().__init__(problem)
        self.status = status


class RegistryClient:
    def __init__(self, settings: RegistrySettings) -> None:
        try:
            url = httpx.URL(settings.url)
        except (httpx.InvalidURL, ValueError):
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or "," in url.host or (url.port or 0) > 65535:
            raise MonitorError("`schema_registry.url` must be one address such as https://registry:8081")
        if url.userinfo and (settings.token or settings.oauth):
            raise MonitorError("`schema_registry.url` holds a login: drop it, or else `token` and `oauth`")
        try:
            trust = ssl.create_default_context(cafile=settings.ca_file)
        except OSError as error:
            raise MonitorError(f"`schema_registry.ca_file` is not a readable PEM file: {error.strerror}") from None
        login = (settings.username or url.username, settings.password or url.password)
        note_secret(settings.token or login[1])
        headers = {
            "Accept": "application/vnd.schemaregistry.v1+json, application/json",
            "Authorization": settings.token and f"Bearer {settings.token}",
            "target-sr-cluster": settings.logical_cluster,
            "Confluent-Identity-Pool-Id": settings.identity_pool_id,
        }
        self.name = f"the Schema Registry at {url.scheme}://{url.netloc.decode()}"
        self._context = settings.context
        self._url_has_context = "/contexts/" in url.path
        self._tokens = settings.oauth and _tokens(settings.oauth)
        self._login_settings = _login_settings(settings)
        self._http = httpx.Client(
            base_url=url.copy_with(username="", password=""),
            auth=login if any(login) else None,
            verify=trust,
            timeout=_REQUEST_SECONDS,
            follow_redirects=True,  # httpx leaves the login out when one leads to another server.
            headers={name: value for name, value in headers.items() if value},
        )

    def schema(self, schema_id: SchemaId, topic: str, query: Mapping[str, str] = {}) -> Schema:
        if isinstance(schema_id, UUID):
            found = self._by_guid(schema_id, query)
        elif self._context or self._url_has_context:
            found = self._by_id(schema_id, _qualified("", self._context), query)
        else:
            found = self._by_topic(schema_id, topic, query)
        if found is None:
            raise _unknown(f"schema {schema_id}", "which the registry does not have")
        return found

    def references(self, schema: Schema) -> list[Reference]:
        """One that names no context means that of the schema which has it."""
        context = _parts(schema.subject)[0] if schema.subject else self._context
        return [
            msgspec.structs.replace(each, subject=_qualified(each.subject, context)) for each in schema.references or []
        ]

    def version(self, reference: Reference, query: Mapping[str, str]) -> Schema:
        path = f"subjects/{quote(reference.subject, safe='')}/versions/{reference.version}"
        what = f"version {reference.version} of subject {excerpt(reference.subject)}"
        # Old records still need a version that has been soft-deleted.
        found = self._get(path, {"deleted": "true", **query}, what, Schema)
        if found is None:
            raise _unknown(what, "which the registry does not have")
        return found

    def _by_topic(self, schema_id: int, topic: str, query: Mapping[str, str]) -> Schema | None:
        """An id is unique only within a context. The registry finds the one that has it under the topic's subject."""
        subject, path, what = f"{topic}-value", f"schemas/ids/{schema_id}", f"schema {schema_id}"
        found = self._by_id(schema_id, subject, query)
        if found and found.subject and _parts(found.subject)[1] == subject:
            return found
        others = self._other_contexts()
        if found and others and not found.subject:
            uses = self._if_offered(f"{path}/versions", {"subject": subject, "deleted": "true"}, what, list[Reference])
            if own := next((each.subject for each in uses or [] if _parts(each.subject)[1] == subject), None):
                return msgspec.structs.replace(found, subject=own)
        # Producers may name subjects otherwise. Confluent's registry then turns to the default context; others give up.
        found = found or self._by_id(schema_id, "", query)
        for context in others:
            rival = self._if_offered(path, {"subject": _qualified("", context), **query}, what, Schema)
            if rival and not (found and (rival.schema, rival.references) == (found.schema, found.references)):
                doubt = f"which is not under the subject {subject!r}, and may be that of the context {excerpt(context)}"
                raise _unknown(what, f"{doubt}: set `schema_registry.context`")
        return found

    def _other_contexts(self) -> list[str]:
        """Those beside the default one that this user may see. Most registries have none."""
        listed = self._if_offered("contexts", {}, "its contexts", list[str]) or []
        return [name for each in listed if (name := each.strip(":")) != _DEFAULT_CONTEXT]

    def _by_id(self, schema_id: int, subject: str, query: Mapping[str, str]) -> Schema | None:
        query = {"subject": subject, **query} if subject else query
        return self._get(f"schemas/ids/{schema_id}", query, f"schema {schema_id}", Schema)

    def _by_guid(self, guid: UUID, query: Mapping[str, str]) -> Schema | None:
        """Registries older than GUIDs answer as a wrong address does, or a proxy whose registry is away."""
        for is_registry_up in (False, True):
            try:
                return self._get(f"schemas/guids/{guid}", query, f"schema {guid}", Schema)
            except _StrangeAnswer as answer:
                if answer.status not in _NO_SUCH_ROUTE:
                    raise
            if not is_registry_up:
                self._by_id(1, "", {})  # Raises unless a registry answers. It may have just come back, so ask again.
        raise _unknown(f"schema {guid}", "but this registry cannot find a schema by its GUID")

    def _if_offered(self, path: str, query: Mapping[str, str], what: str, kind: type[T]) -> T | None:
        try:
            return self._get(path, query, what, kind)
        except _StrangeAnswer as answer:
            if answer.status not in (200, 403, *_NO_SUCH_ROUTE):
                raise
            return None

    def _get(self, path: str, query: Mapping[str, str], what: str, kind: type[T]) -> T | None:
        """None if the registry itself says that it has no such thing."""
        try:
            headers = {"Authorization": f"Bearer {self._tokens.get(_REQUEST_SECONDS)}"} if self._tokens else {}
            response = self._http.get(path, params=query, headers=headers)
        except NoToken as error:
            raise RegistryUnavailable(str(error)) from None
        except (httpx.HTTPError, ValueError) as error:
            advice = "; set `schema_registry.ca_file`" if _is_untrusted(error) else ""
            raise RegistryUnavailable(f"{self.name} cannot be reached: {redacted(str(error))}{advice}") from None
        status = response.status_code
        with suppress(msgspec.DecodeError, UnicodeDecodeError):
            if status == 200:
                return msgspec.json.decode(response.content, type=kind)
            if status == 404 and msgspec.json.decode(response.content, type=_Error).error_code in _NOT_FOUND:
                return None
        problem = f"{self.name} answered HTTP {status} when asked for {what}"
        if status in (401, 403):
            problem += f": check {self._login_settings}"
            if self._tokens:
                self._tokens.note_rejection()
        elif status < 500 and status != 429:
            problem += ", and not as a registry does: check `schema_registry.url`"
        raise _StrangeAnswer(problem, status)


def _tokens(own: OAuthSettings) -> Tokens:
    grant = Grant(own.token_endpoint_url, own.client_id, own.client_secret, own.scope, ca_file=own.ca_file)
    return Tokens(grant, _OAUTH_NAMES)


def _login_settings(settings: RegistrySettings) -> str:
    if not (settings.token or settings.oauth):
        return "`schema_registry.username` and `schema_registry.password`"
    own = "`schema_registry.token`" if settings.token else _OAUTH_NAMES.scope
    return f"{own}, and on Confluent Cloud `schema_registry.logical_cluster` and `schema_registry.identity_pool_id`"


def _parts(subject: str) -> tuple[str | None, str]:
    """The context, if it names one, and the rest: `:.staging:scores-value` has both."""
    match = _SUBJECT.fullmatch(subject)
    assert match
    return match[1], match[2]


def _qualified(subject: str, context: str | None) -> str:
    return subject if context in (None, _DEFAULT_CONTEXT) or _parts(subject)[0] else f":{context}:{subject}"


def _unknown(what: str, why: str) -> UnreadableRecord:
    return UnreadableRecord("unknown_schema", f"needs {what}, {why}")


def _is_untrusted(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, ssl.SSLCertVerificationError) or _is_untrusted(error.__context__))
