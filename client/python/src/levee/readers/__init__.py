"""Turns files and arrays into the events of each pipeline, by the same rules as `levee submit`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levee.events import Bytes, Event
from levee.exceptions import InputError
from levee.readers import arrays, frd, hit_table, lhe, number_list, point_table, tpc_streams
from levee.readers.input_file import InputFile
from levee.readers.other_format import other_format
from levee.readers.reading import Reading, Rows
from levee.readers.tpc_frames import FrameSorter


def _whole_file(file: InputFile, reading: Reading) -> Iterator[Event]:
    data = file.read(reading.max_event_bytes, may_be_cut=True)
    if file.peek(1, may_be_cut=True):
        raise InputError(
            f"{file.path} is one event, and has more than the {reading.max_event_bytes} bytes that the server takes; "
            "raise the limits in its configuration"
        )
    if data:
        yield Event(data)
    file.require_whole()
    if not data:
        raise InputError(f"{file.path} is empty")


def _ecal(file: InputFile, reading: Reading) -> Iterator[Event]:
    if reading.options.get("input", "frd") == "frd":
        return frd.read(file, reading)
    if file.peek(4) == b"RAW_" and reading.options["input"] == "fragments":
        raise InputError(f"{file.path} is an FRD file; leave out input=fragments")
    return (event._replace(event=frd.number_in(event.data)) for event in _whole_file(file, reading))


def _reduce(file: InputFile, reading: Reading) -> Iterator[Event | Rows]:
    return (arrays.read if file.peek(6) == b"\x93NUMPY" else number_list.read)(file, reading)


def _matrix_element(file: InputFile, reading: Reading) -> Iterator[Event]:
    start = file.peek(4096, may_be_cut=True)
    if 0 in start and (other := other_format(start)):  # A table may start with any word, but has no zero byte.
        raise InputError(f"{file.path} is neither LHE nor CSV: {other}")
    return (lhe.read if lhe.looks_like(file) else point_table.read)(file, reading)


# A file of any other pipeline is one event.
_READERS: dict[str, Callable[[InputFile, Reading], Iterator[Event | Rows]]] = {
    "ecal": _ecal,
    "ecal-clusters": hit_table.read,
    "matrix-element": _matrix_element,
    "reduce": _reduce,
    "tpc-decompress": tpc_streams.read,
}


class JobReader:
    """Reads the files of one job. Its iterators raise InputError; the events before that stand."""

    def __init__(self, pipeline: str, reading: Reading) -> None:
        self.path = ""  # The path is that of the last file.
        self._pipeline = pipeline
        self._frames = FrameSorter(reading.max_event_bytes, joins_files=reading.options.get("sectors") != "any")

    def read(self, path: str, reading: Reading) -> Iterator[Event | Rows]:
        """The events that this file completes."""
        self.path = path
        with InputFile(path) as file:
            if self._pipeline == "tpc":
                yield from map(Event, self._frames.read(file, reading))
            else:
                yield from _READERS.get(self._pipeline, _whole_file)(file, reading)

    def holds_events(self) -> bool:
        """Whether events wait for a file that might add to them."""
        return self._frames.holds_pages()

    def read_rest(self, reading: Reading) -> Iterator[Event | Rows]:
        return map(Event, self._frames.read_rest(reading))


def rows_of(pipeline: str, array: NDArray[Any], reading: Reading) -> Rows:
    if isinstance(array, np.ma.MaskedArray):
        raise ValueError("the mask of an array would be lost; give array.compressed() or array.filled()")
    if array.ndim > 2:
        hint = "make it with levee.points" if pipeline == "matrix-element" else "reshape it to one event a row"
        raise ValueError(f"the array has {array.ndim} dimensions; {hint}")
    rows = np.atleast_2d(array)
    if pipeline == "reduce":
        return Rows(rows, arrays.choose_type(array.dtype, reading))
    if pipeline == "matrix-element" and array.dtype.kind in "fiu":
        return Rows(rows, np.dtype("<f8"))
    if pipeline != "matrix-element" and array.dtype.kind == "u":
        return Rows(rows, array.dtype.newbyteorder("<"))
    wanted = "real numbers" if pipeline == "matrix-element" else "raw bytes or words, as unsigned integers"
    if pipeline == "ecal-clusters":
        wanted = "the bytes that levee.hits makes"
    raise ValueError(f"the array has the type {array.dtype}, but {pipeline} takes {wanted}")


def event_of(pipeline: str, data: Bytes, options: dict[str, str]) -> Event:
    if pipeline == "ecal" and options.get("input", "frd") == "frd":
        return frd.named(data)
    return Event(data, frd.number_in(data) if pipeline == "ecal" else None)
