"""The listener for metrics and probes, under other callers than Prometheus."""

import contextlib
import socket

import pytest

from programs import Server


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("http"))
    yield server
    server.stop()


def connect(server):
    host, port = server.metrics_address.rsplit(":", 1)
    return socket.create_connection((host, int(port)), timeout=30)


def exchange(server, request):
    with connect(server) as connection, connection.makefile("rb") as answer:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        return answer.read()


@pytest.mark.parametrize(
    ("line", "status", "body"),
    [
        ("GET /ready?verbose=1", b"200", b"ready\n"),
        ("OPTIONS /live", b"200", b"ready\n"),
        ("HEAD /metrics", b"200", b""),
        ("GET /index.html", b"404", b"there are /metrics, /ready and /live\n"),
    ],
)
def test_it_answers_and_closes(own_server, line, status, body):
    head, _, rest = exchange(own_server, f"{line} HTTP/1.1\r\nHost: levee\r\n\r\n".encode()).partition(b"\r\n\r\n")
    assert (head.split()[1], rest) == (status, body)


def test_a_caller_that_has_closed_its_half_gets_the_whole_page(own_server):
    head, _, body = exchange(own_server, b"GET /metrics HTTP/1.0\r\n\r\n").partition(b"\r\n\r\n")
    assert b"Content-Length: %d" % len(body) in head.split(b"\r\n")


def test_it_refuses_what_is_no_request_or_too_long(own_server):
    assert b" 400 " in exchange(own_server, b"hello\r\n\r\n")
    assert b" 413 " in exchange(own_server, b"POST /ready HTTP/1.1\r\nContent-Length: 16385\r\n\r\n")


def test_stalled_callers_hold_up_nobody_and_are_cut_off(own_server):
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(connect(own_server)) for _ in range(50)]
        for connection in stalled:
            connection.sendall(b"GET /met")
        assert own_server.get("/ready") == "ready\n"
        assert all(connection.recv(1) == b"" for connection in stalled)
