"""A running `levee status --watch`."""

import os
import select
import subprocess

from programs import BIN
from tools import wait_for


class Watch:
    """Its output goes to a pipe, or with `connect=os.openpty` to a terminal."""

    def __init__(self, servers, connect=os.pipe):
        self.output, far_end = connect()
        command = [BIN / "levee", "status", "--watch", "--interval=0.2", "--timeout=60", "--server", ",".join(servers)]
        environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
        self.process = subprocess.Popen(command, stdout=far_end, env=environment)
        os.close(far_end)
        self.text = ""
        self.passed = 0

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self.output)

    def wait_for(self, words):
        """Reads on until these words come, after those that were last waited for."""

        def found():
            assert self.process.poll() is None, self.text
            while select.select([self.output], [], [], 0)[0] and words not in self.text[self.passed :]:
                self.text += os.read(self.output, 1 << 16).decode()
                assert self.process.poll() is None, self.text
            return words in self.text[self.passed :]

        wait_for(found, repr(words))
        self.passed = self.text.index(words, self.passed) + len(words)
