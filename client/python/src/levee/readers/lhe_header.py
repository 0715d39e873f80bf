"""Cuts the header of an LHE file down to the lines that bear on a matrix element. The server says what they mean."""

import re
from collections.abc import Iterator

ELEMENTS = ("slha", "mg5proccard", "mgruncard", "madspin")
_MAX_OTHER_BLOCKS = 8
_MAX_INDEX_DIGITS = 2


def _lines(text: str, comment_marks: str) -> Iterator[list[str]]:
    for line in text.split("\n"):
        if words := re.split(f"[{comment_marks}]", line)[0].split():
            yield words


def _line_of(words: list[str]) -> str:
    """An option has to be valid UTF-8, so other bytes than ASCII become question marks."""
    return re.sub(b"[^ -~]", b"?", " ".join(words).encode(errors="surrogateescape")).decode() + "\n"


class Header:
    def __init__(self) -> None:
        self.options = {"lhe_card": "", "lhe_commands": ""}

    def add(self, element: str, text: str) -> None:
        """Takes the text of one of ELEMENTS."""
        text = text.replace("<![CDATA[", "").replace("]]>", "")
        if element == "slha":
            self.options["lhe_card"] = "".join(map(_line_of, _card(text)))
        else:
            self.options["lhe_commands"] += "".join(map(_line_of, _commands(element, text)))


def _card(text: str) -> Iterator[list[str]]:
    """The names of the first blocks, which tell the model, and the entries for the Standard Model's particles."""
    keeps_entries = False
    other_blocks = 0
    for words in _lines(text, "#"):
        if words[0].lower() == "block":
            keeps_entries = len(words) > 1 and words[1].lower() in ("mass", "sminputs", "wolfenstein")
            other_blocks += not keeps_entries
            if keeps_entries or other_blocks <= _MAX_OTHER_BLOCKS:
                yield words[:2]
        elif words[0].lower() == "decay":
            keeps_entries = False
            if len(words) < 2 or len(words[1]) <= _MAX_INDEX_DIGITS:
                yield words
        elif keeps_entries and len(words[0]) <= _MAX_INDEX_DIGITS:
            yield words


def _commands(element: str, text: str) -> Iterator[list[str]]:
    if element == "madspin":
        yield ["madspin"]
    elif element == "mgruncard":
        for words in _lines(text.replace("=", " "), "#!"):
            if len(words) == 2 and words[1].lower() in ("polbeam1", "polbeam2"):
                yield ["set", words[1], words[0]]
    else:
        # MadGraph breaks a long line with a backslash, even in the middle of a word.
        for words in _lines(text.replace("\\\n", ""), "#"):
            start = [word.lower() for word in words[:2]]
            if start[0] in ("import", "generate", "add") or start in (["set", "complex_mass_scheme"], ["set", "gauge"]):
                yield words
