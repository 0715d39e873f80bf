"""Limits, overload, deadlines, failover and TLS, against real servers."""

import io
import itertools
import signal
import subprocess
import threading
import time
import tracemalloc

import grpc
import numpy as np
import pytest

import levee

ROWS = np.arange(4000).reshape(40, 100)
SUMS = ROWS.sum(axis=1).tolist()


def sums(result):
    return result["sums"]["sum"].tolist()


def slow_event(milliseconds):
    return f"LEVEE-FAULT sleep {milliseconds}".encode().ljust(32)


def requests(server, outcome):
    return server.metric("levee_requests_total", f'"{outcome}"')


@pytest.mark.parametrize(
    ("pipeline", "job", "code", "text"),
    [
        ("hcal", {}, "NOT_FOUND", "the pipelines are: .*ecal"),
        ("reduce", {"tables": "hits"}, "INVALID_ARGUMENT", "it has sums"),
        ("reduce", {"options": {"colour": 1}}, "INVALID_ARGUMENT", "colour"),
        ("reduce", {"conditions": "other"}, "NOT_FOUND", "other"),
        ("reduce", {"conditions_hash": "0" * 64}, "FAILED_PRECONDITION", "hash"),
    ],
)
def test_wrong_requests_fail_at_once(client, pipeline, job, code, text):
    with pytest.raises(levee.CallError, match=text) as caught:
        client.submit(pipeline, np.zeros(1 << 20), **job)
    assert caught.value.code.name == code


def test_wrong_arguments(client):
    for settings in ({"servers": "gpu1"}, {"servers": []}, {"timeout": 0}, {"in_flight": 65}):
        with pytest.raises(ValueError, match=r"HOST:PORT|1 to 64|must be from"):
            levee.Client(**settings)
    with pytest.raises(TypeError, match="not int"):
        client.submit("reduce", [1, 2])
    with pytest.raises(TypeError, match="not BytesIO"):
        client.submit("reduce", io.BytesIO(b"1\n2\n"))
    with pytest.raises(ValueError, match="complex128"):
        client.submit("reduce", np.zeros(2, complex))
    with pytest.raises(ValueError, match="mask"):
        client.submit("reduce", np.ma.masked_equal([1, 2], 1))


def test_strided_arrays_and_reused_buffers(client):
    def refilled():
        buffer = np.empty((2, 100), np.int64)
        for start in range(0, 40, 2):
            buffer[:] = ROWS[start : start + 2]
            yield buffer

    assert sums(client.submit("reduce", ROWS.T[::3])) == ROWS.T[::3].sum(axis=1).tolist()
    assert sums(client.submit("reduce", refilled())) == SUMS
    assert sums(client.submit("reduce", levee.Event(ROWS[1], event=7))) == SUMS[1:2]


def test_inputs_and_answers_beyond_a_message(start_server, client, generate):
    path = generate("ecal", "--events", 2, "--readout", "full")
    with levee.Client(start_server(config="max_message_mib: 1").unix_address) as narrow:
        assert sums(narrow.submit("reduce", np.arange(3_000_000))) == [2_999_999 * 1_500_000]
        digis = narrow.submit("ecal", path, tables="digis")["digis"]
    assert digis.rows > 150_000
    np.testing.assert_equal(dict(digis), dict(client.submit("ecal", path, tables="digis")["digis"]))


def test_a_batch_that_is_too_large_is_halved_down_to_the_event_to_blame(start_server):
    server = start_server(config="input_pool_mib: 2 max_request_events: 10")
    with levee.Client(server.address, batch_bytes=8 << 20) as client:
        assert sums(client.submit("reduce", ROWS)) == SUMS
        assert sums(client.submit("reduce", np.ones((9, 50_000)))) == [50_000] * 9
        with pytest.raises(levee.CallError, match=r"event 2: .*1048576") as caught:
            client.submit("reduce", [np.ones(3), np.ones(4), np.ones(200_000), np.ones(5)])
    assert sums(caught.value.result) == [3, 4]


def test_a_stream_holds_little_and_reads_only_as_far_as_needed(server):
    taken = itertools.count()
    endless = (np.full(1 << 17, next(taken)) for _ in itertools.count())
    with levee.Client(server.address, in_flight=4) as client:
        tracemalloc.start()
        stream = client.stream("reduce", endless)
        maxima = [value for part in itertools.islice(stream, 50) for value in part["sums"]["max"].tolist()]
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        stream.close()
    assert maxima == list(range(100))
    assert next(taken) < 112
    assert peak < 24 << 20


def test_several_requests_are_in_flight_and_come_back_in_order(start_server):
    server = start_server("--enable-fault-switches", config="lanes: 4", backend="cpu")
    events = [slow_event(500) + bytes(8 * extra) for extra in range(3)] + [bytes(8)]
    with levee.Client(server.address, batch_events=1) as client:
        started = time.monotonic()
        assert client.submit("reduce", events)["sums"]["count"].tolist() == [4, 5, 6, 1]
    assert 0.5 <= time.monotonic() - started < 1.5


def test_a_busy_server_is_asked_again(start_server):
    server = start_server("--enable-fault-switches", config="max_requests: 1")
    with levee.Client(server.address, batch_events=1) as client:
        assert len(client.submit("reduce", [slow_event(60)] * 4)) == 4
    assert requests(server, "busy") > 0


def test_the_deadline_ends_the_wait(start_server):
    server = start_server("--enable-fault-switches", backend="cpu")
    started = time.monotonic()
    with (
        levee.Client(server.address, timeout=1) as client,
        pytest.raises(levee.CallError, match="within 1 s") as caught,
    ):
        client.submit("reduce", slow_event(20_000))
    assert caught.value.code == grpc.StatusCode.DEADLINE_EXCEEDED
    assert time.monotonic() - started < 5


def test_a_slow_server_makes_a_slow_job_and_a_fast_one_gets_full_batches(server, monkeypatch):
    """The clock is the test's own, and each event advances it."""
    send, sizes, seconds = levee.sender.Sender.send, [], []

    def slow_send(sender, batch):
        sizes.append(len(batch))
        seconds.append(len(batch) * seconds_an_event)
        return send(sender, batch)

    monkeypatch.setattr(levee.sender.Sender, "send", slow_send)
    monkeypatch.setattr(levee.job, "monotonic", lambda: sum(seconds), raising=False)
    rows = np.arange(12_000).reshape(-1, 1)
    with levee.Client(server.address, in_flight=1, timeout=60) as client:
        seconds_an_event = 0.03
        result = client.submit("reduce", rows)
        assert sums(result) == result["sums"]["entry"].tolist() == list(range(len(rows)))
        assert max(seconds) < 60
        assert max(seconds[-10:]) < 60 / 3
        seconds_an_event = 0
        client.submit("reduce", np.tile(rows, (5, 1)))
        assert max(sizes) == 16_384


def test_leaving_a_stream_cancels_its_calls(start_server):
    server = start_server("--enable-fault-switches", config="lanes: 2", backend="cpu")
    before = set(threading.enumerate())
    with levee.Client(server.address, batch_events=1) as client:
        stream = client.stream("reduce", [slow_event(200), slow_event(20_000)])
        next(stream)
        senders = [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("levee")]
        stream.close()
        for thread in senders:
            thread.join(5)
        assert [thread.is_alive() for thread in senders] == [False, False]


def test_an_absent_server_is_named_at_once(tmp_path):
    with levee.Client(f"unix:{tmp_path}/none") as client, pytest.raises(levee.CallError, match="nothing listens"):
        client.submit("reduce", ROWS)


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP], ids=lambda fate: fate.name)
def test_work_is_shared_and_goes_on_when_a_server_is_lost(server, start_server, tmp_path, fate):
    doomed = start_server()

    def rows():
        yield ROWS
        assert requests(doomed, "ok") > 0
        doomed.process.send_signal(fate)
        yield ROWS

    addresses = [f"unix:{tmp_path}/none", doomed.address, server.address]
    with levee.Client(addresses, batch_events=2, timeout=4) as client:
        assert sums(client.submit("reduce", rows())) == SUMS * 2


def test_a_slow_batch_gets_all_the_time_that_is_left(start_server):
    addresses = [start_server("--enable-fault-switches", config="batch_timeout_ms: 9000").address for _ in range(2)]
    with levee.Client(addresses, timeout=6) as client:
        assert len(client.submit("reduce", slow_event(2200))) == 1


def test_mutual_tls(start_server, tmp_path):
    def certificate(name, *flags):
        files = tmp_path / f"{name}.pem", tmp_path / f"{name}.key"
        command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
        command += ["-subj", f"/CN={name}", "-out", files[0], "-keyout", files[1], *flags]
        subprocess.run(command, check=True, capture_output=True)
        return files

    ca, ca_key = certificate("ca")
    own = certificate("client", "-CA", ca, "-CAkey", ca_key)
    cert, key = certificate("server", "-CA", ca, "-CAkey", ca_key, "-addext", "subjectAltName=DNS:levee.test")
    server = start_server("--tls-cert", cert, "--tls-key", key, "--tls-client-ca", ca)
    with levee.Client(server.address, tls=levee.Tls(ca, *own, server_name="levee.test")) as client:
        assert sums(client.submit("reduce", ROWS)) == SUMS
    local = start_server()
    both = [local.unix_address, server.address]
    with levee.Client(both, batch_events=1, tls=levee.Tls(ca, *own, server_name="levee.test")) as client:
        assert sums(client.submit("reduce", ROWS)) == SUMS
    assert requests(local, "ok") > 0
    stranger, _ = certificate("stranger")
    for tls in (
        None,
        levee.Tls(ca, *own),
        levee.Tls(stranger, *own, "levee.test"),
        levee.Tls(ca, None, None, "levee.test"),
    ):
        with levee.Client(server.address, tls=tls) as client, pytest.raises(levee.CallError, match="TLS"):
            client.describe()
    with pytest.raises(ValueError, match="holds no CERTIFICATE"):
        levee.Client(server.address, tls=levee.Tls(key))


def test_numbers_of_any_width_reach_the_request():
    ids = [(0, 0, 0), (127, 128, 1), (2**32, 2**32 - 1, 16_384), (2**64 - 1, 1, 2**32 - 1)]
    events = [levee.Event(bytes([place]) * (300_000 * place), *numbers) for place, numbers in enumerate(ids)]
    for count in range(len(events) + 1):
        batch = levee.events.Batch.of_events({"a": "b"}, events[:count])
        messages = levee.request.messages_of(levee._wire.ProcessRequest(pipeline="reduce"), "hash", batch)
        head, *chunks = map(levee._wire.ProcessRequest.FromString, messages)
        assert (head.pipeline, head.conditions_hash, dict(head.options)) == ("reduce", "hash", {"a": "b"})
        assert list(head.event_sizes) == [len(event.data) for event in events[:count]]
        assert list(zip(head.events, head.runs or [0] * count, head.lumis or [0] * count, strict=True)) == ids[:count]
        assert b"".join(chunk.data for chunk in chunks) == batch.data
        assert [message.more for message in (head, *chunks)] == [True] * len(chunks) + [False]
