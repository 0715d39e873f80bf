"""The package installs outside the checkout, with no compiler, and works without its extras."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from programs import ROOT

USE = """
import logging, sys, numpy, levee
logging.disable()
assert levee.__file__.startswith(sys.argv[2]), levee.__file__
result = levee.Client(sys.argv[1]).submit("reduce", numpy.arange(101))
hits = levee.Client(sys.argv[1]).submit("ecal", sys.argv[3], tables="rechits")
print(result["sums"]["sum"][0], len(hits), hits["rechits"]["energy"].max() > 0)
try:
    result.to_awkward()
except ModuleNotFoundError as error:
    print(error)
"""


def run(*command, cwd, status=0, **variables):
    environment = {**os.environ, "CC": "false", "CXX": "false", **variables}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def pip(*words, cwd):
    run(sys.executable, "-m", "pip", *words, cwd=cwd)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The package's part of the working tree as a commit, so without the files that git ignores."""
    copy = tmp_path_factory.mktemp("repository")
    for part in ("client/python", "proto"):
        shutil.copytree(ROOT / part, copy / part)
    shutil.copy(ROOT / ".gitignore", copy)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=Test", "-c", "user.email=test@example.org", "commit", "-m", "Copy", cwd=copy)
    run("git", "clean", "-fdX", cwd=copy)
    return copy


@pytest.fixture
def events(generate):
    return generate("ecal", "--events", 2, "--occupancy", 0.02)


def test_from_a_git_url_into_a_bare_environment(repository, server, events, tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python = tmp_path / "env/bin/python"
    url = f"git+{repository.as_uri()}#subdirectory=client/python"
    pip("--python", python, "install", "--no-compile", url, cwd=tmp_path)
    total, advice = run(python, "-c", USE, server.address, tmp_path, events, cwd=tmp_path).splitlines()
    assert total == "5050 2 True"
    assert "[awkward]" in advice
    assert "[plot]" in run("env/bin/levee-plot", "ecal", "events.raw", cwd=tmp_path, status=1)


def test_from_a_wheel_made_of_the_source_distribution(repository, server, events, tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=repository / "client/python")
    pip("wheel", "--no-deps", "--no-build-isolation", *tmp_path.glob("*.tar.gz"), cwd=tmp_path)
    (wheel,) = tmp_path.glob("levee_client-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"levee/py.typed", "levee/_wire.pyi"} <= set(archive.namelist())
    pip("install", "--no-deps", "--no-compile", "--target", "site", wheel, cwd=tmp_path)
    output = run(
        sys.executable, "-c", USE, server.address, tmp_path, events, cwd=tmp_path, PYTHONPATH=f"{tmp_path}/site"
    )
    assert output == "5050 2 True\n"
