"""The client: its connections, and the calls that start a job."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np

from levee import _wire
from levee._concatenate import concatenate
from levee.batching import Batcher, Input, Remarks
from levee.call_window import CallWindow
from levee.conditions import choose_set
from levee.event_window import EventWindow
from levee.events import Batch
from levee.exceptions import CallError, LeveeError
from levee.job import MAX_BYTES_IN_FLIGHT, Job
from levee.provenance import Provenance
from levee.readers.reading import Reading
from levee.result import Result
from levee.sender import Sender
from levee.servers import Servers, Tls

# The least and the most. That many batches of the default size hold MAX_BYTES_IN_FLIGHT.
_DEFAULT_IN_FLIGHT = 4, 32


class Client:
    """Connections to servers, each of which must be able to answer any event. Threads may share a client.

    `timeout` is in seconds, for the answer to one batch with all its attempts. Without `in_flight`, the number of
    batches in flight grows with the distance to the servers.
    """

    def __init__(
        self,
        servers: str | Sequence[str] = "127.0.0.1:7400",
        *,
        timeout: float = 60,
        tls: Tls | None = None,
        in_flight: int | None = None,
        batch_bytes: int = 2 << 20,
        batch_events: int = 16_384,
    ) -> None:
        _require("timeout", timeout, 0.001, 86_400)
        least, most = _DEFAULT_IN_FLIGHT if in_flight is None else (in_flight, in_flight)
        _require("in_flight", least, 1, 64)
        _require("batch_bytes", batch_bytes, 1, MAX_BYTES_IN_FLIGHT)
        _require("batch_events", batch_events, 1, 32_768)  # The head of a request then fits any server's messages.
        self._servers = Servers(servers.split(",") if isinstance(servers, str) else servers, min(least, 4), tls)
        self._timeout = timeout
        self._least_in_flight = least
        self._most_in_flight = most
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
        conditions: str | os.PathLike[str] = "",
        conditions_hash: str = "",
        keep_going: bool = False,
        assume_run: int = 0,
        assume_lumi: int = 0,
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
                assume_run=assume_run,
                assume_lumi=assume_lumi,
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
        conditions: str | os.PathLike[str] = "",
        conditions_hash: str = "",
        keep_going: bool = False,
        assume_run: int = 0,
        assume_lumi: int = 0,
    ) -> Generator[Result, None, None]:
        """Yields one or more results, in the order of the input and in bounded memory. Some may have no events.

        An input is a path, a NumPy array with an event in each row, or the bytes of one event. `tables` are TABLE,
        TABLE.COLUMN or "all". A file that cannot be read raises InputError, or with `keep_going` is noted in
        `problems`, and so is a job in which every event failed. A request without an answer raises CallError.
        `conditions` names a loaded set, or a directory with the contents of one. Events that give no run get
        `assume_run` and `assume_lumi`, which choose their interval.
        """
        _require("assume_run", assume_run, 1 if assume_lumi else 0, 2**32 - 1)
        _require("assume_lumi", assume_lumi, 0, 2**32 - 1)
        description = self.describe()
        info = _find_pipeline(description, pipeline)
        names = [name.strip() for name in (tables.split(",") if isinstance(tables, str) else tables) if name]
        if info.name == "tpc" and "all" not in names and any(table.name == "frames" for table in info.tables):
            # It says what the times of the other tables count from.
            names = [*(names or (table.name for table in info.tables if table.by_default)), "frames"]
        conditions = os.fspath(conditions)
        if not conditions_hash:
            conditions, conditions_hash = choose_set(conditions, description, self._servers, self._timeout)
        request = _wire.ProcessRequest(
            pipeline=info.name, tables=names, conditions=conditions, conditions_hash=conditions_hash
        )
        settings = {name: _option_text(value) for name, value in (options or {}).items()}
        kinds = {kind.kind: kind for kind in description.errors}
        batch_events = min(self._batch_events, description.limits.max_request_events)
        reading = Reading(settings, info.max_event_bytes, 0, names_conditions=bool(conditions or conditions_hash))
        batcher = Batcher(info.name, reading, self._batch_bytes, batch_events)
        sender = Sender(self._servers, request, kinds, self._timeout)
        threads = ThreadPoolExecutor(self._most_in_flight, "levee")
        calls = CallWindow(self._least_in_flight, self._most_in_flight)
        job = Job(sender, threads, calls, EventWindow(self._timeout), settings, kinds, keep_going)
        provenance = _provenance_of(description, info, settings)
        try:
            batches = _with_run(batcher.batches(provenance.watch(inputs)), assume_run, assume_lumi)
            yield from job.run(batches, provenance)
        finally:
            sender.stop()
            threads.shutdown(wait=False, cancel_futures=True)


def _provenance_of(
    description: _wire.DescribeResponse, info: _wire.PipelineInfo, options: dict[str, str]
) -> Provenance:
    defaults = {option.name: option.default_value for option in info.options}
    units = {
        table.name: {column.name: column.unit for column in table.columns if column.unit}
        for table in (*description.common_tables, *info.tables)
    }
    return Provenance(description.version, info.name, defaults | options, units)


def _with_run(items: Iterator[Batch | Remarks], run: int, lumi: int) -> Iterator[Batch | Remarks]:
    for item in items:
        if run and isinstance(item, Batch):
            item.lumis = np.where(item.runs == 0, np.uint32(lumi), item.lumis)
            item.runs = np.where(item.runs == 0, np.uint32(run), item.runs)
        yield item


def _option_text(value: object) -> str:
    return " ".join(map(str, value)) if isinstance(value, (list, tuple)) else str(value)


def _require(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise ValueError(f"{name} is {value}, but must be from {least} to {most}")


def _find_pipeline(description: _wire.DescribeResponse, name: str) -> _wire.PipelineInfo:
    for pipeline in description.pipelines:
        if pipeline.name == name.lower():
            return pipeline
    known = ", ".join(pipeline.name for pipeline in description.pipelines)
    raise CallError(f"unknown pipeline {name!r}; the pipelines are: {known}", grpc.StatusCode.NOT_FOUND)
