"""Java servers on loopback, from Maven's jars."""

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.services import require, wait_until

QUICK_JVM = ["-Xmx400m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]

# Kills the JVM when standard input closes, as it does however this process ends. The shell becomes the JVM.
TIED_TO_STDIN = 'exec 3<&0; (read -r _ <&3; kill -0 $$ && kill -9 $$) & exec "$@"'


def from_maven(name, fetch):
    """A cached folder of jars. On first use, `fetch` gets Maven's command and a folder in which to make `jars`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "classifier-monitor"
    cache.mkdir(parents=True, exist_ok=True)
    with open(cache / "maven.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (cache / name).exists():
            maven = [require("mvn", "Maven (apt install maven)"), "--batch-mode", "--quiet"]
            with tempfile.TemporaryDirectory(dir=cache) as scratch:
                fetch(maven, Path(scratch))
                Path(scratch, "jars").rename(cache / name)
    return cache / name


class JavaServer:
    """Runs the class `main` on a properties file. Its `data` survive a stop, until the `with` block ends."""

    def __init__(self, jars, main, port, jvm=QUICK_JVM):
        self.java = [require("java", "Java 17 or later (apt install default-jre-headless)"), *jvm]
        self.java += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{jars}/*"]
        self.port, self._main = port, main
        self._folder = tempfile.TemporaryDirectory(prefix="kafka-")
        self.data, self.log, self.config = (Path(self._folder.name, each) for each in ("data", "log", "properties"))
        self.process = None

    def configure(self, properties):
        self.config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop(kill=True)
        self._folder.cleanup()

    def start(self):
        """Return once it listens."""
        if self.process:
            return
        if self._is_listening():
            raise RuntimeError(f"127.0.0.1:{self.port} is already in use")
        command = ["sh", "-c", TIED_TO_STDIN, "sh", *self.java, self._main, self.config]
        with open(self.log, "ab") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
            )
        wait_until(lambda: self.process.poll() is not None or self._is_listening(), 120)
        if self.process.poll() is not None:
            raise RuntimeError(f"{self._main} exited:\n{self.log.read_text()[-4000:]}")

    def stop(self, kill=False):
        if self.process:
            (self.process.kill if kill else self.process.terminate)()
            self.process.wait()
            self.process.stdin.close()
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Connections stay open, and nothing answers."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
