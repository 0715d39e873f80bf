"""Les Houches event files. They are often not well-formed XML, so this goes by lines and knows only a few tags."""

import codecs
import re
import struct
from collections.abc import Iterator

from levee.events import Event
from levee.exceptions import InputError
from levee.readers.input_file import InputFile
from levee.readers.numbers import NumberParser, is_number
from levee.readers.point_table import MAX_ID
from levee.readers.reading import FileFault, Reading

_MAX_LINE_BYTES = 1 << 20
_MAX_PARTICLES = 10_000
_TAG = re.compile(r"<(/?\w+)(?=[> \t]|$)")
_NUMBERS_END = re.compile("[<#]|$")
_PARAMETERS = {("sminputs", "1"): "aEWM1", ("sminputs", "2"): "Gf", ("mass", "6"): "MT", ("mass", "23"): "MZ"}
_PARAMETERS |= {("decay", "6"): "WT", ("decay", "23"): "WZ"}
# The parameters that a process needs if it has these particles.
_NEEDS = {(6,): "MT", (6, 21): "WT", (24,): "aEWM1 Gf MZ", (11, 13): "aEWM1 Gf MZ WZ"}


def looks_like(file: InputFile) -> bool:
    start = file.peek(4096, may_be_cut=True).removeprefix(codecs.BOM_UTF8)
    return start.lstrip().startswith(b"<") or b"<LesHouchesEvents" in start


def read(file: InputFile, reading: Reading) -> Iterator[Event]:
    if reading.options.get("process"):
        reading.notices.append(f"{file.path}: the option process does not apply to LHE events, which name their own")
    reading.options = {name: value for name, value in reading.options.items() if name != "process"}
    return _Reader(file, reading).events()


def _real(word: str) -> float:
    return NumberParser().real(re.sub("[dD]", "e", word))  # Fortran writes 1D-3.


def _integer(word: str) -> int:
    return NumberParser().integer(word, -MAX_ID, MAX_ID)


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
        self._text = ""  # What is left of the current line.
        self._card: dict[str, float] = {}
        self._needed: set[str] = set()
        self._seen: set[frozenset[int]] = set()
        self._plain = NumberParser()
        self._plain.real("0.0")  # Fixes the mark, which opens its short cut.

    def events(self) -> Iterator[Event]:
        opened = closed = False
        events = 0
        try:
            while True:
                self._find_text()
                tag = self._tag()
                if tag == "event":
                    offset = self._offset()
                    try:
                        yield self._read_event()
                    except EOFError:
                        left, event = self._bytes_read - offset, self._reading.first_event + events
                        self._reading.faults.append(FileFault("file_truncated", offset, 0, left, event))
                        return
                    events += 1
                elif tag == "/event":
                    raise ValueError("</event> has no <event> before it")
                elif tag == "header":
                    self._read_header()
                elif tag == "slha":
                    self._read_card()
                elif self._text.startswith("<!--"):
                    self._skip_past("-->")
                else:
                    opened |= tag == "leshouchesevents"
                    closed = tag == "/leshouchesevents" or (closed and tag != "leshouchesevents")
                    self._text = "" if self._text.startswith("#") else self._from_next_tag()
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
        self._raw, self._text = self._following, ""
        if not self._raw:
            raise EOFError
        self._following = next(self._lines, b"")
        self._number += 1
        self._bytes_read += len(self._raw)
        self._text = self._raw.decode(errors="surrogateescape").removeprefix("\ufeff").strip()

    def _find_text(self) -> None:
        self._text = self._text.strip()
        while not self._text:
            self._next_line()

    def _offset(self) -> int:
        return self._bytes_read - len(self._raw) + self._raw.rfind(self._text.encode(errors="surrogateescape"))

    def _tag(self) -> str:
        tag = _TAG.match(self._text)
        name = tag[1].lower() if tag else ""
        return "" if name in ("header", "slha") and self._text.partition(">")[0].endswith("/") else name

    def _from_next_tag(self) -> str:
        _, bracket, rest = self._text[1:].partition("<")
        return bracket + rest

    def _skip_past(self, end: str) -> None:
        while not (found := re.search(end, self._text, re.IGNORECASE)):
            self._next_line()
        self._text = self._text[found.end() :]

    def _next_words(self) -> list[str]:
        """The next text up to a tag, a comment or the end of its line. No words mean that a tag comes first."""
        while True:
            numbers = _NUMBERS_END.split(self._text, maxsplit=1)[0]
            self._text = self._text[len(numbers) :]
            if words := numbers.split():
                if not self._text and not self._following:
                    raise EOFError  # A file cannot end with numbers, so these may have been cut.
                return words
            if self._text.startswith("<!--"):
                self._skip_past("-->")
            elif self._text.startswith("<"):
                return []
            else:
                self._next_line()

    def _read_header(self) -> None:
        """A header may quote anything, events included."""
        while "</header>" not in self._text.lower():
            self._next_line()
            if self._tag() == "slha":
                self._read_card()
        self._skip_past("</header>")

    def _read_card(self) -> None:
        self._skip_past(">")
        self._card, self._seen = {}, set()
        block = ""
        while True:
            match self._text.lower().partition("</slha>")[0].partition("#")[0].split():
                case ["block", name, *_]:
                    block = name
                case ["decay", index, value]:
                    self._take_parameter("decay", index, value)
                    block = ""  # Branching ratios may follow.
                case [index, value]:
                    self._take_parameter(block, index, value)
            if "</slha>" in self._text.lower():
                return self._skip_past("</slha>")
            self._next_line()

    def _take_parameter(self, block: str, index: str, value: str) -> None:
        if (name := _PARAMETERS.get((block, index))) and not value.startswith("auto"):
            try:
                self._card[name] = _real(value)
            except ValueError as error:
                problem = self._file.error(self._number, f"{error}, so {name} is not compared with the conditions")
                self._reading.notices.append(str(problem))

    def _read_event(self) -> Event:
        self._skip_past(">")
        words = self._next_words()
        if len(words) != 6:
            raise ValueError(f"the first line of an event has 6 fields, not {len(words)}")
        announced = NumberParser().integer(words[0], 0, _MAX_PARTICLES)
        numbers = self._reals(words[5:])
        sides: dict[int, list[tuple[int, list[float]]]] = {-1: [], 1: []}
        for _ in range(announced):
            words = self._next_words()
            if not words:
                raise ValueError(f"the event has fewer than the {announced} particles that it announces")
            if len(words) != 13:
                raise ValueError(f"the line of a particle has 13 fields, not {len(words)}")
            if (status := _integer(words[1])) in sides:
                sides[status].append((_integer(words[0]), self._reals([words[9], *words[6:9]])))
        self._finish_event(announced)

        particles = sides[-1] + sides[1]
        for pdg, momentum in particles:
            numbers += [pdg if len(sides[-1]) == 2 else 0, *momentum]  # No process has the id 0.
        self._pass_on_card(frozenset(abs(pdg) for pdg, _ in particles))
        return Event(struct.pack(f"<{len(numbers)}d", *numbers))

    def _reals(self, words: list[str]) -> list[float]:
        return self._plain.plain_reals(words) or [_real(word) for word in words]

    def _finish_event(self, announced: int) -> None:
        words = self._next_words()
        if len(words) == 13 and is_number(words[0]):
            raise ValueError(f"the event has more than the {announced} particles that it announces")
        while (tag := self._tag()) != "/event":
            if tag == "event":
                raise ValueError("an event starts before the last one has ended")
            self._text = self._from_next_tag()
            if not self._text:
                self._next_line()
        self._skip_past(">")

    def _pass_on_card(self, kinds: frozenset[int]) -> None:
        """Only the server knows the conditions, so it is told the file's values of the parameters used so far."""
        if kinds in self._seen:
            return
        self._seen.add(kinds)
        self._needed.update(*(names.split() for needs, names in _NEEDS.items() if kinds.issuperset(needs)))
        card = " ".join(f"{name}={value!r}" for name, value in self._card.items() if name in self._needed)
        self._reading.options = self._reading.options | {"card": card}
