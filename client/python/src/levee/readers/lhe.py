"""Les Houches event files. They are often not well-formed XML, so this goes by lines and knows only a few tags."""

import codecs
import math
import re
import struct
from collections.abc import Iterator

from levee.events import Event
from levee.exceptions import InputError
from levee.readers import lhe_header
from levee.readers.input_file import InputFile
from levee.readers.numbers import NumberParser, is_number
from levee.readers.point_table import MAX_ID
from levee.readers.reading import FileFault, Reading
from levee.readers.rounding import RoundingAllowance

_MAX_LINE_BYTES = 1 << 20
_MAX_PARTICLES = 10_000
_TAG = re.compile(r"<(/?\w+)(?=[> \t]|$)")
_HEADER_TAG = re.compile(rf"<!--|<(/header|{'|'.join(lhe_header.ELEMENTS)})(?=[> \t]|$)", re.IGNORECASE)
_EVENT_END = re.compile(r"<(/event|event|/leshouchesevents)(?=[> \t]|$)", re.IGNORECASE)
_TEXT = re.compile(r"\S")
_NUMBERS_END = re.compile("[<#]")
_MAX_ELEMENT_BYTES = 16 << 20
_MOST_NAMED = 10  # Of each kind of notice about single events, a file gets this many.
_BEAM, _INCOMING, _OUTGOING, _RESONANCE = -9, -1, 1, 2
_MAX_RESONANCE_DIGITS = 12  # A double holds this many.
_STANDARD_MODEL = {*range(1, 7), *range(11, 17), *range(21, 26)}
# An event that the reader finds fault with is sent as the number of its error and a value, so that it keeps its row.
_UNSUPPORTED_PROCESS, _UNREADABLE_EVENT = 193, 202


def looks_like(file: InputFile) -> bool:
    start = file.peek(4096, may_be_cut=True).removeprefix(codecs.BOM_UTF8)
    return start.lstrip().startswith(b"<") or b"<LesHouchesEvents" in start


def read(file: InputFile, reading: Reading) -> Iterator[Event]:
    if reading.options.get("process"):
        reading.notices.append(f"{file.path}: the option process does not apply to LHE events, which name their own")
    reading.options = {name: value for name, value in reading.options.items() if name != "process"}
    if reading.names_conditions:
        reading.options = {"lhe_header": "process"} | reading.options
    return _Reader(file, reading).events()


def _real(word: str) -> float:
    """Fortran writes 1D-3, and leaves the letter out of an exponent of three digits."""
    return NumberParser().real(re.sub(r"(\.[0-9]+)([-+][0-9]{3})$", r"\1e\2", re.sub("[dD]", "e", word)))


def _real_or_nan(word: str) -> float:
    try:
        return int(word) if word.isdecimal() else _real(word)
    except ValueError:
        return math.nan


def _integer(word: str) -> int:
    return NumberParser().integer(word, -MAX_ID, MAX_ID)


def _offset_of(line_offset: int, raw: bytes, line: str, at: int) -> int:
    """The place in the file of `line[at]`, where `line` is `raw` as text without its padding."""
    return line_offset + raw.rfind(line[at:].encode(errors="surrogateescape"))


class _Reader:
    """Its methods raise EOFError where the file ends too soon, and ValueError for what is wrong in the current line."""

    def __init__(self, file: InputFile, reading: Reading) -> None:
        self._file = file
        self._reading = reading
        self._lines = file.lines(_MAX_LINE_BYTES, may_be_cut=True)
        self._number = 0
        self._raw = b""
        self._following = next(self._lines, b"")
        self._bytes_read = 0
        self._line = ""
        self._at = 0  # What is left of the line starts here. A line may be long, so the rest is never copied.
        self._header = lhe_header.Header()
        self._rounding = RoundingAllowance(reading)
        self._unreadable = 0
        self._foreign_named: set[int] = set()
        self._plain = NumberParser()
        self._plain.real("0.0")  # Fixes the mark, which opens its short cut.

    def events(self) -> Iterator[Event]:
        opened = closed = False
        events = 0
        try:
            while True:
                self._go_to(_TEXT)
                tag = self._tag()
                if tag == "event":
                    start = self._bytes_read - len(self._raw), self._raw, self._line, self._at
                    try:
                        yield self._event_of(self._read_event())
                    except EOFError:
                        offset = _offset_of(*start)
                        left, event = self._bytes_read - offset, self._reading.first_event + events
                        self._reading.faults.append(FileFault("file_truncated", offset, 0, left, event))
                        return
                    events += 1
                elif tag == "/event":
                    self._at += 1
                    yield self._event_of(self._unreadable_event("</event> has no <event> before it"))
                    events += 1
                elif tag == "header":
                    self._read_header()
                elif tag in lhe_header.ELEMENTS:
                    self._read_element(tag)
                elif self._starts_with("<!--"):
                    self._skip_past("-->")
                else:
                    if tag == "leshouchesevents":
                        opened, self._header = True, lhe_header.Header()
                    closed = tag == "/leshouchesevents" or (closed and tag != "leshouchesevents")
                    self._at = len(self._line) if self._starts_with("#") else self._find("<", self._at + 1)
        except EOFError:
            pass  # Between events, where the tags have to show whether that is the proper end.
        except ValueError as error:
            raise self._file.error(self._number, str(error)) from None
        self._file.require_whole()
        if not opened:
            raise InputError(f"{self._file.path} has no <LesHouchesEvents>, so it is not a whole LHE file in UTF-8")
        if not closed:
            raise self._file.error(self._number, "the file ends without </LesHouchesEvents>, so events may be missing")

    def _next_line(self) -> None:
        self._raw, self._line, self._at = self._following, "", 0
        if not self._raw:
            raise EOFError
        self._following = next(self._lines, b"")
        self._number += 1
        self._bytes_read += len(self._raw)
        self._line = self._raw.decode(errors="surrogateescape").removeprefix("\ufeff").strip()

    def _starts_with(self, text: str) -> bool:
        return self._line.startswith(text, self._at)

    def _find(self, text: str, start: int) -> int:
        """Gives the end of the line if the text is not in it."""
        found = self._line.find(text, start)
        return found if found >= 0 else len(self._line)

    def _go_to(self, pattern: re.Pattern[str]) -> re.Match[str]:
        while not (found := pattern.search(self._line, self._at)):
            self._next_line()
        self._at = found.start()
        return found

    def _skip_past(self, end: str) -> None:
        self._at = self._go_to(re.compile(end)).end()

    def _tag(self) -> str:
        tag = _TAG.match(self._line, self._at)
        name = tag[1].lower() if tag else ""
        if name in ("header", *lhe_header.ELEMENTS) and self._line[self._find(">", self._at) - 1] == "/":
            return ""
        return name

    def _next_words(self) -> list[str]:
        """The next text up to a tag, a comment or the end of its line. No words mean that a tag comes first."""
        while True:
            end = _NUMBERS_END.search(self._line, self._at)
            start, self._at = self._at, end.start() if end else len(self._line)
            if words := self._line[start : self._at].split():
                if not end and not self._following:
                    raise EOFError  # A file cannot end with numbers, so these may have been cut.
                return words
            if self._starts_with("<!--"):
                self._skip_past("-->")
            elif self._starts_with("<"):
                return []
            else:
                self._next_line()

    def _read_header(self) -> None:
        """Goes from tag to tag, wherever they stand in their lines. A header may quote anything, events included."""
        self._skip_past(">")
        while True:
            while not (found := _HEADER_TAG.search(self._line, self._at)):
                self._next_line()
                # A remark may mention a tag. It lasts until the end of its line, or of the element that it is in.
                if self._starts_with("#"):
                    self._at = self._find("</", 0)
            self._at = found.start()
            if (tag := self._tag()) in lhe_header.ELEMENTS:
                self._read_element(tag)
            else:
                self._skip_past("-->" if found[0] == "<!--" else ">")
            if tag == "/header":
                return

    def _read_element(self, name: str) -> None:
        no_end, end = f"the <{name}> of line {self._number} has no end", re.compile(f"</{name}>", re.IGNORECASE)
        self._skip_past(">")
        lines, size = [], 0
        while not (found := end.search(self._line, self._at)):
            lines.append(self._line[self._at :])
            size += len(lines[-1]) + 1
            if size > _MAX_ELEMENT_BYTES or not self._following:
                raise ValueError(no_end)
            self._next_line()
            # It is not stripped, since a continued line may start with a space.
            self._line = self._raw.decode(errors="surrogateescape").rstrip("\r\n")
        text = "\n".join([*lines, self._line[self._at : found.start()]])
        if f"<{name}>" in text.lower():  # Then the end is that of a later element, and those in between would be lost.
            raise ValueError(no_end)
        self._header.add(name, text)
        self._at = found.end()

    def _event_of(self, numbers: list[float]) -> Event:
        if not self._header.options.items() <= self._reading.options.items():
            self._reading.options = self._reading.options | self._header.options
        return Event(struct.pack(f"<{len(numbers)}d", *numbers))

    def _notice(self, line: int, problem: str) -> None:
        self._reading.notices.append(str(self._file.error(line, problem)))

    def _unreadable_event(self, problem: str, line: int = 0) -> list[float]:
        self._unreadable += 1
        if self._unreadable <= _MOST_NAMED:
            self._notice(line or self._number, problem)
        return [_UNREADABLE_EVENT, line or self._number]

    def _read_event(self) -> list[float]:
        """A fault inside an event costs only that event."""
        try:
            numbers = self._read_numbers()
        except ValueError as error:
            line = self._number
            self._skip_to_end_of_event()
            return self._unreadable_event(str(error), line)
        if not self._skip_to_end_of_event():
            return self._unreadable_event("the event before this line has no </event>")
        return numbers

    def _read_numbers(self) -> list[float]:
        line = self._number
        self._skip_past(">")
        words = self._next_words()
        if len(words) != 6:
            raise ValueError(f"the first line of an event has 6 fields, not {len(words)}")
        announced = NumberParser().integer(words[0], 0, _MAX_PARTICLES)
        numbers = self._reals(words[5:])
        sides: dict[int, list[tuple[int, list[float]]]] = {_INCOMING: [], _OUTGOING: []}
        process_id = words[1]
        components, inner, mothers = [], [], []
        resonances: dict[float, int] = {}
        for place in range(1, announced + 1):
            words = self._next_words()
            if not words:
                raise ValueError(f"the event has fewer than the {announced} particles that it announces")
            if len(words) != 13:
                raise ValueError(f"the line of a particle has 13 fields, not {len(words)}")
            if (status := _integer(words[1])) in sides:
                sides[status].append((_integer(words[0]), self._reals([words[9], *words[6:9]])))
                components += words[6:10]
                mothers += words[2:3] if status == _OUTGOING else []
            elif status != _BEAM:
                inner.append(_integer(words[0]))
            if status == _RESONANCE:
                resonances[place] = len(resonances) % 15 + 1
        words = self._next_words()
        if len(words) == 13 and is_number(words[0]):
            raise ValueError(f"the event has more than the {announced} particles that it announces")
        self._rounding.take(components)

        is_scattering = len(sides[_INCOMING]) == 2
        if is_scattering and (foreign := [pdg for pdg in inner if abs(pdg) not in _STANDARD_MODEL]):
            if len(self._foreign_named) < _MOST_NAMED and foreign[0] not in self._foreign_named:
                self._foreign_named.add(foreign[0])
                self._notice(line, f"the Standard Model has no particle {foreign[0]}")
            return [_UNSUPPORTED_PROCESS, foreign[0]]
        for pdg, momentum in sides[_INCOMING] + sides[_OUTGOING]:
            numbers += [pdg if is_scattering else 0, *momentum]  # No process has the id 0.
        if is_scattering and self._header.options["lhe_commands"]:
            # These tell the header's process lines apart. Each particle has a hexadecimal digit for its resonance.
            digits = [0, 0, *(resonances.get(_real_or_nan(mother), 0) for mother in mothers)][:_MAX_RESONANCE_DIGITS]
            numbers += [_real_or_nan(process_id), sum(digit << 4 * index for index, digit in enumerate(digits))]
        return numbers

    def _reals(self, words: list[str]) -> list[float]:
        return self._plain.plain_reals(words) or [_real(word) for word in words]

    def _skip_to_end_of_event(self) -> bool:
        """Returns False if the event has no closing tag."""
        if self._go_to(_EVENT_END)[1].lower() != "/event":
            return False
        self._skip_past(">")
        return True
