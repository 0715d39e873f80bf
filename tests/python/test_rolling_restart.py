"""Three servers behind HAProxy are restarted in turn, while both clients send events."""

import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import levee
from haproxy import Haproxy
from programs import BIN, run_levee
from tools import find_tool, wait_for

NAMES = ("levee1", "levee2", "levee3")
# The limits are for a loaded machine.
CONFIG = "lanes: 2 regions: 0 grace_ms: 60000 heartbeat_timeout_ms: 60000 stall_timeout_ms: 60000"
SLOW = b"LEVEE-FAULT sleep 50".ljust(24)


def send_slow_events(address, done):
    """With the Python client, which keeps requests in flight at little cost. Each event has a sum of its own."""
    sent = []

    def events():
        while not done.is_set():
            sent.append(SLOW + struct.pack("<I", len(sent)))
            yield sent[-1]

    with levee.Client(address, in_flight=6, batch_events=1, timeout=240) as client:
        result = client.submit("reduce", events(), options={"dtype": "uint32"})
    assert result["sums"]["sum"].tolist() == [int(np.frombuffer(event, "<u4").sum()) for event in sent]


def without_entries(table):
    return [line.rpartition(",")[0] for line in table.read_text().splitlines()]


def send_ecal_events(address, done, path, directory):
    """With the C++ library, through `levee submit`: the events of one file over and over."""
    job = ["submit", "ecal", "--tables", "sums", "--timeout", "240"]
    run_levee(*job, path, "--local", "--backend", "cpu", "--out", directory / "once")
    data = path.read_bytes()
    (header_size,) = struct.unpack_from("<H", data, 8)
    command = [BIN / "levee", *job, "/dev/stdin", "--server", address, "--out", directory / "all"]
    rounds = 0
    with (
        (directory / "log").open("w") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log) as process,
    ):
        while not done.wait(0.05):
            process.stdin.write(data[header_size:])
            rounds += 1
    assert process.returncode == 0, (directory / "log").read_text()
    for table in ("events.csv", "sums.csv", "errors.csv"):
        title, *rows = without_entries(directory / "once" / table)
        assert rows
        assert without_entries(directory / "all" / table) == [title, *rows * rounds]


def test_a_rolling_restart_loses_no_event(start_server, generate, tmp_path):
    find_tool("haproxy")
    path = generate("ecal", "--events", 4, "--occupancy", 0.1, "--damage", "tower_sync", "--damaged-fraction", 0.5)
    servers = {name: start_server("--enable-fault-switches", config=CONFIG) for name in NAMES}
    done = threading.Event()

    def wait_for_work(server):
        def working():
            for caller in callers:
                assert not caller.done(), caller.result()
            answered = [server.metric("levee_events_total", f'"{pipeline}"') for pipeline in ("ecal", "reduce")]
            return all(answered) and server.metric("levee_pool_used", '"requests"')

        wait_for(working, "a server to have answered both callers, and to hold a request")

    with Haproxy(tmp_path, servers) as proxy, ThreadPoolExecutor() as threads:
        for name in NAMES:
            proxy.wait_until(name, "UP")
        callers = [
            threads.submit(send_slow_events, proxy.address, done),
            threads.submit(send_ecal_events, proxy.address, done, path, tmp_path),
        ]
        try:
            for name in NAMES:
                wait_for_work(servers[name])
                servers[name].process.terminate()
                assert servers[name].process.wait(120) == 0
                proxy.wait_until(name, "DOWN")
                servers[name] = start_server("--enable-fault-switches", config=CONFIG)
                proxy.move(name, servers[name])
                proxy.wait_until(name, "UP")
                wait_for_work(servers[name])
        finally:
            done.set()
        for caller in callers:
            caller.result()
