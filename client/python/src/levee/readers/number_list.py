"""Text with one number a line, which is one event of `reduce`."""

import re
from array import array
from collections.abc import Iterator
from typing import Any

import numpy as np

from levee.events import Event
from levee.exceptions import InputError
from levee.readers.arrays import asked_type
from levee.readers.input_file import InputFile
from levee.readers.numbers import PADDING, NumberParser, is_number, quoted
from levee.readers.reading import Reading

_MAX_LINE_BYTES = 64 << 10
_MAX_TITLE_LINES = 10
_INTEGER = re.compile("[-+\u2212]?[0-9]+")
_SEPARATOR = re.compile("[,;\t ]")


def read(file: InputFile, reading: Reading) -> Iterator[Event]:
    numbers = _Numbers(asked_type(reading))
    notices: list[str] = []
    for line, text in _cells(file, notices):
        try:
            if (len(numbers.values) + 1) * numbers.values.itemsize > reading.max_event_bytes:
                raise ValueError(f"the numbers so far fill the {reading.max_event_bytes} bytes that one event may have")
            numbers.add(text, line)
        except ValueError as error:
            raise file.error(line, str(error)) from None
    if numbers.too_wide_line and not numbers.has_fraction:
        problem = (
            "no integer type of 64 bits holds this number and the earlier ones; for a rounded sum, give the option"
        )
        raise file.error(numbers.too_wide_line, f"{problem} dtype=float64")
    reading.notices += notices
    reading.options = reading.options | {"dtype": numbers.type}
    yield Event(np.asarray(numbers.values, np.dtype(numbers.type).newbyteorder("<")).tobytes())


def _cells(file: InputFile, notices: list[str]) -> Iterator[tuple[int, str]]:
    """The lines that should be numbers."""
    started = False
    doubtful_line = empty_cells = 0
    for line, whole in enumerate(file.text_lines(_MAX_LINE_BYTES), start=1):
        # A spreadsheet adds separators for the empty columns beside the data.
        text = whole.rstrip(PADDING + ",;").lstrip(PADDING + ";")
        in_quotes = len(text) >= 2 and text[0] == text[-1] == '"'
        if in_quotes:
            text = text[1:-1].strip(PADDING)
            empty_cells += not text
        # The space tells a comment from a spreadsheet's #N/A.
        if text in ("", "#") or text.startswith("# "):
            continue
        if not started and len(notices) < _MAX_TITLE_LINES and _is_title(text):
            notices.append(f"{file.path}, line {line}: {quoted(text)} was taken for a title")
            # "about 1.5" may be a value as well, and so may a number after a typographic sign.
            doubtful_line = line if re.search(r"([-+ =:]|[^\x00-\x7f])[0-9]", text) else 0
            continue
        if doubtful_line:
            problem = 'this has both words and a number; leave only the number, or start a title with "# "'
            raise file.error(doubtful_line, problem)
        if not in_quotes and _SEPARATOR.search(text):
            advice = "give one number a line, with a decimal point and no separators"
            raise file.error(line, f"{quoted(text)} could be several columns; {advice}")
        started = True
        yield line, text
    if not started:  # Nothing tells such a file from one whose writer failed.
        raise InputError(f"{file.path} {'has text, but' if file.offset else 'is empty, so it has'} no number")
    if empty_cells:
        notices.append(f"{file.path}: empty cells were left out: {empty_cells}")


def _is_title(text: str) -> bool:
    """Words, as opposed to a number with a slip in it, a missing value, or the digits of East Asian keyboards."""
    if text.lower() in ("na", "n/a", "null", "none") or "\uff00" <= text[0] < "\uff40":
        return False
    return (text[0].isalpha() or not text[0].isascii()) and not is_number(text)


class _Numbers:
    """Without a given type, it starts as int64 and widens as the numbers demand."""

    def __init__(self, fixed_type: str | None) -> None:
        self.type = fixed_type or "int64"
        self.values: array[Any] = array(np.dtype(self.type).char)
        self.has_fraction = False
        self.too_wide_line = 0
        self._fixed = fixed_type is not None
        self._parser = NumberParser()

    def add(self, text: str, line: int) -> None:
        if not self._fixed and not _INTEGER.fullmatch(text):
            self.has_fraction = True
            self._become("float64")
        if self.type.startswith("float"):
            real = self._parser.real(text)
            self.values.append(real)
            if self.values[-1] != real and abs(self.values[-1]) in (0, np.inf):
                raise ValueError(f"{quoted(text)} is out of range (dtype is {self.type})")
            return
        integer = self._parser.integer(text, -(10**128), 10**128)
        try:
            self.values.append(integer)
        except OverflowError:
            if self._fixed:
                raise ValueError(f"{quoted(text)} is out of range (dtype is {self.type})") from None
            if self.type == "int64" and min(self.values, default=0) >= 0:
                self._become("uint64")
            else:  # Floats are the last resort, and stand only if the file turns out not to be one of integers.
                self.too_wide_line = line
                self._become("float64")
            self.add(text, line)

    def _become(self, name: str) -> None:
        if name != self.type:
            self.type = name
            self.values = array(np.dtype(name).char, self.values)
