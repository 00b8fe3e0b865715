"""Descriptor sets and messages from .proto text, made as a user would with Google's compiler."""

from importlib.resources import files
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message_factory import GetMessageClass
from google.type import date_pb2
from grpc_tools import protoc

# The fields of the Open Inference Protocol's response that a monitor reads, under their published numbers.
INFERENCE = """
syntax = "proto3";
package inference;
message ModelInferResponse {
  message InferOutputTensor {
    string name = 1; string datatype = 2; repeated int64 shape = 3; InferTensorContents contents = 5;
  }
  string model_name = 1; string model_version = 2; string id = 3;
  repeated InferOutputTensor outputs = 5; repeated bytes raw_output_contents = 6;
}
message InferTensorContents {
  repeated int64 int64_contents = 3; repeated float fp32_contents = 6; repeated double fp64_contents = 7;
  repeated bytes bytes_contents = 8;
}
"""


class Protos:
    """Compiles `text` in `folder`. `imports` has the text of other files, by path."""

    def __init__(self, folder, text, imports=None):
        self.text, self.path = text, folder / "events.desc"
        for name, each in {"events.proto": text, **(imports or {})}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(each)
        folders = [folder, files("grpc_tools") / "_proto", Path(date_pb2.__file__).parents[2]]
        flags = [*(f"-I{each}" for each in folders), "--include_imports", f"--descriptor_set_out={self.path}"]
        assert protoc.main(["protoc", *flags, "events.proto"]) == 0
        self.files = {each.name: each for each in FileDescriptorSet.FromString(self.path.read_bytes()).file}
        self._pool = DescriptorPool()
        for each in self.files.values():
            self._pool.Add(each)

    def settings(self, message, **others):
        """The `protobuf` section."""
        return {"descriptor_set": str(self.path), "message": message, **others}

    def encode(self, message, /, **fields):
        """A nested message is a dict."""
        return GetMessageClass(self._pool.FindMessageTypeByName(message))(**fields).SerializeToString()
