"""What the tarball holds. .ci/release checks the packages themselves, on hosts without gRPC."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from programs import BACKEND, BIN
from tools import run_tool

GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|resolv)\.so")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not (BIN.parent / "cmake_install.cmake").exists():
        pytest.skip("the programs are not in a build directory")
    staged = tmp_path_factory.mktemp("bundle") / "staged here"
    for component in ("programs", "bundle"):
        run_tool("cmake", "--install", BIN.parent, "--component", component, "--prefix", staged)
    return staged.rename(staged.with_name("moved there"))


@pytest.mark.parametrize("program", ["levee", "levee-server"])
def test_only_glibc_comes_from_the_host(prefix, program):
    loaded = dict(re.findall(r"(\S+) => (.*) \(", run_tool("ldd", prefix / "bin" / program).stdout))
    assert any(name.startswith("libgrpc++") for name in loaded)
    for name, path in loaded.items():
        assert Path(path).resolve().is_relative_to(prefix) != bool(GLIBC.match(name)), path


def test_every_library_has_its_licence(prefix):
    notices = prefix / "share/doc/levee/third-party"
    packages = re.findall(r"^.*: ([^, ]+)", (notices / "INDEX").read_text(), re.MULTILINE)
    assert len(packages) > len(list((prefix / "lib/levee").iterdir()))
    assert [package for package in packages if not any((notices / package).iterdir())] == []


def test_the_demo_runs_through_a_link_with_few_tools(prefix, tmp_path):
    for tool in ("bash", "cat", "dirname", "grep", "mkfifo", "mktemp", "realpath", "rm"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    (tmp_path / "demo").symlink_to(prefix / "bin/levee-demo")
    done = subprocess.run(
        ["demo", BACKEND], env={"PATH": str(tmp_path)}, cwd="/", capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert "levee_errors_total{" in done.stdout
