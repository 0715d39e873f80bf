"""A job: it keeps several batches in flight, and gives their answers in the order of the input."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from levee import _wire
from levee.batching import Remarks
from levee.events import Batch
from levee.exceptions import CallError
from levee.readers.reading import FileFault
from levee.records import SEVERITIES, ErrorRecord, texts_of
from levee.result import Result
from levee.sender import Sender

log = logging.getLogger("levee")

MAX_BYTES_IN_FLIGHT = 64 << 20  # A larger event goes alone.


class Job:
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
        return len(self._waiting) >= self._in_flight or sum(size for _, size in self._waiting) >= MAX_BYTES_IN_FLIGHT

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
        answer.notices = self._announce(answer.notices)
        return answer

    def _without_events(self) -> Result:
        if self._empty is None:
            return self._accept(self._sender.send(Batch.of_events(self._options, []))[0])
        return self._empty.of_events(0, 0)

    def _result_of(self, remarks: Remarks) -> Result:
        result = self._without_events()
        result.notices += self._announce(remarks.notices)
        lost_rest = [FileFault("file_unreadable", -1, 0)] if remarks.failure and self._keep_going else []
        for fault in lost_rest + remarks.faults:
            kind = self._kinds[fault.kind]
            fields: dict[str, Any] = fault._asdict() | texts_of(kind)
            del fields["is_surplus"]
            record = ErrorRecord(**fields, severity=SEVERITIES[kind.severity], stage=kind.stage, file=remarks.file)
            result._file_faults.append((0, record))
            if fault not in lost_rest and not fault.is_surplus:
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
