"""Writes results to a ROOT file."""

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from levee._optional import optional_module
from levee.arrow import as_utf8
from levee.exceptions import LeveeError
from levee.records import NO_EVENT, NUMBERS, ErrorRecord
from levee.result import Result
from levee.sink import ResultSink, first_and_all
from levee.staging import StagedFile

_BASKET_ROWS = 4 << 20
_MAX_EVENT_BYTES = 1 << 30  # ROOT's limit for a basket bounds each column of an event.
_ERROR_NUMBERS = {
    "event": "uint64",
    "entry": "uint64",
    "run": "uint32",
    "lumi": "uint32",
    **dict.fromkeys(NUMBERS, "int64"),
}
_ERROR_NUMBERS |= {"recovered": "bool", "known": "bool"}
_ERROR_TEXTS = ("kind", "severity", "stage")


def write_root(path: str | os.PathLike[str], results: Result | Iterable[Result]) -> None:
    """Writes a ROOT file with the trees Events, Errors, Problems, Conditions and Manifest.

    `results` may be a stream, which is written in bounded memory. Events has an entry for each event, with branches
    that are named as in NanoAOD. Manifest has the manifest as JSON, and with it the unit of each column.

    A job that is incomplete replaces no file: if there is one, the new results go beside it, and LeveeError says where.
    """
    uproot = optional_module("uproot", "root")
    _require_replaceable(Path(path))
    first, every = first_and_all(results)
    with StagedFile(path) as staged:
        with uproot.recreate(staged.file) as file:
            trees = _Trees(file, first)
            trees.add_all(every)
            trees.finish()
        trees.publish(staged)


def _require_replaceable(path: Path) -> None:
    """The path may be the job's own input, by a slip."""
    if not path.exists():
        return
    if not path.is_file():
        raise LeveeError(f"{path} is no regular file")
    with path.open("rb") as file:
        if file.read(4) not in (b"", b"root"):
            raise LeveeError(f"{path} exists and is no ROOT file, so it is not replaced")


class _Trees(ResultSink):
    def __init__(self, file: Any, first: Result) -> None:
        super().__init__(first)
        self._file = file
        self._errors = file.mktree("Errors", _ERROR_NUMBERS | dict.fromkeys(_ERROR_TEXTS, "string"))
        self._events: Any = None
        self._types: dict[str, Any] = {}

    def finish(self) -> None:
        if self._events is None:
            self._file.mktree("Events", _types_of(_branches(self.first, 0, 0)))
        self._write_texts("Problems", text=self.manifest.problems)
        self._write_texts("Conditions", name=[self.first.conditions], hash=[self.first.conditions_hash])
        self._write_texts("Manifest", json=[json.dumps(self.manifest.as_dict(), indent=2)])

    def write(self, result: Result) -> None:
        for branches in _event_branches(result):
            if self._events is None:
                self._types = _types_of(branches)
                self._events = self._file.mktree("Events", self._types)
            if _types_of(branches) != self._types:
                raise LeveeError("the results differ in their columns or types, so one file cannot hold them all")
            self._events.extend(branches)
        if result.errors:
            self._errors.extend(_error_branches(result.errors))

    def _write_texts(self, tree: str, /, **branches: list[str]) -> None:
        ak = optional_module("awkward", "root")
        written = self._file.mktree(tree, dict.fromkeys(branches, "string"))
        if all(branches.values()):
            written.extend({name: ak.Array(list(map(as_utf8, texts))) for name, texts in branches.items()})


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
        branches[name] = table._lists()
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
    for name in ("event", "entry"):
        branches[name] = [NO_EVENT if number is None else number for number in branches[name]]
    numbers = {name: np.array(branches[name], dtype) for name, dtype in _ERROR_NUMBERS.items()}
    return numbers | {name: ak.Array(branches[name]) for name in _ERROR_TEXTS}
