"""Events from files and pipes: CSV, TSV, JSON Lines and JSON arrays, plain or gzipped; Parquet and Arrow."""

from monitor.sources.files.input_file import InputFile
from monitor.sources.files.roles import Roles
from monitor.sources.files.source import FileSource

__all__ = ["FileSource", "InputFile", "Roles"]
