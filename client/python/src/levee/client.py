"""The client: its connections, and the calls that start a job."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np

from levee import _wire
from levee._concatenate import concatenate
from levee.batching import Batcher, Input, Remarks
from levee.call_window import CallWindow
from levee.choice import Choice
from levee.conditions import choose_set
from levee.event_window import EventWindow
from levee.events import Batch
from levee.exceptions import CallError, InputError, LeveeError
from levee.job import MAX_BYTES_IN_FLIGHT, Job
from levee.programs import PrivateServer, find_program
from levee.provenance import Provenance
from levee.readers.reading import Reading
from levee.result import Result
from levee.sender import Sender
from levee.servers import Server, Servers, Tls
from levee.sets import ConditionsSet, load_onto, set_of

# The least and the most. That many batches of the default size hold MAX_BYTES_IN_FLIGHT.
_DEFAULT_IN_FLIGHT = 4, 32


class Client:
    """A client holds connections to servers, each of which must be able to answer any event.

    Threads may share a client. After `fork`, make a new one. Use it in a `with` block, or call `close`.

    Args:
        servers: These are 1 to 64 addresses of the form HOST:PORT or unix:PATH, as a list or with commas. Without them,
            the client takes the environment variable LEVEE_SERVER, or else 127.0.0.1:7400.
        timeout: The answer to one batch may take so many seconds, with all its attempts.
        tls: With these settings the client speaks TLS.
        in_flight: This fixes the number of batches in flight, which otherwise grows with the distance to the servers.
        batch_bytes: A batch is full with so many bytes of events. A larger event goes alone.
        batch_events: A batch is also full with so many events.
    """

    def __init__(
        self,
        servers: str | Sequence[str] | None = None,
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
        if servers is None:
            servers = os.environ.get("LEVEE_SERVER") or "127.0.0.1:7400"
        self._private_server: PrivateServer | None = None
        self._servers = Servers(servers.split(",") if isinstance(servers, str) else servers, min(least, 4), tls)
        self._timeout = timeout
        self._least_in_flight = least
        self._most_in_flight = most
        self._batch_bytes = batch_bytes
        self._batch_events = batch_events
        self._description: _wire.DescribeResponse | None = None

    @classmethod
    def local(
        cls,
        conditions: str | os.PathLike[str] | None = None,
        *,
        backend: str = "auto",
        config: str | os.PathLike[str] | None = None,
        programs: str | os.PathLike[str] | None = None,
        timeout: float = 60,
    ) -> Client:
        """Starts a private server on this host and returns its client, as the command's `--local` does.

        The server ends when the client is closed, or when this process ends.

        Args:
            conditions: This directory becomes the set `default`.
            backend: This is `auto`, `cuda`, `hip` or `cpu`.
            config: This is the server's configuration file.
            programs: `levee-server` is looked for in this directory, or else on the PATH.
            timeout: The answer to one batch may take so many seconds.
        """
        flags = [f"--backend={backend}"]
        flags += [] if conditions is None else [f"--conditions=default={os.fspath(conditions)}"]
        flags += [] if config is None else [f"--config={os.fspath(config)}"]
        server = PrivateServer(find_program("levee-server", programs), flags)
        client = cls([server.address], timeout=timeout)
        client._private_server = server
        return client

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections, and stops the server of a client that `local` has made."""
        self._servers.close()
        if self._private_server:
            self._private_server.stop()

    def list_conditions(self) -> dict[str, list[ConditionsSet]]:
        """Returns the sets of conditions that each server has, by its address."""

        def sets_of(server: Server) -> list[ConditionsSet]:
            answer = server.ask("ListConditions", _wire.ListConditionsRequest(), self._timeout)
            return [set_of(info) for info in _wire.ListConditionsResponse.FromString(answer).sets]

        return self._servers.on_each(sets_of)

    def load_conditions(self, name: str, directory: str | os.PathLike[str], *, force: bool = False) -> ConditionsSet:
        """Loads a directory onto every server as the set `name`, as `levee conditions load` does, and describes it.

        This adds the set, appends intervals to the one of that name, or replaces it. A bad set changes nothing, nor
        does one that lacks files or intervals of the old set, unless `force` is set. The caller has to be an
        administrator, as everyone on a server's Unix socket is. A server that refuses does not stop the others, and
        CallError then says which did.
        """
        loaded = self._servers.on_each(lambda server: load_onto(server, name, Path(directory), force, self._timeout))
        return next(iter(loaded.values()))

    def retire_conditions(self, name: str) -> None:
        """Removes the set `name` from every server, under the same rules as `load_conditions`."""
        request = _wire.RetireConditionsRequest(name=name)
        self._servers.on_each(lambda server: server.ask("RetireConditions", request, self._timeout))

    def describe(self) -> _wire.DescribeResponse:
        """Returns the Protobuf message that lists pipelines, tables, columns, units, limits and kinds of error.

        The servers are asked only once.
        """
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
        run: int | None = None,
        event: int | None = None,
    ) -> Result:
        """Runs a job, and returns all its answers as one result in memory. It takes the arguments of `stream`.

        If LeveeError ends the job, its `result` has the events that were answered before.
        """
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
                run=run,
                event=event,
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
        run: int | None = None,
        event: int | None = None,
    ) -> Generator[Result, None, None]:
        """Runs a job, and yields one or more results in the order of the input and in bounded memory.

        Some results may have no events. Damaged events are answered, with a status and error records.

        Args:
            pipeline: This is the name of the pipeline, such as `ecal`.
            inputs: An input is a path, a NumPy array with an event in each row, the bytes of one event, or an `Event`.
                An iterable of them is read only as fast as the servers answer.
            tables: Each name is TABLE, TABLE.COLUMN or `all`. Without any, the job gets the pipeline's default.
            options: These are the pipeline's options, which `levee describe` lists.
            conditions: This names a loaded set of conditions, or a directory with the contents of one.
            conditions_hash: Servers whose set has another hash are passed over.
            keep_going: With this, a file that cannot be read becomes a line in `problems`, and the job goes on.
            assume_run: Events that give no run get this one, which chooses the interval of their conditions.
            assume_lumi: Such events also get this luminosity section.
            run: Only the events of this run are sent.
            event: Only the events with this number are sent.

        Raises:
            InputError: A file cannot be read, or the input has no event with the given `run` and `event`.
            CallError: A request was refused, or had no answer in time.
        """
        _require("run", run or 0, 0, 2**32 - 1)
        _require("event", event or 0, 0, 2**64 - 1)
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
        provenance = _provenance_of(description, info, settings, Choice(run, event))
        batcher = Batcher(info.name, reading, self._batch_bytes, batch_events, provenance.origins)
        sender = Sender(self._servers, request, kinds, self._timeout)
        threads = ThreadPoolExecutor(self._most_in_flight, "levee")
        calls = CallWindow(self._least_in_flight, self._most_in_flight)
        job = Job(sender, threads, calls, EventWindow(self._timeout), settings, kinds, keep_going)
        try:
            batches = _with_run(batcher.batches(provenance.watch(inputs)), assume_run, assume_lumi)
            yield from job.run(
                batches if provenance.choice.takes_all else _chosen(batches, provenance.choice), provenance
            )
        finally:
            sender.stop()
            threads.shutdown(wait=False, cancel_futures=True)


def _provenance_of(
    description: _wire.DescribeResponse, info: _wire.PipelineInfo, options: dict[str, str], choice: Choice
) -> Provenance:
    defaults = {option.name: option.default_value for option in info.options}
    units = {
        table.name: {column.name: column.unit for column in table.columns if column.unit}
        for table in (*description.common_tables, *info.tables)
    }
    return Provenance(description.version, info.name, defaults | options, units, choice)


def _with_run(items: Iterator[Batch | Remarks], run: int, lumi: int) -> Iterator[Batch | Remarks]:
    for item in items:
        if run and isinstance(item, Batch):
            item.lumis = np.where(item.runs == 0, np.uint32(lumi), item.lumis)
            item.runs = np.where(item.runs == 0, np.uint32(run), item.runs)
        yield item


def _chosen(items: Iterator[Batch | Remarks], choice: Choice) -> Iterator[Batch | Remarks]:
    found = False
    for item in items:
        if isinstance(item, Remarks):
            yield item
            continue
        for start, stop in choice.ranges(item.runs, item.numbers):
            found = True
            yield item.split(stop)[0].split(start)[1]
    if not found:
        raise InputError(choice.missed_text())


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
