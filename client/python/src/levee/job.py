"""A job: it keeps several batches in flight, and gives their answers in the order of the input."""

from __future__ import annotations

import logging
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from levee import _wire
from levee.batching import Remarks
from levee.call_window import CallWindow
from levee.event_window import EventWindow
from levee.events import Batch
from levee.exceptions import CallError
from levee.provenance import Provenance
from levee.readers.reading import FileFault
from levee.records import SEVERITIES, ErrorRecord, Status, texts_of
from levee.result import Result
from levee.sender import Sender

log = logging.getLogger("levee")

EVERY_EVENT_FAILED = "every event failed"
MAX_BYTES_IN_FLIGHT = 64 << 20  # A larger event goes alone.


class _Sent(NamedTuple):
    answers: Future[tuple[list[Result | CallError], float]]  # With the seconds that they took.
    events: int
    size: int
    was_cut: bool  # The window had no room for the whole batch.


class Job:
    """One call of `Client.stream`. Inputs are read, and answers are looked at, in the caller's thread."""

    def __init__(
        self,
        sender: Sender,
        threads: ThreadPoolExecutor,
        calls: CallWindow,
        window: EventWindow,
        options: dict[str, str],
        kinds: Mapping[int, _wire.ErrorInfo],
        keep_going: bool,
    ) -> None:
        self._sender = sender
        self._threads = threads
        self._calls = calls
        self._window = window
        self._options = options
        self._kinds = {kind.name: kind for kind in kinds.values()}
        self._keep_going = keep_going
        self._waiting: deque[_Sent | Remarks] = deque()
        self._empty: Result | None = None  # This result has the job's tables, and no events.
        self._noticed: set[str] = set()
        self._has_products = False  # The flag is set once an event has not failed.
        self._failures: Counter[str] = Counter()  # Until then: the events that each kind of error failed.
        self._events = 0

    def run(self, items: Iterator[Batch | Remarks], provenance: Provenance) -> Iterator[Result]:
        has_problems = False
        for result in self._results(items, provenance):
            result._provenance = provenance
            provenance.events += len(result)
            has_problems |= bool(result.problems)
            yield result
        provenance.is_whole = not has_problems

    def _results(self, items: Iterator[Batch | Remarks], provenance: Provenance) -> Iterator[Result]:
        for item in items:
            if isinstance(item, Remarks):
                self._waiting.append(item)
                yield from self._take_due()
            else:
                provenance.note_options(item.options)
                yield from self._send(item)
        while self._waiting:
            yield from self._take_oldest()
        if self._empty is None:
            yield self._without_events()
        elif self._events and not self._has_products:
            yield self._every_event_failed()

    def _send(self, rest: Batch) -> Iterator[Result]:
        """Cuts the batch so that all the requests that may be in flight fit into the window."""
        while len(rest):
            count = min(len(rest), max(self._window.size // self._calls.size, 1))
            if self._unanswered_events() + count > self._window.size:
                yield from self._take_oldest()
                continue
            batch, rest = rest.split(count)
            answers = self._threads.submit(self._timed_answers, batch)
            self._waiting.append(_Sent(answers, count, len(batch.data), was_cut=len(rest) > 0))
            yield from self._take_due()

    def _timed_answers(self, batch: Batch) -> tuple[list[Result | CallError], float]:
        """Runs in a sending thread, so that a caller who is slow to take the answers does not count."""
        start = monotonic()
        return self._sender.send(batch), monotonic() - start

    def _unanswered_events(self) -> int:
        return sum(sent.events for sent in self._waiting if isinstance(sent, _Sent))

    def _take_due(self) -> Iterator[Result]:
        while self._waiting and self._is_due():
            yield from self._take_oldest()

    def _is_due(self) -> bool:
        oldest = self._waiting[0]
        if isinstance(oldest, Remarks) or oldest.answers.done() or len(self._waiting) >= self._calls.size:
            return True
        return sum(sent.size for sent in self._waiting if isinstance(sent, _Sent)) >= MAX_BYTES_IN_FLIGHT

    def _take_oldest(self) -> Iterator[Result]:
        oldest = self._waiting.popleft()
        if isinstance(oldest, _Sent):
            answers, seconds = oldest.answers.result()
            self._window.learn(oldest.events, seconds, oldest.events + self._unanswered_events(), oldest.was_cut)
            self._calls.learn(seconds, 1 + len(self._waiting))
            yield from map(self._accept, answers)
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
        self._count(answer)
        return answer

    def _count(self, answer: Result) -> None:
        self._events += len(answer)
        self._has_products |= bool((answer["events"]["status"] != Status.FAILED).any())
        if self._has_products:
            return
        errors = answer["errors"]
        for code, kind in answer._kinds.items():
            if SEVERITIES.get(kind.severity) == "fatal":
                kept = len(np.unique(errors["entry"][errors["kind"] == code]))
                self._failures[kind.name] += kept + answer.dropped_errors[kind.name]

    def _every_event_failed(self) -> Result:
        problem = EVERY_EVENT_FAILED
        if known := sorted(self._failures.keys() & self._kinds.keys()):
            kind = self._kinds[max(known, key=self._failures.__getitem__)]
            problem += f", most with {kind.name}: {kind.meaning}. {kind.advice}"
        log.warning("%s", problem)
        result = self._without_events()
        result.problems.append(problem)
        return result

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
