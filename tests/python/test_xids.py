"""The driver's Xids speed up the recovery from a kernel's fault, and those of other programs cost no event.

A mock stands in for NVML, and a batch that is held stands in for one whose GPU has stopped.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import levee
from mock_nvidia import with_mock_gpu
from tools import wait_for

STOPPED_PROCESSING, MEMORY_ERROR = 43, 48
# The front end looks at its worker many times in this time.
SETTLING_SECONDS = 0.5


@pytest.fixture
def start(start_server, tmp_path):
    (tmp_path / "xids").touch()
    settings = with_mock_gpu(tmp_path)
    return lambda config="": start_server(
        "--enable-fault-switches", config=f"batch_timeout_ms: 60000 {config}", **settings
    )


@pytest.fixture
def report(tmp_path):
    """Reports Xids, as soon as the newest worker waits for them."""

    def add(*xids):
        wait_for((tmp_path / "waiting").exists, "a worker that waits for Xids")
        (tmp_path / "waiting").unlink()
        time.sleep(SETTLING_SECONDS)
        with (tmp_path / "xids").open("a") as file:
            file.write("".join(f"{xid}\n" for xid in xids))
        time.sleep(SETTLING_SECONDS)

    return add


@contextmanager
def held_event(server, path, size=4096):
    """Keeps an event on its lane while the block runs, and checks that it then gets the right answer."""
    path.touch()
    event = f"LEVEE-FAULT hold {path}\n".encode().ljust(size, b"\0")
    with levee.Client(server.address) as client, ThreadPoolExecutor() as pool:
        answer = pool.submit(client.submit, "reduce", [event], options={"dtype": "uint32"})
        try:
            wait_for(lambda: server.metric("levee_pool_used", 'pool="requests"'), "the event to be admitted")
            yield
        finally:
            path.unlink()
        assert answer.result()["sums"]["count"].tolist() == [size // 4]


def faults(server, *words):
    return server.metric("levee_worker_faults_total", *words)


def test_a_stalled_worker_is_replaced_but_an_xid_alone_blames_no_event(start, report, tmp_path):
    server = start()
    with held_event(server, tmp_path / "hold"):
        report(STOPPED_PROCESSING)
        wait_for(lambda: server.metric("levee_worker_restarts_total"), "a new worker")
        report(STOPPED_PROCESSING)
    assert faults(server) == faults(server, 'cause="kernel"') == 1


def test_xids_are_seen_again_after_a_failure_of_nvml(start, report, tmp_path):
    server = start()
    report()
    (tmp_path / "lost").touch()
    wait_for((tmp_path / "waiting").exists, "the worker to ask for Xids again")
    (tmp_path / "waiting").unlink()
    (tmp_path / "lost").unlink()
    with held_event(server, tmp_path / "hold"):
        report(STOPPED_PROCESSING)
        wait_for(lambda: server.metric("levee_worker_restarts_total"), "a new worker")


def test_an_idle_worker_is_left_alone(start, report):
    server = start()
    report(STOPPED_PROCESSING)
    assert faults(server) == 0


def test_an_xid_alone_retires_no_worker(start, report, tmp_path):
    server = start("retire_after_faults: 2")
    for name in ("first", "second"):
        with held_event(server, tmp_path / name):
            report(STOPPED_PROCESSING)
            wait_for(lambda: server.metric("levee_worker_restarts_total"), "a new worker")
    assert faults(server) == 1


@pytest.mark.parametrize(
    ("xids", "size"),
    [
        pytest.param([MEMORY_ERROR, STOPPED_PROCESSING], 4096, id="the hardware may be at fault"),
        pytest.param([STOPPED_PROCESSING], 33 << 20, id="the event is large"),
    ],
)
def test_the_server_waits_for_cudas_own_error_where(start, report, tmp_path, xids, size):
    server = start()
    with held_event(server, tmp_path / "hold", size):
        report(*xids)
    assert faults(server) == 0
