"""The client: it keeps several batches in flight, and gives their answers in the order of the input."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import grpc

from levee import _wire
from levee.batching import Batcher, Input, Remarks
from levee.events import Batch
from levee.exceptions import CallError, LeveeError
from levee.records import SEVERITIES, ErrorRecord, texts_of
from levee.result import Result, concatenate
from levee.sender import Sender
from levee.servers import Servers, Tls

log = logging.getLogger("levee")

_MAX_BYTES_IN_FLIGHT = 64 << 20  # A larger event goes alone.


class Client:
    """Connections to servers, each of which must be able to answer any event. Threads may share a client.

    `timeout` is in seconds, for the answer to one batch with all its attempts.
    """

    def __init__(
        self,
        servers: str | Sequence[str] = "127.0.0.1:7400",
        *,
        timeout: float = 60,
        tls: Tls | None = None,
        in_flight: int = 4,
        batch_bytes: int = 2 << 20,
        batch_events: int = 16_384,
    ) -> None:
        _require("timeout", timeout, 0.001, 86_400)
        _require("in_flight", in_flight, 1, 64)
        _require("batch_bytes", batch_bytes, 1, _MAX_BYTES_IN_FLIGHT)
        _require("batch_events", batch_events, 1, 32_768)  # The head of a request then fits any server's messages.
        self._servers = Servers(servers.split(",") if isinstance(servers, str) else servers, min(in_flight, 4), tls)
        self._timeout = timeout
        self._in_flight = in_flight
        self._batch_bytes = batch_bytes
        self._batch_events = batch_events
        self._description: _wire.DescribeResponse | None = None

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._servers.close()

    def describe(self) -> _wire.DescribeResponse:
        """Pipelines, tables, columns, units, limits and kinds of error: the Protobuf message. It is asked for once."""
        if self._description is None:
            self._description = self._servers.describe(self._timeout)
        return self._description

    def submit(
        self,
        pipeline: str,
        inputs: Input | Iterable[Input],
        *,
        tables: str | Sequence[str] = (),
        options: Mapping[str, object] | None = None,
        conditions: str = "",
        conditions_hash: str = "",
        keep_going: bool = False,
    ) -> Result:
        """All that `stream` gives, as one result in memory."""
        parts: list[Result] = []
        try:
            for part in self.stream(
                pipeline,
                inputs,
                tables=tables,
                options=options,
                conditions=conditions,
                conditions_hash=conditions_hash,
                keep_going=keep_going,
            ):
                parts.append(part)
        except LeveeError as error:
            error.result = concatenate(parts) if parts else None
            raise
        return concatenate(parts)

    def stream(
        self,
        pipeline: str,
        inputs: Input | Iterable[Input],
        *,
        tables: str | Sequence[str] = (),
        options: Mapping[str, object] | None = None,
        conditions: str = "",
        conditions_hash: str = "",
        keep_going: bool = False,
    ) -> Generator[Result, None, None]:
        """Yields one or more results, in the order of the input and in bounded memory. Some may have no events.

        An input is a path, a NumPy array with an event in each row, or the bytes of one event. `tables` are TABLE,
        TABLE.COLUMN or "all". A file that cannot be read raises InputError, or with `keep_going` is noted in
        `problems`. A request without an answer raises CallError.
        """
        description = self.describe()
        info = _find_pipeline(description, pipeline)
        names = [name.strip() for name in (tables.split(",") if isinstance(tables, str) else tables) if name]
        request = _wire.ProcessRequest(
            pipeline=info.name, tables=names, conditions=conditions, conditions_hash=conditions_hash
        )
        settings = {name: str(value) for name, value in (options or {}).items()}
        kinds = {kind.kind: kind for kind in description.errors}
        batch_events = min(self._batch_events, description.limits.max_request_events)
        batcher = Batcher(info.name, settings, info.max_event_bytes, self._batch_bytes, batch_events)
        sender = Sender(self._servers, request, kinds, self._timeout)
        threads = ThreadPoolExecutor(self._in_flight, "levee")
        try:
            yield from _Job(sender, threads, self._in_flight, settings, kinds, keep_going).run(batcher.batches(inputs))
        finally:
            sender.stop()
            threads.shutdown(wait=False, cancel_futures=True)


class _Job:
    """One call of `Client.stream`. Inputs are read, and answers are looked at, in the caller's thread."""

    def __init__(
        self,
        sender: Sender,
        threads: ThreadPoolExecutor,
        in_flight: int,
        options: dict[str, str],
        kinds: Mapping[int, _wire.ErrorInfo],
        keep_going: bool,
    ) -> None:
        self._sender = sender
        self._threads = threads
        self._in_flight = in_flight
        self._options = options
        self._kinds = {kind.name: kind for kind in kinds.values()}
        self._keep_going = keep_going
        self._waiting: deque[tuple[Future[list[Result | CallError]] | Remarks, int]] = deque()
        self._empty: Result | None = None  # The job's tables, without events.
        self._noticed: set[str] = set()

    def run(self, items: Iterator[Batch | Remarks]) -> Iterator[Result]:
        for item in items:
            if isinstance(item, Remarks):
                self._waiting.append((item, 0))
            else:
                self._waiting.append((self._threads.submit(self._sender.send, item), len(item.data)))
            while self._waiting and self._is_due():
                yield from self._take_oldest()
        while self._waiting:
            yield from self._take_oldest()
        if self._empty is None:
            yield self._without_events()

    def _is_due(self) -> bool:
        oldest, _ = self._waiting[0]
        if isinstance(oldest, Remarks) or oldest.done():
            return True
        return len(self._waiting) >= self._in_flight or sum(size for _, size in self._waiting) >= _MAX_BYTES_IN_FLIGHT

    def _take_oldest(self) -> Iterator[Result]:
        oldest, _ = self._waiting.popleft()
        if not isinstance(oldest, Remarks):
            yield from map(self._accept, oldest.result())
            return
        stops = oldest.failure is not None and not self._keep_going
        if oldest.faults or oldest.notices or not stops:
            yield self._result_of(oldest)
        if oldest.failure and stops:
            raise oldest.failure

    def _accept(self, answer: Result | CallError) -> Result:
        if isinstance(answer, CallError):
            raise answer
        if self._empty is None:
            self._empty = answer.of_events(0, 0)
        if answer.conditions_hash != self._empty.conditions_hash:
            raise CallError(
                f"the conditions {answer.conditions!r} had the hash {self._empty.conditions_hash}, and now have "
                f"{answer.conditions_hash}: the servers differ, or the set was replaced",
                grpc.StatusCode.FAILED_PRECONDITION,
            )
        answer.notices = self._announce(answer.notices)
        return answer

    def _without_events(self) -> Result:
        if self._empty is None:
            return self._accept(self._sender.send(Batch.of_events(self._options, []))[0])
        return self._empty.of_events(0, 0)

    def _result_of(self, remarks: Remarks) -> Result:
        result = self._without_events()
        result.notices += self._announce(remarks.notices)
        for fault in remarks.faults:
            kind = self._kinds[fault.kind]
            fields: dict[str, Any] = fault._asdict() | texts_of(kind)
            record = ErrorRecord(**fields, severity=SEVERITIES[kind.severity], stage=kind.stage, file=remarks.file)
            result._file_faults.append((0, record))
            if record.severity != "warning":
                result.problems.append(str(record))
        if remarks.failure and self._keep_going:
            result.problems.append(str(remarks.failure))
        for problem in result.problems:
            log.warning("%s", problem)
        return result

    def _announce(self, notices: list[str]) -> list[str]:
        """Logs and returns those that this job has not had yet."""
        new = [notice for notice in notices if notice not in self._noticed]
        self._noticed.update(new)
        for notice in new:
            log.warning("%s", notice)
        return new


def _require(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise ValueError(f"{name} is {value}, but must be from {least} to {most}")


def _find_pipeline(description: _wire.DescribeResponse, name: str) -> _wire.PipelineInfo:
    for pipeline in description.pipelines:
        if pipeline.name == name.lower():
            return pipeline
    known = ", ".join(pipeline.name for pipeline in description.pipelines)
    raise CallError(f"unknown pipeline {name!r}; the pipelines are: {known}", grpc.StatusCode.NOT_FOUND)
