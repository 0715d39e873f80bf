"""Connections that grow old under max_connection_age_ms: callers find new servers, and lose nothing."""

import mmap
import os
import queue
import socket
import socketserver
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import levee
from levee import _wire
from programs import BIN, Server, run_levee
from tools import wait_for

CONFIG = "max_connection_age_ms: 200 lanes: 2 region_mib: 16 heartbeat_timeout_ms: 60000 stall_timeout_ms: 60000"
READY, IDLE = grpc.ChannelConnectivity.READY, grpc.ChannelConnectivity.IDLE
NUMBERS = struct.pack("<4I", 1, 20, 300, 4000)
HEAD = {"pipeline": "reduce", "options": {"dtype": "uint32"}, "tables": ["sums.sum"], "event_sizes": [len(NUMBERS)]}


@pytest.fixture(scope="module")
def aging(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"), ["--enable-fault-switches"], CONFIG)
    yield server
    server.stop()


class Connection:
    """Plain gRPC, which sends no call again that has reached the server."""

    def __init__(self, address):
        self.channel = grpc.insecure_channel(
            address, [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        )
        self.states = []
        self.channel.subscribe(self.states.append)

    def call(self, kind, name, request, response=_wire.ProcessResponse):
        method = getattr(self.channel, kind)(
            f"/levee.v1.Levee/{name}", lambda message: message.SerializeToString(), response.FromString
        )
        return method(request, timeout=120)

    def wait_until_too_old(self):
        wait_for(lambda: READY in self.states and self.states[-1] == IDLE, "the server to retire the connection")


def sum_in(response, data):
    (table,) = (table for table in response.tables if table.name == "sums")
    return struct.unpack_from("<q", data, table.columns[0].values.offset)[0]


def test_an_upload_outlives_its_connections(aging):
    stream, other = Connection(aging.address), Connection(aging.address)
    messages = queue.SimpleQueue()
    messages.put(_wire.ProcessRequest(**HEAD, more=True, open_upload=True))
    answers = stream.call("stream_stream", "ProcessStream", iter(messages.get, None))
    key = next(answers).upload_key
    stream.wait_until_too_old()
    for at in (0, 8):
        other.states.clear()
        part = _wire.UploadRequest(upload_key=key, offset=at, data=NUMBERS[at : at + 8])
        other.call("unary_unary", "Upload", part, _wire.UploadResponse)
        other.wait_until_too_old()
    messages.put(_wire.ProcessRequest())
    messages.put(None)
    (answer,) = answers
    assert sum_in(answer, answer.data) == 4321


def test_a_unix_socket_keeps_its_connection_and_its_region(aging):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as lender:
        lender.connect(aging.unix_address.removeprefix("unix:") + ".memory")
        key, (descriptor,), _, _ = socket.recv_fds(lender, 1024, 1)
    use = {"key": key.decode(), "event_offsets": [0], "answer": {"offset": 4096, "size": 65536}}
    connection = Connection(aging.unix_address)
    with os.fdopen(descriptor, "r+b") as file, mmap.mmap(file.fileno(), 0) as region:
        for first in (1, 2):
            region[: len(NUMBERS)] = struct.pack("<I", first) + NUMBERS[4:]
            answer = connection.call("unary_unary", "Process", _wire.ProcessRequest(**HEAD, region=use))
            assert answer.in_region
            assert sum_in(answer, region[4096:69632]) == 4320 + first
            for _ in range(2):
                younger = Connection(aging.address)
                younger.call("unary_unary", "GetStatus", _wire.StatusRequest(), _wire.StatusResponse)
                younger.wait_until_too_old()
    assert connection.states[connection.states.index(READY) :] == [READY]


def test_calls_that_last_longer_than_a_connection_run_once(aging):
    events = [b"LEVEE-FAULT sleep 300".ljust(24) + struct.pack("<I", number) for number in range(4)]
    before = aging.metric("levee_batch_events_sum")
    with levee.Client(aging.address, in_flight=2, batch_events=1, timeout=120) as client:
        sums = client.submit("reduce", events, options={"dtype": "uint32"})["sums"]["sum"]
    assert sums.tolist() == [sum(struct.unpack("<7I", event)) for event in events]
    assert aging.metric("levee_batch_events_sum") - before == len(events)
    assert aging.metric("levee_requests_total", '"cancelled"') == 0


def test_both_kinds_of_listener_drain(start_server):
    server = start_server("--enable-fault-switches", config=CONFIG + " grace_ms: 60000")
    event = b"LEVEE-FAULT sleep 1000".ljust(24)
    request = _wire.ProcessRequest(**HEAD | {"event_sizes": [len(event)]}, data=event)
    with ThreadPoolExecutor() as threads:
        connections = Connection(server.address), Connection(server.unix_address)
        calls = [threads.submit(each.call, "unary_unary", "Process", request) for each in connections]

        def admitted():
            return server.metric("levee_events_total") + server.metric("levee_pool_used", '"requests"') >= 2

        wait_for(admitted, "both requests")
        server.process.terminate()
        assert [call.result().event_count for call in calls] == [1, 1]
    assert server.process.wait(60) == 0


def test_a_local_engine_takes_the_same_configuration(tmp_path):
    (tmp_path / "config").write_text("max_connection_age_ms: 100")
    job = ["bench", "reduce", "--local", "--backend", "cpu", "--config", tmp_path / "config", "--seconds", 0.4]
    assert "all answered" in run_levee(*job).stdout


class NameServer(socketserver.BaseRequestHandler):
    """Gives every name the server's `hosts`, as Kubernetes does for a headless service."""

    def handle(self):
        query, channel = self.request
        question = query[12 : query.index(0, 12) + 5]
        hosts = list(self.server.hosts) if question.endswith(b"\0\1\0\1") else []
        records = [struct.pack(">HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(host) for host in hosts]
        head = query[:2] + struct.pack(">5H", 0x8580, 1, len(records), 0, 0)
        channel.sendto(head + question + b"".join(records), self.client_address)


def test_a_running_caller_finds_a_new_server(aging, start_server):
    port = aging.address.split(":")[1]
    new = start_server(f"--listen=127.0.0.2:{port}", config=CONFIG)
    with socketserver.UDPServer(("127.0.0.1", 0), NameServer) as names:
        names.hosts = ["127.0.0.1"]
        threading.Thread(target=names.serve_forever, args=(0.05,)).start()
        address = f"dns://127.0.0.1:{names.server_address[1]}/levee.test.:{port}"
        before = aging.metric("levee_events_total")
        command = [BIN / "levee", "bench", "reduce", "--latency-only", "--seconds=600", "--server", address]
        caller = subprocess.Popen(command)

        def events_at(server):
            assert caller.poll() is None
            return server.metric("levee_events_total")

        try:
            wait_for(lambda: events_at(aging) > before, "events at the first server")
            assert events_at(new) == 0
            names.hosts.append("127.0.0.2")
            wait_for(lambda: events_at(new), "events at the new server")
        finally:
            caller.kill()
            caller.wait()
            names.shutdown()
