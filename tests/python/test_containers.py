"""What can be checked of the image and the compose file without a container engine."""

import shutil

import pytest
import yaml

from programs import BIN
from tools import DEPLOY, run_tool

COMPOSE = DEPLOY / "compose"


def test_compose_mounts_files_that_exist():
    compose = yaml.safe_load((COMPOSE / "compose.yml").read_text())
    sources = {volume.split(":")[0] for service in compose["services"].values() for volume in service["volumes"]}
    paths = sources - compose["volumes"].keys()
    assert paths
    assert [path for path in paths if not (COMPOSE / path).exists()] == []
    build = compose["services"]["levee"]["build"]
    assert (COMPOSE / build["context"] / build["dockerfile"]).is_file()


def test_promtool_accepts_the_configuration():
    assert run_tool("promtool", "check", "config", COMPOSE / "prometheus.yml").stdout.count("rules found") == 2


@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="this system has no dpkg")
def test_the_image_gets_libraries_but_no_headers():
    packages = run_tool(str(DEPLOY / "runtime-packages"), BIN / "levee", BIN / "levee-server").stdout.split()
    for library in ("libgrpc++", "libprotobuf", "libevent", "libzip", "libc6"):
        assert any(package.startswith(library) for package in packages), library
    assert not any(package.endswith("-dev") for package in packages)
