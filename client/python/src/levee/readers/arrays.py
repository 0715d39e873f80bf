"""The arrays of `reduce`, and .npy files of them."""

import io
import sys
import tokenize
from collections.abc import Iterator
from typing import Any

import numpy as np

from levee.exceptions import InputError
from levee.readers.input_file import InputFile
from levee.readers.reading import FileFault, Reading, Rows

_TYPES = ("int32", "int64", "uint32", "uint64", "float32", "float64")
_MAX_HEADER_BYTES = 64 << 10
_MAX_ROWS = 1 << 32
_MAX_FORTRAN_BYTES = 8 << 30
_STEP_BYTES = 2 << 20


def asked_type(reading: Reading) -> str | None:
    name = reading.options.get("dtype")
    if name is not None and name not in _TYPES:
        raise ValueError(f"dtype is {name!r}, but must be one of {', '.join(_TYPES)}")
    return name


def choose_type(stored: np.dtype[Any], reading: Reading) -> np.dtype[Any]:
    """The type that holds such values on the wire. It becomes the option dtype."""
    name = stored.name
    if stored.kind in "biu" and stored.itemsize < 4:
        name = "int32" if stored.kind == "i" else "uint32"
    if name not in _TYPES:
        raise ValueError(f"the array has the type {stored}; give integers, float32 or float64")
    if reading.options.get("dtype", name) != name:
        raise ValueError(f"the array gives {name}, not {reading.options['dtype']}; leave out the option dtype")
    reading.options = reading.options | {"dtype": name}
    return np.dtype(name).newbyteorder("<")


def read(file: InputFile, reading: Reading) -> Iterator[Rows]:
    asked_type(reading)
    try:
        rows, length, stored, by_column = _read_header(file)
        sent_as = choose_type(stored, reading)
        if length * sent_as.itemsize > reading.max_event_bytes:
            raise ValueError(
                f"an event has {length} values of {sent_as.itemsize} bytes, and the limit is "
                f"{reading.max_event_bytes} bytes; cut the array into rows"
            )
    except ValueError as error:
        raise InputError(f"{file.path}: {error}") from None

    row_bytes = length * stored.itemsize
    # In Fortran order, the whole array has to be there before the first row is.
    step = rows if by_column else max(_STEP_BYTES // max(row_bytes, 1), 1)
    for start in range(0, rows, step):
        wanted = min(step, rows - start)
        data = file.read(wanted * row_bytes, may_be_cut=True)
        whole, rest = divmod(len(data), row_bytes) if row_bytes else (wanted, 0)
        if by_column and whole < wanted:
            whole, rest, row_bytes = 0, len(data), wanted * row_bytes
        values = np.frombuffer(data, stored, whole * length)
        yield Rows(values.reshape((whole, length), order="F" if by_column else "C"), sent_as)
        if whole < wanted:
            file.peek(1)  # Raises if it is the gzip data that was cut.
            event = reading.first_event + start + whole
            reading.faults.append(FileFault("file_truncated", file.offset - rest, row_bytes, rest, event))
            return
    if extra := file.skip(sys.maxsize):
        reading.faults.append(FileFault("file_size", -1, file.offset, file.offset - extra))


def _read_header(file: InputFile) -> tuple[int, int, np.dtype[Any], bool]:
    header = io.BytesIO(file.peek(_MAX_HEADER_BYTES + 12, may_be_cut=True))
    try:
        version, _ = np.lib.format.read_magic(header)
        if version not in (1, 2, 3):
            raise ValueError(f"version {version} is not known")
        parse = np.lib.format.read_array_header_1_0 if version == 1 else np.lib.format.read_array_header_2_0
        shape, fortran_order, stored = parse(header, max_header_size=_MAX_HEADER_BYTES)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError) as error:
        raise ValueError(f"its .npy header is cut or damaged: {str(error)[:200]}") from None
    file.skip(header.tell())
    if len(shape) > 2:
        raise ValueError(f"the array has {len(shape)} dimensions; reshape it to one event a row")
    rows, length = (1, 1, *shape)[-2:]
    by_column = fortran_order and rows > 1 and length > 1
    if by_column and rows * length * stored.itemsize > _MAX_FORTRAN_BYTES:
        raise ValueError(
            f"an array in Fortran order is read into memory, and may have {_MAX_FORTRAN_BYTES} bytes; "
            "save numpy.ascontiguousarray(array)"
        )
    if len(shape) == 2 and length == 0 and rows > 0:
        raise ValueError("the rows of the array have no values")
    if not 0 <= rows <= _MAX_ROWS or length < 0:
        raise ValueError(f"the array has the shape {shape}; the limit is {_MAX_ROWS} rows")
    return rows, length, stored, by_column
