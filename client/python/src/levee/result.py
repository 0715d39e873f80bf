"""Answers: tables of NumPy columns, which offsets cut into events."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levee import _wire
from levee._optional import optional_module
from levee.manifest import Manifest
from levee.provenance import Provenance
from levee.records import NUMBERS, SEVERITIES, ErrorRecord, Status, texts_of


@dataclass(frozen=True)
class EventKeys:
    """What joins a row to its event. Each array has a value for each event."""

    values: dict[str, NDArray[Any]]  # The keys are event, run and entry.
    trailing: tuple[str, ...]  # Those that a table lists after its own columns, as the command writes them.

    def __len__(self) -> int:
        return len(self.values["event"])

    def part(self, start: int, stop: int) -> EventKeys:
        return EventKeys({name: values[start:stop] for name, values in self.values.items()}, self.trailing)


class Table(Mapping[str, NDArray[Any]]):
    """Columns by name. The event at index i has the rows from offsets[i] up to offsets[i + 1].

    The columns `event`, `run` and `entry` are made when they are asked for. The others are in `columns`.
    """

    def __init__(self, columns: dict[str, NDArray[Any]], offsets: NDArray[np.int64], keys: EventKeys):
        self.columns = columns
        self.offsets = offsets
        self._keys = keys

    @property
    def rows(self) -> int:
        return int(self.offsets[-1])

    @property
    def counts(self) -> NDArray[np.int64]:
        """The rows of each event."""
        return np.diff(self.offsets)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name in self.columns:
            return self.columns[name]
        if name not in self._keys.values:
            raise KeyError(f"there is no column {name!r}; there are: {', '.join(self)}")
        return np.repeat(self._keys.values[name], self.counts)

    def __iter__(self) -> Iterator[str]:
        return iter(("event", *self.columns, *(name for name in self._keys.trailing if name not in self.columns)))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<Table of {self.rows} rows in {len(self._keys)} events: {', '.join(self)}>"

    def of_events(self, start: int, stop: int | None = None) -> Table:
        """A view of the event at index `start`, or of those from `start` up to `stop`."""
        indices = range(len(self._keys))
        chosen = range(indices[start], indices[start] + 1) if stop is None else indices[start:stop]
        start, stop = chosen.start, chosen.start + len(chosen)
        first, last = self.offsets[start], self.offsets[stop]
        columns = {name: values[first:last] for name, values in self.columns.items()}
        return Table(columns, self.offsets[start : stop + 1] - first, self._keys.part(start, stop))

    def to_awkward(self) -> Any:
        """An Awkward array with a list of records for each event. It shares the memory of the columns."""
        ak = optional_module("awkward", "awkward")
        contents = [ak.contents.NumpyArray(values) for values in self.columns.values()]
        records = ak.contents.RecordArray(contents, list(self.columns))
        return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(self.offsets), records))


@dataclass(repr=False, eq=False)
class Result:
    """The answers to some events, in the order of the input. `result["rechits"]` is a table."""

    tables: dict[str, Table]
    conditions: str = ""
    conditions_hash: str = ""
    notices: list[str] = field(default_factory=list)
    # Why the job was not done: parts of the input were not answered, or every event failed.
    problems: list[str] = field(default_factory=list)
    # By kind: errors that events.n_errors counts, but that did not fit into their event's log.
    dropped_errors: Counter[str] = field(default_factory=Counter)
    # The records that the products rest on, and that the set of conditions does not give.
    built_in: list[str] = field(default_factory=list, kw_only=True)
    # So many consecutive events got the plain set with this hash.
    _intervals: list[tuple[int, str]] = field(default_factory=list, kw_only=True)
    _provenance: Provenance | None = field(default=None, kw_only=True)
    _kinds: Mapping[int, _wire.ErrorInfo] = field(default_factory=dict)
    # Each with the number of rows of the table errors that come before it.
    _file_faults: list[tuple[int, ErrorRecord]] = field(default_factory=list)

    def __getitem__(self, name: str) -> Table:
        if name not in self.tables:
            raise KeyError(f"there is no table {name!r}; there are: {', '.join(self.tables)}")
        return self.tables[name]

    def __contains__(self, name: str) -> bool:
        return name in self.tables

    def __len__(self) -> int:
        return self["events"].rows

    def __repr__(self) -> str:
        counts = np.bincount(self["events"]["status"], minlength=len(Status))
        statuses = "".join(f", {counts[status]} {status.name.lower()}" for status in Status if counts[status])
        tables = ", ".join(f"{name} ({table.rows})" for name, table in self.tables.items() if name != "events")
        return f"<Result of {len(self)} events{statuses}: {tables}>"

    @property
    def products(self) -> dict[str, Table]:
        """The tables other than `events` and `errors`."""
        return {name: table for name, table in self.tables.items() if name not in ("events", "errors")}

    def of_events(self, start: int, stop: int | None = None) -> Result:
        """A view as in `Table.of_events`, without what concerns the whole job."""
        tables = {name: table.of_events(start, stop) for name, table in self.tables.items()}
        part = Result(tables, self.conditions, self.conditions_hash, built_in=self.built_in, _kinds=self._kinds)
        part._provenance = self._provenance
        if len(part):
            first = range(len(self))[start:].start
            hashes = self.interval_hashes[first : first + len(part)]
            part._intervals = [(sum(1 for _ in same), digest) for digest, same in itertools.groupby(hashes)]
        return part

    @cached_property
    def interval_hashes(self) -> NDArray[np.object_]:
        """For each event, the hash of the plain set of the files that held for it. It is empty if none did."""
        hashes = np.array([digest for _, digest in self._intervals], object)
        return np.repeat(hashes, np.array([count for count, _ in self._intervals], np.int64))

    @property
    def manifest(self) -> dict[str, Any]:
        """What made these events' results. `complete` is true only if they are all those of a whole job."""
        manifest = Manifest()
        manifest.add(self)
        return manifest.as_dict()

    @cached_property
    def errors(self) -> list[ErrorRecord]:
        """The rows of the table `errors`, and between them the faults that this client found in files."""
        table = self["errors"]
        columns = {name: table[name].tolist() for name in ("event", "entry", *NUMBERS)}
        columns |= {name: np.repeat(self["events"][name], table.counts).tolist() for name in ("run", "lumi")}
        columns |= {name: table[name].astype(bool).tolist() for name in ("recovered", "known")}
        columns["severity"] = [SEVERITIES[code] for code in table["severity"].tolist()]
        kinds = table["kind"].tolist()
        texts = {code: texts_of(self._kinds[code]) | {"stage": self._kinds[code].stage} for code in set(kinds)}
        records = [
            ErrorRecord(**dict(zip(columns, row, strict=True)), **texts[kind])  # type: ignore[arg-type]
            for kind, *row in zip(kinds, *columns.values(), strict=True)
        ]
        for place, fault in reversed(self._file_faults):
            records.insert(place, fault)
        return records

    def to_awkward(self) -> Any:
        """A record for each event: the columns of `events`, and a list of records for each other table."""
        ak = optional_module("awkward", "awkward")
        lists = {name: table.to_awkward() for name, table in self.tables.items() if name != "events"}
        return ak.zip({**self["events"], **lists}, depth_limit=1)
