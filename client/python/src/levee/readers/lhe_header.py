"""Cuts the header of an LHE file down to the lines that bear on a matrix element. The server says what they mean."""

import re
from collections.abc import Iterator

ELEMENTS = ("slha", "mg5proccard", "mgproccard", "mgruncard", "madspin")
_MAX_OTHER_BLOCKS = 8
_MAX_INDEX_DIGITS = 2
_MAX_MULTIPARTICLES = 100
_SETTINGS = (["set", "complex_mass_scheme"], ["set", "gauge"])
_LONG_NAMES = ("ta+", "ta-", "mu", "ve", "vm", "vt", "vl")
# In MadGraph 4 a bracket opens a decay, and one $ forbids diagrams as two do in MadGraph 5.
_NEWER_SIGNS = {"(": ", (", "$": "$$"}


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
        self._commands = ""
        # MadGraph 5 writes its processes in the older form too. That form counts only if <MG5ProcCard> has no process.
        self._madgraph_4_commands = ""
        self._has_process = False

    def add(self, element: str, text: str) -> None:
        """Takes the text of one of ELEMENTS."""
        text = text.replace("<![CDATA[", "").replace("]]>", "")
        if element == "slha":
            self.options["lhe_card"] = card_option(text)
        elif element == "mgproccard":
            self._madgraph_4_commands += "".join(map(_line_of, _madgraph_4_commands(text)))
        else:
            commands = list(_commands(element, text))
            self._commands += "".join(map(_line_of, commands))
            self._has_process |= any(
                re.match(r"generate\b|add process\b", " ".join(words).lower()) for words in commands
            )
        self.options["lhe_commands"] = ("" if self._has_process else self._madgraph_4_commands) + self._commands


def card_option(text: str) -> str:
    """A parameter card, cut down to the text of an option."""
    return "".join(map(_line_of, _card(text)))


def _card(text: str) -> Iterator[list[str]]:
    """The names of the first blocks, which tell the model, and the entries for the Standard Model's particles."""
    keeps_entries = False
    other_blocks = 0
    for words in _lines(text, "#"):
        if words[0].lower() == "block":
            keeps_entries = len(words) > 1 and words[1].lower() in ("mass", "sminputs", "yukawa", "wolfenstein")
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
            if start[0] in ("import", "define", "generate", "add") or start in _SETTINGS:
                yield words


def _madgraph_4_commands(text: str) -> Iterator[list[str]]:
    """The card as commands of MadGraph 5.

    It has processes, each with its coupling orders on the next lines, then the model's name, and then lines that name a
    multiparticle and its members.
    """
    lines = [(words, "".join(words)) for words in _lines(text, "#")]
    multiparticles: list[list[str]] = []
    for words, line in lines:
        if ">" in line or "=" in line or words[0].lower() in ("end_coup", "done"):
            continue
        if len(words) == 1:
            yield ["import", "model", words[0]]
        elif len(multiparticles) < _MAX_MULTIPARTICLES:
            multiparticles.append(words)
    for name, *members in multiparticles:
        yield ["define", name, *(part for word in members for part in _spaced(word, []))]
    labels = [words[0].lower() for words in multiparticles]
    processes: list[list[str]] = []
    for words, line in lines:
        if ">" in line:
            processes.append(["add", "process"])
            for word in words:
                processes[-1] += [word] if "=" in word else _spaced(word, labels)
        elif "=" in line and processes:
            processes[-1] += words
    yield from processes


def _spaced(word: str, labels: list[str]) -> list[str]:
    """MadGraph 4 writes particles without spaces and in either case, as in pp>tt~W+. This is MadGraph 5's spelling."""
    names = sorted([*_LONG_NAMES, *labels], key=len, reverse=True)
    parts = re.findall(f"@.*|(?:{'|'.join(map(re.escape, names))}|.)[-+~]*", word.lower())
    return [_NEWER_SIGNS.get(part, part) for part in parts]
