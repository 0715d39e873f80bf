"""The connections to a client's servers, and the choice among them."""

import os
import queue
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from levee import _wire
from levee.exceptions import CallError

_Answer = TypeVar("_Answer")

_MAX_SERVERS = 64
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5
_PAUSE_AFTER_SHEDDING = 0.05
_CHANNEL_OPTIONS = (
    ("grpc.max_receive_message_length", -1),
    ("grpc.use_local_subchannel_pool", 1),  # Otherwise all channels share one connection.
    ("grpc.enable_retries", 0),  # gRPC's own stop at 256 KiB.
    ("grpc.enable_http_proxy", 0),  # A site's web proxy is no way for event data.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),  # The default stays away for two minutes.
    ("grpc.dns_min_time_between_resolutions_ms", 1000),  # The default finds a new pod 30 s late.
    ("grpc.lb_policy_name", "round_robin"),  # Over the addresses of one DNS name.
    ("grpc.keepalive_time_ms", 10_000),  # Pings end the calls to a frozen server, which one name may hide.
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.ping_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
)


@dataclass(frozen=True)
class Tls:
    """These settings make a client speak TLS. The first three are paths of PEM files.

    Attributes:
        ca: This authority may sign the server's certificate. Without it, gRPC's default authorities are trusted.
        cert: This is the client's own certificate, for mutual TLS.
        key: This is the private key of that certificate.
        server_name: This is the name in the server's certificate, if it is not the one in the address.
    """

    ca: str | os.PathLike[str] | None = None
    cert: str | os.PathLike[str] | None = None
    key: str | os.PathLike[str] | None = None
    server_name: str | None = None


def _pem(path: str | os.PathLike[str] | None, label: str) -> bytes | None:
    if path is None:
        return None
    text = Path(path).read_bytes()
    if f"{label}-----".encode() not in text:
        raise ValueError(f"{path} holds no {label} in PEM format")
    return text


def _open_channel(address: str, tls: Tls | None) -> grpc.Channel:
    if tls is None:
        return grpc.insecure_channel(address, _CHANNEL_OPTIONS)
    if (tls.cert is None) != (tls.key is None):
        raise ValueError("mutual TLS needs both the client's certificate and its key")
    files = _pem(tls.ca, "CERTIFICATE"), _pem(tls.key, "PRIVATE KEY"), _pem(tls.cert, "CERTIFICATE")
    name = [("grpc.ssl_target_name_override", tls.server_name)] if tls.server_name else []
    return grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), [*_CHANNEL_OPTIONS, *name])


class Server:
    def __init__(self, address: str, connections: int, tls: Tls | None) -> None:
        if not re.fullmatch(r"unix:.+|[^/\s]+:[0-9]{1,5}", address):
            raise ValueError(f"the address {address!r} is neither HOST:PORT nor unix:PATH")
        self.address = address
        self.tls = tls
        self.channels = [_open_channel(address, tls) for _ in range(connections)]
        self.calls = 0
        self.calls_ever = 0
        self.pause = 0.0
        self.paused_until = 0.0
        self.hung_until = 0.0

    def ask(self, method_name: str, request: Message, timeout: float) -> bytes:
        """Makes one of the calls that are about the server itself."""
        method: Any = self.channels[0].unary_unary(f"/levee.v1.Levee/{method_name}")
        try:
            return bytes(method(request.SerializeToString(), timeout=timeout))
        except grpc.RpcError as error:
            explained = self.explain(error)
            refused = error.code().name not in ("UNAVAILABLE", "DEADLINE_EXCEEDED", "UNIMPLEMENTED")
            raise CallError(f"{self.address}: {error.details()}", error.code()) if refused else explained from None

    def explain(self, error: grpc.RpcError) -> CallError:
        code, details = error.code(), error.details() or ""
        # The server's own refusals come as messages on the stream. So this code is gRPC's, whose memory was full.
        if code == grpc.StatusCode.RESOURCE_EXHAUSTED:
            return CallError(f"the server at {self.address} is busy ({details})", code, _PAUSE_AFTER_SHEDDING)
        if code == grpc.StatusCode.DEADLINE_EXCEEDED:
            details = "it did not answer in time"
        elif code == grpc.StatusCode.UNIMPLEMENTED:
            details = f"it does not know this call. Is it a Levee server? ({details})"
        elif "Connection refused" in details or "No such file" in details:
            details = "nothing listens there. Is levee-server running?"
        elif "Permission denied" in details:
            details = "this user may not write to its socket. See the server's setting socket_mode."
        elif "failed to connect" in details or "all backends failing" in details:
            question = "Does it speak TLS, and do both sides accept the other's certificate?"
            details = f"the connection failed. {question if self.tls else 'Does it need TLS?'} ({details})"
        return CallError(f"cannot use the server at {self.address}: {details}", code)


class Servers:
    """Safe for several threads."""

    def __init__(self, addresses: Sequence[str], connections: int, tls: Tls | None) -> None:
        if not 1 <= len(addresses) <= _MAX_SERVERS:
            raise ValueError(f"a client has 1 to {_MAX_SERVERS} servers, not {len(addresses)}")
        addresses = [address.strip() for address in addresses]
        # A server's own socket has no TLS, and may stand in one list with remote servers that have.
        remote = [address for address in addresses if not address.startswith("unix:")] or addresses
        self._servers = [Server(address, connections, tls if address in remote else None) for address in addresses]
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._servers)

    def close(self) -> None:
        for server in self._servers:
            for channel in server.channels:
                channel.close()

    def describe(self, timeout: float) -> _wire.DescribeResponse:
        """Takes the first answer."""
        with closing(self._ask_all("Describe", timeout)) as answers:
            return _wire.DescribeResponse.FromString(next(answers))

    def list_conditions(self, timeout: float) -> Iterator[_wire.ListConditionsResponse]:
        return map(_wire.ListConditionsResponse.FromString, self._ask_all("ListConditions", timeout))

    def on_each(self, action: Callable[[Server], _Answer]) -> dict[str, _Answer]:
        """Takes the servers in turn. One that fails does not stop the rest, and CallError is raised in the end."""
        answers, failures = {}, []
        for server in self._servers:
            try:
                answers[server.address] = action(server)
            except CallError as error:
                failures.append(error)
        if failures:
            done = [f"it succeeded on {', '.join(answers)}"] if answers else []
            raise CallError("; ".join([*map(str, failures), *done]), failures[0].code)
        return answers

    def _ask_all(self, method_name: str, timeout: float) -> Generator[bytes, None, None]:
        """Asks all of them at once, and yields the answers as they come. Raises CallError if there is none."""
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
        calls = {}
        for server in self._servers:
            method: Any = server.channels[0].unary_unary(f"/levee.v1.Levee/{method_name}")
            call = method.future(b"", timeout=timeout)
            calls[call] = server
            call.add_done_callback(finished.put)
        failures = []
        try:
            for _ in calls:
                call = finished.get()
                if call.exception() is None:
                    yield call.result()
                else:
                    failures.append(calls[call].explain(call.exception()))
        finally:
            for call in calls:
                call.cancel()
        if len(failures) == len(calls):
            raise CallError("; ".join(map(str, failures)), failures[0].code)

    def acquire(self, failures: Counter[Server], avoid: set[Server]) -> tuple[Server, grpc.Channel] | float:
        """The best server for a batch that had these failures, or else the seconds until one may be asked."""
        with self._lock:
            now = time.monotonic()
            # A wait for a busy server is shorter than one for a server that hangs.
            wanted = [server for server in self._servers if server not in avoid] or self._servers
            sound = [server for server in wanted if server.hung_until <= now] or wanted
            free = [server for server in sound if server.paused_until <= now]
            if not free:
                return min(server.paused_until for server in sound) - now
            best = min(free, key=lambda server: (failures[server], server.calls, server.calls_ever))
            best.calls += 1
            best.calls_ever += 1
            return best, best.channels[best.calls_ever % len(best.channels)]

    def release(self, server: Server, error: CallError | None, waited: float) -> None:
        with self._lock:
            now = time.monotonic()
            server.calls -= 1
            if error is None:
                server.pause = server.hung_until = 0
            elif error.retry_after:
                server.paused_until = max(server.paused_until, now + error.retry_after)
            elif error.code == grpc.StatusCode.DEADLINE_EXCEEDED:
                server.hung_until = now + 3 * waited
            elif is_transient(error) and server.paused_until <= now:  # Calls that fail together are one failure.
                server.pause = min(max(2 * server.pause, _FIRST_PAUSE), _LONGEST_PAUSE)
                server.paused_until = now + server.pause


def is_transient(error: CallError) -> bool:
    """Whether the fault lay with the server or the way to it. Processing has no side effects, so one may ask again."""
    return error.retry_after > 0 or error.code.name in ("UNAVAILABLE", "CANCELLED", "ABORTED", "DEADLINE_EXCEEDED")
