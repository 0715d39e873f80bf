"""Gets the answer to a batch: on a stream, in chunks, and again if a server is busy or lost."""

import threading
import time
from collections import Counter
from collections.abc import Mapping
from typing import Any

import grpc

from levee import _wire
from levee.answer import read_answer
from levee.events import Batch
from levee.exceptions import CallError
from levee.request import messages_of
from levee.result import Result
from levee.servers import Server, Servers, is_transient

# One address may stand for several servers, so it is asked this often before it counts as lacking a set.
_ATTEMPTS_WITHOUT_CONDITIONS = 4
_LACKING_SECONDS = 5
_LACKS_CONDITIONS = (grpc.StatusCode.NOT_FOUND, grpc.StatusCode.FAILED_PRECONDITION)


class _ConditionsPin:
    """Keeps a job to one set of conditions: the one that it names by hash, or else that of its first answer."""

    def __init__(self, conditions_hash: str) -> None:
        self.hash = conditions_hash
        self._lock = threading.Lock()
        self._lacking_until: dict[Server, float] = {}

    def accept(self, result: Result) -> Result:
        with self._lock:
            self.hash = self.hash or result.conditions_hash
        if result.conditions_hash != self.hash:
            problem = f"the server answered with the conditions {result.conditions_hash}, and the job has {self.hash}"
            raise CallError(problem, grpc.StatusCode.FAILED_PRECONDITION)
        return result

    def note_lacking(self, server: Server) -> None:
        self._lacking_until[server] = time.monotonic() + _LACKING_SECONDS

    def lacking(self) -> set[Server]:
        return {server for server, until in self._lacking_until.copy().items() if time.monotonic() < until}


class Sender:
    """Serves one job, from several threads. `job` has the fields that all its requests share."""

    def __init__(
        self, servers: Servers, job: _wire.ProcessRequest, kinds: Mapping[int, _wire.ErrorInfo], timeout: float
    ) -> None:
        self._servers = servers
        self._job = job
        self._kinds = kinds
        self._timeout = timeout
        self._pin = _ConditionsPin(job.conditions_hash)
        self._stopped = threading.Event()
        self._calls: set[Any] = set()

    def stop(self) -> None:
        """Makes every `send` end soon."""
        self._stopped.set()
        for call in self._calls.copy():
            call.cancel()

    def send(self, batch: Batch) -> list[Result | CallError]:
        """A refusal for size is met with halves, so that it ends with the one event that causes it."""
        try:
            return [self._persist(batch)]
        except CallError as error:
            if error.code != grpc.StatusCode.RESOURCE_EXHAUSTED or len(batch) == 0:
                return [error]
            if len(batch) == 1:
                return [CallError(f"event {batch.numbers[0]}: {error}", error.code)]
        first, second = batch.split(len(batch) // 2)
        answers = self.send(first)
        return answers if isinstance(answers[-1], CallError) else answers + self.send(second)

    def _persist(self, batch: Batch) -> Result:
        deadline = time.monotonic() + self._timeout
        failures: Counter[Server] = Counter()
        lacking: Counter[Server] = Counter()
        cause = "every server is busy or out of reach"
        timed_out = False
        while (left := deadline - time.monotonic()) > 0 and not self._stopped.is_set():
            choice = self._servers.acquire(failures, avoid=self._pin.lacking())
            if not isinstance(choice, tuple):
                self._stopped.wait(min(choice, left))
                continue
            server, channel = choice
            # A server that hangs must leave time to ask another. That one gets the rest: the batch may just be slow.
            allowed = left if len(self._servers) == 1 or timed_out else min(left, self._timeout / 3)
            failure = None
            try:
                return self._pin.accept(self._attempt(server, channel, batch, allowed))
            except CallError as error:
                failure = error
                if error.code in _LACKS_CONDITIONS:
                    self._pin.note_lacking(server)
                    lacking[server] += 1
                    if len(lacking) == len(self._servers) and min(lacking.values()) >= _ATTEMPTS_WITHOUT_CONDITIONS:
                        raise
                elif not is_transient(error):
                    raise
                # An attempt that had next to no time says less than the one before it.
                if not failures or error.code != grpc.StatusCode.DEADLINE_EXCEEDED or allowed > self._timeout / 4:
                    cause = str(error)
                failures[server] += 1
                timed_out |= error.code == grpc.StatusCode.DEADLINE_EXCEEDED
            finally:
                self._servers.release(server, failure, allowed)
        raise CallError(f"no answer within {self._timeout:g} s: {cause}", grpc.StatusCode.DEADLINE_EXCEEDED)

    def _attempt(self, server: Server, channel: grpc.Channel, batch: Batch, timeout: float) -> Result:
        method: Any = channel.stream_stream("/levee.v1.Levee/ProcessStream", None, _wire.ProcessResponse.FromString)
        call = method(messages_of(self._job, self._pin.hash, batch), timeout=timeout)
        self._calls.add(call)
        try:
            if self._stopped.is_set():
                call.cancel()
            return read_answer(call, self._job.pipeline, batch, self._kinds)
        except grpc.RpcError as error:
            raise server.explain(error) from None
        finally:
            call.cancel()  # After a refusal, this spares the rest of the upload.
            self._calls.discard(call)
