"""Other people's programs, with which deploy/ is tested. `.ci/install-tools` puts them into build-tools/bin."""

import os
import shutil
import subprocess
import time

import pytest

from programs import ROOT

DEPLOY = ROOT / "deploy"


def find_tool(name):
    """The path of a program. Without it the test is skipped, or fails under LEVEE_REQUIRE_TOOLS."""
    places = [str(ROOT / "build-tools" / "bin"), *os.get_exec_path(), "/usr/sbin"]
    path = shutil.which(name, path=os.pathsep.join(places))
    if path is None:
        end = pytest.fail if os.environ.get("LEVEE_REQUIRE_TOOLS") else pytest.skip
        end(f"{name} is not installed; run .ci/install-tools")
    return path


def run_tool(name, *arguments, check=True):
    """Runs a program, and gives its CompletedProcess."""
    done = subprocess.run([find_tool(name), *map(str, arguments)], capture_output=True, text=True, timeout=300)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def wait_for(condition, what, seconds=120):
    """Polls until `condition()` gives something true, and gives that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.1)
    return result
