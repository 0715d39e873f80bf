"""What no real server does on demand. A relay in front of one changes its answers."""

import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

import levee
from levee import _wire
from programs import run_levee


@pytest.fixture
def relay(server):
    """relay(change) gives a client whose answers have passed through `change`."""
    channel = grpc.insecure_channel(server.unix_address)
    front = grpc.server(ThreadPoolExecutor(2))
    address = f"127.0.0.1:{front.add_insecure_port('127.0.0.1:0')}"

    def start(change):
        def process(requests, _):
            for message in channel.stream_stream("/levee.v1.Levee/ProcessStream")(iter(list(requests))):
                answer = _wire.ProcessResponse.FromString(message)
                change(answer)
                yield answer.SerializeToString()

        describe = channel.unary_unary("/levee.v1.Levee/Describe")
        handlers = {
            "Describe": grpc.unary_unary_rpc_method_handler(lambda request, _: describe(request)),
            "ProcessStream": grpc.stream_stream_rpc_method_handler(process),
        }
        front.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("levee.v1.Levee", handlers)])
        front.start()
        return levee.Client(address)

    yield start
    front.stop(None).wait()
    channel.close()


def test_the_retry_hint_is_obeyed(relay):
    times = []

    def busy_at_first(answer):
        times.append(time.monotonic())
        if len(times) == 1:
            answer.refusal.CopyFrom(_wire.Refusal(code=8, message="busy", retry_after_ms=600))

    with relay(busy_at_first) as client:
        assert client.submit("reduce", np.arange(4))["sums"]["sum"].tolist() == [6]
    first, second = times
    assert second - first >= 0.6


@pytest.mark.parametrize(
    ("change", "text"),
    [
        (lambda answer: setattr(answer, "event_count", 2), "2 events, not 1"),
        (lambda answer: setattr(answer, "data_size", 8), "more data"),
        (lambda answer: setattr(answer, "data", answer.data[:-8]), "less data"),
        (lambda answer: setattr(answer.tables[2], "rows", 5), "offsets of table sums"),
        (lambda answer: setattr(answer.tables[2].columns[0].values, "offset", 1 << 40), "does not lie in its data"),
        (lambda answer: setattr(answer.tables[2].columns[0], "type", 99), "unknown type"),
        (lambda answer: answer.tables.pop(0), "lacks the table events"),
    ],
)
def test_a_malformed_answer_is_not_believed(relay, change, text):
    with relay(change) as client, pytest.raises(levee.CallError, match=text) as caught:
        client.submit("reduce", np.arange(4))
    assert caught.value.code == grpc.StatusCode.DATA_LOSS


def test_an_answer_that_is_too_large_is_refused_before_it_takes_memory(relay):
    enlarge = lambda answer: setattr(answer, "data_size", 1 << 60)  # noqa: E731
    with relay(enlarge) as client, pytest.raises(levee.LeveeError, match="this client takes 8589934592"):
        client.submit("reduce", np.arange(4))


def test_a_call_that_is_shed_leaves_its_region_with_the_server(server, generate, tmp_path):
    """The server may still run such a call, and would then write its answer over whatever the region holds."""
    channel = grpc.insecure_channel(server.unix_address)
    keys = []

    class Relay(grpc.GenericRpcHandler):
        def service(self, details):
            def forward(request, context):
                if details.method.endswith("/Process"):
                    keys.append(_wire.ProcessRequest.FromString(request).region.key)
                    if len(keys) == 1:
                        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "Buffers full")
                return channel.unary_unary(details.method)(request)

            return grpc.unary_unary_rpc_method_handler(forward) if details.method.startswith("/levee") else None

    front = grpc.server(ThreadPoolExecutor(2), [Relay()])
    front.add_insecure_port(f"unix:{tmp_path}/relay")
    (tmp_path / "relay.memory").symlink_to(server.unix_address.removeprefix("unix:") + ".memory")
    front.start()
    try:
        path = generate("ecal", "--events", 1)
        assert "1 ok" in run_levee("submit", "ecal", path, "--server", f"unix:{tmp_path}/relay").stdout
    finally:
        front.stop(0)
        channel.close()
    assert keys[0]
    assert keys[0] not in keys[1:]
