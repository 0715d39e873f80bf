"""Writes results to a ROOT file."""

import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from levee.exceptions import LeveeError, optional_module
from levee.records import NUMBERS, ErrorRecord
from levee.result import Result

_NO_EVENT = 2**64 - 1
_BASKET_ROWS = 4 << 20
_MAX_EVENT_BYTES = 1 << 30  # Of one column: ROOT's limit for a basket.
_ERROR_NUMBERS = {"event": "uint64", "run": "uint32", "lumi": "uint32", **dict.fromkeys(NUMBERS, "int64")}
_ERROR_NUMBERS |= {"recovered": "bool", "known": "bool"}
_ERROR_TEXTS = ("kind", "severity", "stage")


def write_root(path: str | os.PathLike[str], results: Result | Iterable[Result]) -> None:
    """Writes the trees Events, laid out like NanoAOD, and Errors. `results` may be a `Client.stream`.

    The file is replaced only when the first result has come. If a later one raises, the file has those before it.
    """
    uproot = optional_module("uproot", "root")
    rest = iter([results] if isinstance(results, Result) else results)
    first = next(rest, None)
    if first is None:
        raise ValueError("there is no result to write; a stream can be read only once")
    with Path(path).open("w+b") as sink, uproot.recreate(sink) as file:
        errors = file.mktree("Errors", _ERROR_NUMBERS | dict.fromkeys(_ERROR_TEXTS, "string"))
        events = types = None
        try:
            for result in itertools.chain([first], rest):
                for branches in _event_branches(result):
                    if events is None:
                        types = _types_of(branches)
                        events = file.mktree("Events", types)
                    if _types_of(branches) != types:
                        raise LeveeError(
                            f"the results differ in their columns or types, so {path} cannot hold them all"
                        )
                    events.extend(branches)
                if result.errors:
                    errors.extend(_error_branches(result.errors))
        finally:
            if events is None:
                file.mktree("Events", _types_of(_branches(first, 0, 0)))


def _types_of(branches: dict[str, Any]) -> dict[str, Any]:
    return {
        name: values.dtype if isinstance(values, np.ndarray) else values.type.content
        for name, values in branches.items()
    }


def _branches(result: Result, start: int, stop: int) -> dict[str, Any]:
    branches: dict[str, Any] = dict(result["events"].of_events(start, stop))
    for name, whole in result.products.items():
        table = whole.of_events(start, stop)
        if any(values.nbytes > _MAX_EVENT_BYTES for values in table.columns.values()):
            raise LeveeError(
                f"a column of {name} has more than the {_MAX_EVENT_BYTES} bytes that ROOT takes of an event"
            )
        branches[name] = table.to_awkward()
    return branches


def _event_branches(result: Result) -> Iterator[dict[str, Any]]:
    """In pieces of a size that makes good baskets."""
    rows_before = np.sum([table.offsets for table in result.tables.values()], axis=0)
    start = 0
    while start < len(result):
        stop = max(int(np.searchsorted(rows_before, rows_before[start] + _BASKET_ROWS)) - 1, start + 1)
        yield _branches(result, start, stop)
        start = stop


def _error_branches(records: list[ErrorRecord]) -> dict[str, Any]:
    ak = optional_module("awkward", "root")
    branches = {name: [getattr(record, name) for record in records] for name in (*_ERROR_NUMBERS, *_ERROR_TEXTS)}
    branches["event"] = [_NO_EVENT if event is None else event for event in branches["event"]]
    numbers = {name: np.array(branches[name], dtype) for name, dtype in _ERROR_NUMBERS.items()}
    return numbers | {name: ak.Array(branches[name]) for name in _ERROR_TEXTS}
