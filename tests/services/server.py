"""What starting and stopping Prometheus and Alertmanager have in common."""

import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.services import free_port


class Server:
    def __init__(self, program, config, storage_flag, *flags):
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self._command = [program, *flags, f"--web.listen-address={self.address}", "--log.level=warn"]
        self._config, self._storage_flag = config, storage_flag

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="server-")
        folder = Path(self._folder.name)
        (folder / "config.yml").write_text(yaml.safe_dump(self._config))
        paths = [f"--config.file={folder / 'config.yml'}", f"{self._storage_flag}={folder / 'data'}"]
        self._process = subprocess.Popen([*self._command, *paths])
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()
        self._folder.cleanup()
