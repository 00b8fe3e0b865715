"""Compiles a registry's Protobuf schemas into descriptors."""

import base64
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError
from google.type import date_pb2

from monitor.events.faults import RegistryUnavailable, UnreadableRecord
from monitor.text import excerpt

_ROOT = "__schema__.proto"
_PLAIN_PATH = re.compile(r"(?:\w[\w.@+-]{0,200}/){0,15}\w[\w.@+-]{0,200}")
_SECONDS = 60
_BUILT_IN = (
    f"google/protobuf={files('grpc_tools')}/_proto/google/protobuf",
    f"google/type={Path(date_pb2.__file__).parent}",
    f"confluent={Path(__file__).parents[1]}/bundled/protos/confluent",
)


def compiled(schema: str, references: Mapping[str, str]) -> FileDescriptorSet:
    """The schema's file comes last. Each is .proto text, or a descriptor in base64; references are by import path."""
    for name in references:
        if not _PLAIN_PATH.fullmatch(name):
            raise UnreadableRecord("malformed", f"has a Protobuf schema that imports {excerpt(name)}, which is no path")
    try:
        with tempfile.TemporaryDirectory(prefix="monitor-") as folder:
            return _compile(Path(folder), {**references, _ROOT: schema})
    except (FileExistsError, IsADirectoryError, NotADirectoryError):
        raise UnreadableRecord("malformed", "has a Protobuf schema that imports a file as a folder too") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RegistryUnavailable(f"a Protobuf schema cannot be compiled: {error}; check TMPDIR") from None


def _compile(folder: Path, schemas: Mapping[str, str]) -> FileDescriptorSet:
    texts, given, result = folder / "texts", folder / "given", folder / "result"
    texts.mkdir()
    descriptors = FileDescriptorSet()
    for name, schema in schemas.items():
        try:
            descriptor = FileDescriptorProto.FromString(base64.b64decode(schema, validate=True))
        except (ValueError, DecodeError):
            (texts / name).parent.mkdir(parents=True, exist_ok=True)
            (texts / name).write_bytes(schema.encode())
        else:
            descriptor.name = name  # A registry does not keep a file's name.
            descriptors.file.append(descriptor)
    given.write_bytes(descriptors.SerializeToString())
    # In a process of its own, since it writes its errors to the terminal and hooks into Python's imports.
    command = [sys.executable, "-P", "-m", "grpc_tools.protoc", *(f"-I{each}" for each in (texts, *_BUILT_IN))]
    command += [f"--descriptor_set_in={given}", f"--descriptor_set_out={result}", "--include_imports", _ROOT]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_SECONDS)
    if done.returncode == 0:
        return FileDescriptorSet.FromString(result.read_bytes())
    # The compiler names the file of each fault in a schema. Any other failure is the machine's, and may pass.
    errors = [line for line in done.stderr.splitlines() if "warning:" not in line]
    if done.returncode != 1 or not any(f"{name}:" in line for name in schemas for line in errors):
        raise RegistryUnavailable(f"the Protobuf compiler failed with status {done.returncode}: {done.stderr[-200:]}")
    raise UnreadableRecord("malformed", f"has a Protobuf schema that is not valid ({errors[0]:.200})")
