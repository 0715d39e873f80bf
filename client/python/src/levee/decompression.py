"""Turns compressed TPC streams back into clusters."""

import os
import subprocess
import tempfile
from pathlib import Path

from levee.events import Bytes
from levee.exceptions import InputError
from levee.programs import find_program
from levee.result import Result
from levee.stored import read_results


def decompress(
    streams: str | os.PathLike[str] | Bytes | Result,
    *,
    renumber: bool = False,
    programs: str | os.PathLike[str] | None = None,
) -> Result:
    """Returns a result with the table `clusters` of compressed TPC frames, and needs no server.

    `streams` is the path of a `compressed.bin`, the bytes of one, or a result with the table `compressed`. The work is
    done by `levee decompress`, which is looked for in the directory `programs` or else on the PATH. Two frames with one
    number are refused, unless `renumber` counts the frames from 0. A stream that is cut or corrupt raises InputError,
    whose `result` has the frames before it.
    """
    command = [find_program("levee", programs), "decompress", "--format=npz", *(["--renumber"] if renumber else [])]
    with tempfile.TemporaryDirectory(prefix="levee-") as scratch:
        out = Path(scratch, "out")
        if isinstance(streams, (str, os.PathLike)):
            path = Path(streams)
        else:
            path = Path(scratch, "compressed.bin")
            path.write_bytes(streams["compressed"]["bytes"].data if isinstance(streams, Result) else streams)
        done = subprocess.run([*command, "--out", out, "--", path], capture_output=True, text=True, errors="replace")
        if done.returncode == 0:
            return read_results(out)
        error = InputError(done.stderr.strip().removeprefix("levee: "))
        error.result = read_results(out) if out.exists() else None
        raise error
