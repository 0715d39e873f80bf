"""Turns a job's inputs into batches, in their order and only as fast as they are taken."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levee import readers
from levee.events import Batch, Bytes, Event
from levee.exceptions import InputError
from levee.origins import Origins
from levee.readers.reading import FileFault, Reading, Rows

Input = str | os.PathLike[str] | NDArray[Any] | Bytes | Event


@dataclass
class Remarks:
    """What there is to say of an input besides its events."""

    file: str
    notices: list[str]
    faults: list[FileFault] = field(default_factory=list)
    failure: InputError | None = None


class Batcher:
    def __init__(self, pipeline: str, common: Reading, size: int, events: int, origins: Origins) -> None:
        """`common` has what all inputs share. `origins` is filled in as they are read."""
        self._pipeline = pipeline
        self._common = common
        self._options = common.options
        self._reader = readers.JobReader(pipeline, common)
        self._full_bytes = size
        self._full_events = events
        self._origins = origins
        self._first_paths: dict[Path, str] = {}
        self._open: list[Event] = []
        self._open_bytes = 0
        self._open_options = common.options

    @property
    def _count(self) -> int:
        return self._origins.events_read

    @property
    def _input(self) -> int:
        return len(self._origins.paths) - 1

    def batches(self, inputs: Input | Iterable[Input]) -> Iterator[Batch | Remarks]:
        single = isinstance(inputs, (str, os.PathLike, np.ndarray, bytes, bytearray, memoryview, Event, io.IOBase))
        items: Iterable[Any] = [inputs] if single else inputs  # type: ignore[assignment]
        for item in items:
            if isinstance(item, (str, os.PathLike)):
                yield from self._add_file(os.fspath(item))
                continue
            yield from self._add_rest_of_files()
            if self._origins.paths[-1:] != [""]:
                self._origins.paths.append("")
            if isinstance(item, np.ndarray):
                reading = self._new_reading()
                yield from self._add_rows(readers.rows_of(self._pipeline, item, reading), reading.options, self._input)
            elif isinstance(item, (bytes, bytearray, memoryview, Event)):
                event = item if isinstance(item, Event) else readers.event_of(self._pipeline, item, self._options)
                yield from self._add_event(*self._as_bytes(event), self._input)
            else:
                raise TypeError(f"an input is a path, a NumPy array, bytes or an Event, not {type(item).__name__}")
        yield from self._add_rest_of_files()
        yield from self._close()

    def _new_reading(self) -> Reading:
        common = self._common
        return Reading(self._options, common.max_event_bytes, self._count, common.names_conditions, self._input)

    def _as_bytes(self, event: Event) -> tuple[Event, dict[str, str]]:
        """A copy, unless it cannot change: the caller may fill the same buffer with the next event."""
        if isinstance(event.data, bytes):
            return event, self._options
        values = np.asarray(memoryview(event.data))
        if values.itemsize == 1 or self._pipeline not in ("reduce", "matrix-element"):
            return event._replace(data=values.tobytes()), self._options
        reading = self._new_reading()
        rows = readers.rows_of(self._pipeline, values.ravel(), reading)
        return event._replace(data=np.asarray(rows.values, rows.sent_as).tobytes()), reading.options

    def _add_file(self, path: str) -> Iterator[Batch | Remarks]:
        self._origins.paths.append(path)
        reading = self._new_reading()
        # A pattern such as run1.raw* easily takes a file together with its gzipped copy.
        if Path(path).is_file():
            file = Path(str(Path(path).resolve()).removesuffix(".gz"))
            if file in self._first_paths:
                reading.notices.append(
                    f"{path} seems to repeat {self._first_paths[file]}, so its events may count twice"
                )
            self._first_paths.setdefault(file, path)
        return self._add_all(self._reader.read(path, reading), reading)

    def _add_rest_of_files(self) -> Iterator[Batch | Remarks]:
        while self._reader.holds_events():
            reading = self._new_reading()
            yield from self._add_all(self._reader.read_rest(reading), reading)

    def _add_all(self, items: Iterator[Event | Rows], reading: Reading) -> Iterator[Batch | Remarks]:
        remarks = Remarks("", reading.notices, reading.faults)
        try:
            for item in items:
                source = reading.input if reading.input_of_event is None else reading.input_of_event
                if isinstance(item, Event):
                    yield from self._add_event(item, reading.options, source)
                else:
                    yield from self._add_rows(item, reading.options, source)
        except InputError as error:
            remarks.failure = error
        if remarks.notices or remarks.faults or remarks.failure:
            remarks.file = self._reader.path
            yield from self._close()
            yield remarks

    def _add_event(self, event: Event, options: dict[str, str], source: int) -> Iterator[Batch]:
        if options != self._open_options or self._open_bytes + len(event.data) > self._full_bytes:
            yield from self._close()
        self._open_options = options
        self._open.append(Event(event.data, self._count, event.run, event.lumi) if event.event is None else event)
        self._open_bytes += len(event.data)
        self._origins.add_events(1, source, is_counted=event.event is None)
        if len(self._open) >= self._full_events or self._open_bytes >= self._full_bytes:
            yield from self._close()

    def _add_rows(self, rows: Rows, options: dict[str, str], source: int) -> Iterator[Batch]:
        if len(rows.values) == 1:
            yield from self._add_event(Event(np.asarray(rows.values, rows.sent_as).tobytes()), options, source)
            return
        yield from self._close()
        row_bytes = max(rows.values.shape[1] * rows.sent_as.itemsize, 1)
        step = min(max(self._full_bytes // row_bytes, 1), self._full_events)
        for start in range(0, len(rows.values), step):
            copy = np.array(rows.values[start : start + step], rows.sent_as, order="C")
            batch = Batch.of_rows(options, copy, self._count)
            self._origins.add_events(len(batch), source, is_counted=True)
            yield batch

    def _close(self) -> Iterator[Batch]:
        events, self._open, self._open_bytes = self._open, [], 0
        if events:
            yield Batch.of_events(self._open_options, events, self._count - len(events))
