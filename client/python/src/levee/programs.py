"""Runs Levee's own programs, for the work that needs no remote server."""

import os
import shutil
import subprocess
import tempfile
import weakref
from pathlib import Path

from levee.exceptions import LeveeError

# The shell becomes the server. A subshell waits for the end of the input, which comes however this process dies, and
# then stops the server's process group.
_WITH_WATCHDOG = 'exec 3<&0; (read -r _ <&3; kill 0) >&- 2>&- & exec "$@"'
_STOP_SECONDS = 20


def find_program(name: str, directory: str | os.PathLike[str] | None) -> str:
    found = shutil.which(name, path=directory and os.fspath(directory))
    if found is None:
        place = "on the PATH" if directory is None else f"in {directory}"
        raise LeveeError(f"{name} is not {place}; install Levee's programs, or name their directory in `programs`")
    return found


def _stop(process: subprocess.Popen[str], directory: str, owner: int) -> None:
    if os.getpid() != owner:  # A forked child must not take its parent's server away.
        return
    process.terminate()
    try:
        process.communicate(timeout=_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.communicate()
    shutil.rmtree(directory, ignore_errors=True)


class PrivateServer:
    """A levee-server on a Unix socket that only this user can reach. It ends with `stop`, or with this process."""

    def __init__(self, program: str, flags: list[str]) -> None:
        directory = tempfile.mkdtemp(prefix="levee-")
        self.address = f"unix:{directory}/socket"
        log = Path(directory, "log")
        command = ["/bin/sh", "-c", _WITH_WATCHDOG, "sh", program, "--listen", self.address, "--metrics-listen=none"]
        with log.open("w") as errors:
            # In a session of its own, the server survives the Ctrl-C that interrupts one cell of a notebook.
            process = subprocess.Popen(
                [*command, *flags],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
        self.stop = weakref.finalize(self, _stop, process, directory, os.getpid())
        if not process.stdout or "ready" not in process.stdout.readline():
            reason = log.read_text(errors="replace").strip()
            self.stop()
            raise LeveeError(f"the local server did not start: {reason}")
