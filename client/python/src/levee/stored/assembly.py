"""Cuts stored tables into events again."""

import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levee import _wire
from levee.answer import TRAILING_KEYS
from levee.exceptions import InputError
from levee.provenance import Provenance
from levee.records import NO_EVENT, NUMBERS, SEVERITIES, ErrorRecord, Status
from levee.result import EventKeys, Result, Table
from levee.stored.decoding import converted

log = logging.getLogger("levee")

Columns = dict[str, NDArray[Any]]
_FIRST_UNKNOWN_KIND = 1 << 15  # The kinds of a pipeline that this package does not know get numbers from here on.
_KEY_TYPES = {"event": "u8", "run": "u4", "lumi": "u4", "entry": "u8"}


@dataclass
class Stored:
    """Text columns are arrays of str, and a cell without an event holds NO_EVENT."""

    tables: dict[str, Columns] = field(default_factory=dict)
    manifest: dict[str, Any] | None = None  # Release 0.1 wrote none.
    # A file that knows how many rows each event has in a table says so here.
    counts: dict[str, NDArray[Any]] = field(default_factory=dict)


def assemble(stored: Stored, place: str) -> Result:
    manifest = stored.manifest or {}
    for name, columns in stored.tables.items():
        _prepare(name, columns, manifest.get("tables", {}).get(name, {}), place)
    events = stored.tables.pop("events", None) or _events_of_frames(stored.tables)
    errors = stored.tables.pop("errors", None) or _no_errors()
    count = len(events["event"])
    provenance = Provenance.of_manifest(manifest, count)
    entries = events.get("entry", provenance.stored_entries())
    keys = EventKeys(
        {"event": events["event"], "run": events["run"], "entry": entries}, TRAILING_KEYS.get(provenance.pipeline, ())
    )

    own = {name: values for name, values in events.items() if name not in ("event", "entry", "file")}
    if own["status"].dtype.kind in "OU":
        own["status"] = _codes_of(own["status"], {status.name.lower(): status.value for status in Status}, "u1")
    _require_numbers(own | keys.values, f"the table events of {place}")
    result = Result({"events": Table(own, np.arange(count + 1, dtype=np.int64), keys)}, _provenance=provenance)
    _add_errors(result, errors, keys, place)
    for name, columns in stored.tables.items():
        result.tables[name] = _table(columns, stored.counts.get(name), keys, f"the table {name} of {place}")

    if used := manifest.get("set"):
        result.conditions, result.conditions_hash = used["name"], used["hash"]
    if [served["events"] for served in manifest.get("conditions", [])] == [count]:
        result._intervals = [(count, manifest["conditions"][0]["hash"])]
    result.notices, result.problems = list(manifest.get("notices", [])), list(manifest.get("problems", []))
    result.built_in = list(manifest.get("built_in", []))
    _require_usable(result)
    if manifest and not manifest["complete"]:
        result.problems = result.problems or ["the results are only a part of their job"]
        log.warning("%s is not complete: %s", place, result.problems[-1])
    return result


def _prepare(name: str, columns: Columns, announced: dict[str, Any], place: str) -> None:
    """Checks the number of rows, and gives each column of numbers the type that it had."""
    if any(values.ndim != 1 for values in columns.values()):
        raise InputError(f"the table {name} of {place} has a column that is no flat list")
    lengths = {len(values) for values in columns.values()}
    if len(lengths) > 1 or (lengths and announced and lengths != {announced["rows"]}):
        expected = f"the {announced['rows']} rows that its manifest announces" if announced else "columns of one length"
        raise InputError(f"the table {name} of {place} does not have {expected}")
    types = announced.get("types", {}) | _KEY_TYPES
    if not columns:  # A JSON table without rows does not name its columns.
        keys = ["event", "run", "lumi"] if name == "events" else ["event"]
        columns |= {column: np.zeros(0, types[column]) for column in (*keys, *announced.get("types", ()))}
    if absent := announced.get("types", {}).keys() - columns.keys():
        raise InputError(f"the table {name} of {place} lacks the column {min(absent)}, which its manifest lists")
    for column, values in columns.items():
        if column in types and (values.dtype.kind not in "OU" or not len(values)):
            columns[column] = converted(values, types[column], f"the column {column} in the table {name} of {place}")


def _require_usable(result: Result) -> None:
    """A result makes its manifest and its error records on demand, which would be too late to refuse the files."""
    if not np.isin(result["events"]["status"], list(Status)).all():
        raise ValueError("an event has an unknown status")
    if absent := _no_errors().keys() - result["errors"].keys():
        raise ValueError(f"the table errors lacks the column {min(absent)}")
    _ = result.manifest


def _events_of_frames(tables: dict[str, Columns]) -> Columns:
    """`levee decompress` writes only the table clusters."""
    numbers = tables["clusters"]["event"]
    numbers = numbers[_group_starts(numbers)]
    zeros = {"run": "u4", "lumi": "u4", "status": "u1", "n_errors": "u4"}
    return {"event": numbers} | {name: np.zeros(len(numbers), dtype) for name, dtype in zeros.items()}


def _no_errors() -> Columns:
    names = ("kind", "severity", "stage", *NUMBERS, "recovered", "known")
    return {"event": np.zeros(0, "u8")} | {name: np.zeros(0, "i8") for name in names}


def _group_starts(numbers: NDArray[Any]) -> NDArray[np.int64]:
    return np.flatnonzero(np.concatenate([np.ones(min(len(numbers), 1), bool), numbers[1:] != numbers[:-1]]))


def _codes_of(names: NDArray[Any], codes: dict[str, int], dtype: str) -> NDArray[Any]:
    return np.array([codes[name] for name in names.tolist()], dtype)


def _require_numbers(columns: Columns, what: str) -> None:
    if others := [name for name, values in columns.items() if values.dtype.kind not in "biuf"]:
        raise InputError(f"the column {others[0]} in {what} holds text, or something else that is no number")


def _table(columns: Columns, counts: NDArray[Any] | None, keys: EventKeys, what: str) -> Table:
    own = {name: values for name, values in columns.items() if name not in (*_KEY_TYPES, "file")}
    _require_numbers(own, what)
    if counts is None:
        key = "entry" if "entry" in columns and "entry" in keys.trailing else "event"
        indices = _event_indices(columns[key], keys.values[key], what)
        counts = np.bincount(indices, minlength=len(keys))
    offsets = np.concatenate([np.zeros(1, np.int64), np.cumsum(counts, dtype=np.int64)])
    if len(counts) != len(keys) or any(len(values) != offsets[-1] for values in own.values()):
        raise InputError(f"the rows of {what} do not fit the table events")
    return Table(own, offsets, keys)


def _event_indices(of_rows: NDArray[Any], of_events: NDArray[Any], what: str) -> NDArray[np.int64]:
    """Returns the index of each row's event. Both arrays hold the column that joins them."""
    starts = _group_starts(of_rows)
    numbers = of_rows[starts]
    indices = np.arange(len(numbers))
    if not np.array_equal(numbers, of_events):
        order = np.argsort(of_events, kind="stable")
        first, end = (np.searchsorted(of_events[order], numbers, side) for side in ("left", "right"))
        if (end == first).any():
            raise InputError(f"{what} has rows of an event that is not in the table events")
        if (end - first > 1).any():
            raise InputError(f"{what} does not say which of several events with one number a row is of; submit again")
        indices = order[first]
        if (np.diff(indices) <= 0).any():
            raise InputError(f"the rows of {what} are not in the order of the table events")
    return np.repeat(indices, np.diff(starts, append=len(of_rows)))


def _add_errors(result: Result, columns: Columns, keys: EventKeys, place: str) -> None:
    """The faults of files belong to no event that was answered, and so stand beside the table."""
    columns = _no_errors() if not len(columns["event"]) and "kind" not in columns else columns
    is_fault = np.array([stage == "file" for stage in columns["stage"].tolist()], bool)
    is_fault |= columns["entry"] == NO_EVENT if "entry" in columns else ~np.isin(columns["event"], keys.values["event"])
    for before, row in enumerate(np.flatnonzero(is_fault).tolist()):
        cells: dict[str, Any] = {"run": 0, "lumi": 0}
        cells |= {name: values[row : row + 1].tolist()[0] for name, values in columns.items() if name != "entry"}
        cells |= {name: bool(cells[name]) for name in ("recovered", "known")}
        cells["event"] = None if cells["event"] == NO_EVENT else cells["event"]
        result._file_faults.append((row - before, ErrorRecord(**cells)))

    columns = {name: values[~is_fault] for name, values in columns.items()}
    known = {name.removeprefix("ERROR_KIND_").lower(): code for name, code in _wire.ERROR_KINDS.items()}
    stages = dict(zip(columns["kind"].tolist(), columns["stage"].tolist(), strict=True))
    codes = {name: known.get(name, _FIRST_UNKNOWN_KIND + number) for number, name in enumerate(stages)}
    result._kinds = {codes[name]: _wire.ErrorInfo(name=name, stage=stage) for name, stage in stages.items()}
    columns["kind"] = _codes_of(columns["kind"], codes, "u2")
    columns["severity"] = _codes_of(columns["severity"], {name: code for code, name in SEVERITIES.items()}, "u1")
    columns["stage"] = np.zeros(len(columns["kind"]), "u1")  # Only a server knows the stages' numbers.
    result.tables["errors"] = _table(columns, None, keys, f"the table errors of {place}")
