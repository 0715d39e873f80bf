"""Fixtures for every Python test. LEVEE_BIN_DIR, LEVEE_TEST_BACKEND and LEVEE_SHARED_DIR choose what is tested."""

import subprocess
import sys

import pytest

import levee
from parity import Parity
from programs import SHARED, Server, run_levee


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server with the default configuration. Tests must leave it as they found it."""
    started = Server(tmp_path_factory.mktemp("server"))
    yield started
    started.stop()


@pytest.fixture(scope="session")
def client(server):
    with levee.Client(server.address) as connected:
        yield connected


@pytest.fixture
def start_server(tmp_path_factory):
    """start_server(*arguments, config="...") gives a server that lasts until the end of the test."""
    started = []

    def start(*arguments, **settings):
        started.append(Server(tmp_path_factory.mktemp("server"), arguments, **settings))
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture(scope="session")
def generate(tmp_path_factory):
    """generate("ecal", "--events", 3) gives the path of a file from `levee generate`. Tests must not change it."""
    made = {}

    def make(*arguments):
        if arguments not in made:
            path = tmp_path_factory.mktemp("generated") / arguments[0]
            run_levee("generate", *arguments, "--out", path)
            made[arguments] = path
        return made[arguments]

    return make


@pytest.fixture
def parity(server, client, tmp_path):
    return Parity(server, client, tmp_path)


@pytest.fixture(scope="session")
def shared():
    """The directory of reference data, which is no part of the repository."""
    if not (SHARED / "make-conditions").exists():
        pytest.skip(f"the reference data is not in {SHARED}; set LEVEE_SHARED_DIR")
    return SHARED


@pytest.fixture(scope="session")
def reference_conditions(shared, tmp_path_factory):
    directory = tmp_path_factory.mktemp("conditions")
    subprocess.run([sys.executable, shared / "make-conditions", directory], check=True, capture_output=True)
    return directory
