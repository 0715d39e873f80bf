"""What the worker reads from NVML, which a mock stands in for."""

import json
import os
import re
import signal

import pytest

import levee
from mock_nvidia import UUID, with_mock_gpu
from programs import run_levee
from tools import wait_for


def gpu_series(server):
    return dict(re.findall(r"^((?:levee|nv)_gpu_\S+) (\S+)$", server.get("/metrics"), re.MULTILINE))


def status_of(server, *flags):
    return run_levee("status", "--server", server.address, "--timeout", 60, *flags).stdout


@pytest.fixture
def start_with_gpu(start_server, tmp_path):
    settings = with_mock_gpu(tmp_path)
    return lambda: start_server(config="heartbeat_timeout_ms: 60000", **settings)


def test_it_exports_the_workers_own_gpu(start_with_gpu):
    server = start_with_gpu()
    series = wait_for(lambda: gpu_series(server), "a reading")
    expected = {}
    for own, tritons, value in [
        ("utilization", "utilization", 0.07),
        ("memory_used_bytes", "memory_used_bytes", 3e9),
        ("memory_total_bytes", "memory_total_bytes", 80e9),
        ("power_watts", "power_usage", 123.5),
        ("power_limit_watts", "power_limit", 700),
    ]:
        expected[f'levee_gpu_{own}{{worker="0",gpu_uuid="{UUID}"}}'] = value
        expected[f'nv_gpu_{tritons}{{gpu_uuid="{UUID}"}}'] = value
    assert {name: float(value) for name, value in series.items()} == expected
    assert all(re.fullmatch(r"[0-9.]+", value) for value in series.values())  # perf_analyzer reads no exponent.
    assert f"7% busy, 2.794 GiB of 74.51 GiB, 124 W ({UUID})" in status_of(server)


def test_figures_go_and_come_back(start_with_gpu, tmp_path):
    (tmp_path / "mig").touch()
    server = start_with_gpu()
    assert all("power" in name for name in wait_for(lambda: gpu_series(server), "a reading"))

    (tmp_path / "mig").rename(tmp_path / "lost")
    wait_for(lambda: "gpu_unread" in server.log.read_text(), "a line in the log")
    assert not gpu_series(server)
    assert "NVML cannot read the GPU: GPU is lost" in status_of(server)

    (tmp_path / "lost").unlink()
    os.kill(int(json.loads(status_of(server, "--json"))["workers"][0]["pid"]), signal.SIGKILL)
    wait_for(lambda: server.metric("levee_worker_restarts_total"), "a new worker")
    wait_for(lambda: len(gpu_series(server)) == 10, "every figure")


def test_a_server_runs_without_nvml(start_with_gpu, tmp_path):
    (tmp_path / "libnvidia-ml.so.1").write_text("")
    server = start_with_gpu()
    wait_for(lambda: re.search("gpu_unread.*libnvidia-ml", server.log.read_text()), "a line in the log")
    assert not gpu_series(server)
    assert "libnvidia-ml" in status_of(server)


def test_a_hanging_nvml_holds_up_nothing(start_with_gpu, tmp_path):
    server = start_with_gpu()
    wait_for(lambda: gpu_series(server), "a reading")
    (tmp_path / "hang").touch()
    # Only a heartbeat can bring this news.
    wait_for(lambda: "NVML does not answer" in server.log.read_text(), "the reading to grow stale")
    assert not gpu_series(server)
    with levee.Client(server.address) as client:
        assert client.submit("reduce", [b"\7\0\0\0"], options={"dtype": "uint32"})["sums"]["sum"].tolist() == [7]
    assert server.metric("levee_worker_faults_total") == 0
    server.process.terminate()
    assert server.process.wait(60) == 0
