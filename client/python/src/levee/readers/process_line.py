"""The external particles of a process, only to check a table against. The server says whether it is supported."""

import re
from collections import deque

_FERMIONS = {"d": 1, "u": 2, "s": 3, "c": 4, "b": 5, "t": 6, "ve": 12, "vm": 14, "vt": 16}
_IDS = _FERMIONS | {f"{name}~": -pdg for name, pdg in _FERMIONS.items()} | {"g": 21, "a": 22, "z": 23, "h": 25}
_IDS |= {"e-": 11, "e+": -11, "mu-": 13, "mu+": -13, "ta-": 15, "ta+": -15, "w+": 24, "w-": -24}
# A filter, a coupling order or a process id ends the particles of a part.
_CONDITIONS = re.compile(r"([/$@\[]|\b\w+\s*(\^|[<>!=]?=|<)).*")
_MAX_LINE_BYTES = 1024
_MAX_DEPTH = 10
_MAX_PARTICLES = 100


def external_ids(process: str) -> list[int]:
    """The products of a decay take the place of their parent."""
    text = process.lower()
    try:
        if len(text) > _MAX_LINE_BYTES:
            raise ValueError(f"it is longer than {_MAX_LINE_BYTES} bytes")
        if ">" not in text:
            return _ids(_CONDITIONS.sub("", text.replace(",", " ")))
        initial, final = _chain(
            deque(piece.strip() for piece in re.findall(r"[,()]|[^,()]+", text) if piece.strip()), 0
        )
    except ValueError as reason:
        raise ValueError(f"the process {process!r} is not supported: {reason}") from None
    return initial + final


def _ids(text: str) -> list[int]:
    ids = []
    for word in text.split():
        if re.fullmatch("[-+]?[0-9]+", word):
            ids.append(int(word))
        elif word in _IDS:
            ids.append(_IDS[word])
        elif word[0] in "123456789" and word[1:] in _IDS:
            ids += int(word[0]) * [_IDS[word[1:]]]
        else:
            raise ValueError(f"{word!r} is none of {' '.join(_IDS)}")
    return ids


def _part(pieces: deque[str]) -> tuple[list[int], list[int]]:
    sides = _CONDITIONS.sub("", pieces.popleft() if pieces else "").split(">")
    if len(sides) < 2:
        raise ValueError("a part of it lacks its '>'")
    return _ids(sides[0]), _ids(sides[-1])


def _chain(pieces: deque[str], depth: int) -> tuple[list[int], list[int]]:
    initial, final = _part(pieces)
    decays: dict[tuple[int, ...], deque[list[int]]] = {}
    while pieces and (sign := pieces.popleft()) != ")":
        if sign != ",":
            continue
        bracket = bool(pieces) and pieces[0] == "(" and depth < _MAX_DEPTH and pieces.popleft() == "("
        parent, products = _chain(pieces, depth + 1) if bracket else _part(pieces)
        decays.setdefault(tuple(parent), deque()).append(products)
    ids = []
    for pdg in final:
        choices = decays.get((pdg,), deque([[pdg]]))
        ids += choices[0]
        choices.rotate(-1)  # Equal parents take the decays in turn.
    if len(ids) > _MAX_PARTICLES:
        raise ValueError("it has too many particles")
    return initial, ids
