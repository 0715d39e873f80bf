"""The built programs, as the tests run them."""

import os
import re
import select
import subprocess
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("LEVEE_BIN_DIR", ROOT / "build" / "bin")).resolve()
EXAMPLE_BIN = BIN / "example"  # The same programs, with kernels/example in their registry.
SHARED = Path(os.environ.get("LEVEE_SHARED_DIR", ROOT.parent / "shared")).resolve()
BACKEND = os.environ.get("LEVEE_TEST_BACKEND", "cpu")


def run_levee(*arguments, check=True, programs=BIN):
    """Runs the `levee` command, and gives its CompletedProcess."""
    done = subprocess.run(
        [programs / "levee", *map(str, arguments)], capture_output=True, text=True, errors="replace", timeout=120
    )
    assert not check or done.returncode == 0, done.stderr
    return done


class Server:
    """A levee-server on free loopback ports, and on a Unix socket for administrators."""

    def __init__(self, directory, arguments=(), config="", backend=BACKEND, programs=BIN, environment=None):
        (directory / "config").write_text(config)
        self.unix_address = f"unix:{directory}/socket"
        own = ["--backend", backend, "--config", directory / "config"]
        own += ["--listen=127.0.0.1:0", "--listen", self.unix_address, "--metrics-listen=127.0.0.1:0"]
        self._start(directory, [*own, *arguments], programs, environment)

    @classmethod
    def with_exactly(cls, directory, arguments):
        """A server with no other arguments than these."""
        server = cls.__new__(cls)
        server._start(directory, arguments)
        return server

    def _start(self, directory, arguments, programs=BIN, environment=None):
        self.programs = programs
        self.log = directory / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [programs / "levee-server", *map(str, arguments)],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                env=os.environ | (environment or {}),
            )
        started, _, _ = select.select([self.process.stdout], [], [], 90)
        ready = re.search(r"grpc=([^, ]+).* metrics=(\S+)", self.process.stdout.readline() if started else "")
        if not ready:
            self.stop()
            raise RuntimeError(f"the server did not start: {self.log.read_text()}")
        self.address, self.metrics_address = ready.groups()

    def get(self, path):
        """The body of an HTTP page, such as /metrics. Another status than 200 raises urllib.error.HTTPError."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics_address}{path}", timeout=10) as page:
            return page.read().decode()

    def metric(self, *words):
        """The sum of the series whose lines have all these words."""
        lines = [line for line in self.get("/metrics").splitlines() if not line.startswith("#")]
        return sum(float(line.split()[-1]) for line in lines if all(word in line for word in words))

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()
