"""A real Schema Registry on loopback: Apicurio, in memory, through its Confluent-style API."""

import json
import subprocess
import tarfile
import tempfile
from contextlib import suppress

import httpx

from tests.services import free_port, require, wait_until
from tests.services.java import QUICK_JVM, TIED_TO_STDIN, from_maven

VERSION = "2.3.1.Final"


def _fetch(maven, scratch):
    artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
    subprocess.run([*maven, "dependency:copy", artifact, "-DoutputDirectory=."], cwd=scratch, check=True)
    with tarfile.open(next(scratch.glob("*.tar.gz"))) as archive:
        for member in archive:
            if member.isfile() and member.name.endswith(".jar"):
                jar = scratch / "jars" / "/".join(member.name.split("/")[-2:])
                jar.parent.mkdir(parents=True, exist_ok=True)
                jar.write_bytes(archive.extractfile(member).read())


class Apicurio:
    def __init__(self):
        java, port = require("java", "Java 17 or later (apt install default-jre-headless)"), free_port()
        jar = next(from_maven(f"apicurio-{VERSION}", _fetch).glob("*-runner.jar"))
        self._command = [java, *QUICK_JVM, "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}", "-jar", jar]
        self.url = f"http://127.0.0.1:{port}/apis/ccompat/v6"

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="apicurio-")
        command = ["sh", "-c", TIED_TO_STDIN, "sh", *self._command]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, cwd=self._folder.name, start_new_session=True)
        try:
            wait_until(self._answers, 120)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        self._process.stdin.close()
        self._folder.cleanup()

    def register(self, subject, schema, type, references=None):
        """Returns what a value starts with. `references` has subjects, by the name under which each is used."""
        body = {
            "schema": schema if isinstance(schema, str) else json.dumps(schema),
            "schemaType": type,
            "references": [{"name": name, "subject": each, "version": 1} for name, each in (references or {}).items()],
        }
        answer = httpx.post(f"{self.url}/subjects/{subject}/versions", json=body, timeout=60)
        assert answer.is_success, answer.text
        return b"\0" + answer.json()["id"].to_bytes(4)

    def _answers(self):
        assert self._process.poll() is None, "Apicurio exited"
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/subjects").is_success
