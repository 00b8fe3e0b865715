"""A Schema Registry on loopback: the part of Confluent's REST API that consumers use."""

import base64
import io
import json
import re
import threading
import uuid
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import fastavro


@dataclass(frozen=True)
class Registered:
    id: int
    guid: str
    subject: str
    version: int
    schema: str
    type: str
    references: list
    descriptor: object
    """A Protobuf schema's FileDescriptorProto, if the registry gives those."""
    context: str

    @property
    def qualified(self):
        return self.subject if self.context == "." else f":{self.context}:{self.subject}"

    @property
    def prefix(self):
        """What a value starts with in the classic framing."""
        return b"\0" + self.id.to_bytes(4)

    @property
    def headers(self):
        """The record headers in the GUID framing."""
        return {"__value_schema_id": b"\1" + uuid.UUID(self.guid).bytes}

    def reference(self, name):
        return {"name": name, "subject": self.subject, "version": self.version}

    def body(self, record):
        """A record without its frame. Not for Avro schemas with references."""
        return avro(json.loads(self.schema), record) if self.type == "AVRO" else json.dumps(record).encode()

    def framed(self, record):
        return self.prefix + self.body(record)


def avro(schema, record):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, record)
    return body.getvalue()


class Registry:
    """`down()` and `up()` close and reopen the port. `failure`, a status and a body, replaces every answer.

    It looks ids up as Confluent's does. `quirks` makes it like others:
    "no GUIDs"; "terse", which does not say a schema's subject; and "strict", which finds an id only under its subject.
    """

    def __init__(self, login=None, tls=None, quirks=()):
        self.requests = []
        self.quirks = quirks
        self.admits = lambda headers: not login or headers["Authorization"] == self._authorization
        self.failure = None
        self.answering = threading.Event()
        """Clear it to hold answers back."""
        self.answering.set()
        self._schemas = []
        self._authorization = login and "Basic " + base64.b64encode(":".join(login).encode()).decode()
        self._tls = tls
        self._port = 0
        self._server = None

    def __enter__(self):
        self.up()
        return self

    def __exit__(self, *exception):
        self.answering.set()
        self.down()

    @property
    def url(self):
        return f"{'https' if self._tls else 'http'}://127.0.0.1:{self._port}"

    def register(self, schema, type="AVRO", references=(), subject="predictions-value", descriptor=None, context="."):
        text = schema if isinstance(schema, str) else json.dumps(schema)
        peers = [each for each in self._schemas if each.context == context]
        number, version = len(peers) + 1, 1 + sum(each.subject == subject for each in peers)
        guid = str(uuid.uuid5(uuid.NAMESPACE_OID, f"{context} {number} {text}"))
        schema = Registered(number, guid, subject, version, text, type, list(references), descriptor, context)
        self._schemas.append(schema)
        return self._schemas[-1]

    def up(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", self._port), _Handler)
        self._server.answer = self._answer
        self._port = self._server.server_port
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def down(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def _answer(self, target, headers):
        self.requests.append(target)
        self.answering.wait()
        if self.failure:
            return self.failure
        if not self.admits(headers):
            return _error(401, 401, f"Unauthorized: {headers['Authorization']}")
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        serialized, subject = query.get("format") == "serialized", query.get("subject", "")
        if match := re.fullmatch(r"/contexts/(\.\w+)(/.*)", path):
            path, subject = match[2], subject if subject.startswith(":") else f":{match[1]}:{subject}"
        if path == "/contexts":
            return 200, sorted({".", *(each.context for each in self._schemas)})
        if match := re.fullmatch(r"/schemas/ids/(\d+)(/versions)?", path):
            if not (found := self._with_id(int(match[1]), subject)):
                return _error(404, 40403, f"Schema {match[1]} not found")
            if match[2]:
                return 200, [{"subject": found.qualified, "version": found.version}]
            named = {"subject": found.qualified} if subject and "terse" not in self.quirks else {}
            return 200, _describe(found, serialized) | named
        if (match := re.fullmatch(r"/schemas/guids/([0-9a-f-]+)", path)) and "no GUIDs" not in self.quirks:
            if not (found := next((each for each in self._schemas if each.guid == match[1]), None)):
                return _error(404, 40403, f"Schema {match[1]} not found")
            return 200, _describe(found, serialized) | {"subject": found.qualified}
        if match := re.fullmatch(r"/subjects/([^/]+)/versions/(\d+)", path):
            versions = {each.version: each for each in self._schemas if each.qualified == unquote(match[1])}
            if not versions:
                return _error(404, 40401, "Subject not found.")
            if not (found := versions.get(int(match[2]))):
                return _error(404, 40402, "Version not found.")
            return 200, _describe(found, serialized) | {
                "subject": found.qualified,
                "version": found.version,
                "id": found.id,
            }
        return _error(404, 404, "HTTP 404 Not Found")

    def _with_id(self, number, subject):
        """A subject that names no context is sought in the default one, then in the others, and then disregarded."""
        same = sorted((each for each in self._schemas if each.id == number), key=lambda each: each.context)
        if subject.startswith(":"):
            found = [each for each in same if subject in (each.qualified, f":{each.context}:")]
        else:
            found = [each for each in same if each.subject == subject]
            if not (subject and "strict" in self.quirks):
                found += [each for each in same if each.context == "."]
        return found[0] if found else None


def _describe(schema, serialized):
    text = schema.schema
    if serialized and schema.descriptor:
        text = base64.b64encode(schema.descriptor.SerializeToString()).decode()
    # The real registry leaves out the type of an Avro schema, and an empty list of references.
    return (
        {"schema": text, "guid": schema.guid}
        | ({"schemaType": schema.type} if schema.type != "AVRO" else {})
        | ({"references": schema.references} if schema.references else {})
    )


def _error(status, code, message):
    return status, {"error_code": code, "message": message}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.server.answer(self.path, self.headers)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        if status == 307:
            self.send_header("Location", body + self.path)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass
