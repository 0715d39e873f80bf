"""Answers: tables of NumPy columns, which offsets cut into events."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levee import _wire
from levee._optional import optional_module
from levee.arrow import to_arrow
from levee.coordinates import COORDINATES, CRYSTAL_COLUMNS, crystal_coordinates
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
    """A table maps the names of its columns to NumPy arrays, which hold the rows of all events in turn.

    Besides its own columns, a table makes these when they are asked for: `event`, `run`, `entry` and `file`, which say
    where each row is from, and for a table of ECAL's crystals `ieta`, `iphi`, `ix`, `iy` and `iz`. Iterating gives the
    columns that `levee submit` writes.

    Attributes:
        columns: These are the columns that the server gave.
        offsets: The event at index `i` has the rows from `offsets[i]` up to `offsets[i + 1]`.
    """

    def __init__(self, columns: dict[str, NDArray[Any]], offsets: NDArray[np.int64], keys: EventKeys):
        self.columns = columns
        self.offsets = offsets
        self._keys = keys
        # Only the views that a result hands out know it. A cycle would keep every batch of a stream in memory for long.
        self._result: Result | None = None
        self._name = ""

    def _belonging_to(self, result: Result | None, name: str) -> Table:
        view = Table(self.columns, self.offsets, self._keys)
        view._result, view._name = result, name
        return view

    @property
    def _provenance(self) -> Provenance | None:
        return None if self._result is None else self._result._provenance

    @property
    def rows(self) -> int:
        """This is the number of rows, over all events."""
        return int(self.offsets[-1])

    @property
    def counts(self) -> NDArray[np.int64]:
        """This array has the number of rows of each event."""
        return np.diff(self.offsets)

    @property
    def units(self) -> dict[str, str]:
        """This maps each column that has a unit to that unit."""
        units = self._provenance.units.get(self._name, {}) if self._provenance else {}
        return {name: unit for name, unit in units.items() if name in self.columns}

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name in self.columns:
            return self.columns[name]
        if name in self._keys.values:
            return np.repeat(self._keys.values[name], self.counts)
        job = self._provenance
        if name == "file" and job and (job.origins.stretches or not len(self._keys)):
            return np.repeat(job.origins.files_of(self._keys.values["entry"]), self.counts)
        if name in COORDINATES and (crystals := [column for column in CRYSTAL_COLUMNS if column in self.columns]):
            return crystal_coordinates(self.columns[crystals[0]])[name]
        raise KeyError(f"there is no column {name!r}; there are: {', '.join(self)}")

    def __iter__(self) -> Iterator[str]:
        return iter(("event", *self.columns, *(name for name in self._keys.trailing if name not in self.columns)))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<Table of {self.rows} rows in {len(self._keys)} events: {', '.join(self)}>"

    def of_events(self, start: int, stop: int | None = None) -> Table:
        """Returns a view of the event at index `start`, or of those from `start` up to `stop`."""
        indices = range(len(self._keys))
        chosen = range(indices[start], indices[start] + 1) if stop is None else indices[start:stop]
        start, stop = chosen.start, chosen.start + len(chosen)
        first, last = self.offsets[start], self.offsets[stop]
        columns = {name: values[first:last] for name, values in self.columns.items()}
        part = Table(columns, self.offsets[start : stop + 1] - first, self._keys.part(start, stop))
        return part._belonging_to(self._result, self._name)

    def to_arrow(self, columns: Sequence[str] | None = None) -> Any:
        """Returns a `pyarrow.Table` that shares the memory of the table's own columns.

        It has the given `columns`, or else those that `levee submit --format arrow` writes. Statuses and the kinds,
        severities and stages of errors become names. A unit is in the metadata of its field under `unit`, and the
        result's manifest is in that of the schema under `levee.manifest`, as JSON.
        """
        return to_arrow(self, columns, with_manifest=True)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """Lets any library that knows Arrow's interface take the table, as `pyarrow.table(table)` does."""
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def to_pandas(self, columns: Sequence[str] | None = None) -> Any:
        """Returns a `pandas.DataFrame` with the columns of `to_arrow`. Its `attrs` have `units` and `manifest`."""
        pandas = optional_module("pandas", "pandas")
        table = to_arrow(self, columns, with_manifest=False)
        frame = table.to_pandas()
        for name in {"event", "entry"} & set(table.column_names):
            if table[name].null_count:  # As floats, which pandas would choose, large numbers would lose digits.
                frame[name] = pandas.array(table[name].to_pylist(), "UInt64")
        frame.attrs = self._attributes()
        return frame

    def _attributes(self) -> dict[str, Any]:
        return {"units": self.units} | ({} if self._result is None else {"manifest": self._result.manifest})

    def to_awkward(self) -> Any:
        """Returns an Awkward array with a list of records for each event.

        It shares the memory of the columns, and its `attrs` have `units` and `manifest`.
        """
        return optional_module("awkward", "awkward").Array(self._lists(), attrs=self._attributes())

    def _lists(self) -> Any:
        ak = optional_module("awkward", "awkward")
        contents = [ak.contents.NumpyArray(values) for values in self.columns.values()]
        records = ak.contents.RecordArray(contents, list(self.columns))
        return ak.Array(ak.contents.ListOffsetArray(ak.index.Index64(self.offsets), records))


@dataclass(repr=False, eq=False)
class Result:
    """A result holds the answers to some events, in the order of the input.

    `result["rechits"]` is one of its tables, and `len(result)` is the number of its events.

    Attributes:
        tables: These are the tables by name, with `events` and `errors` among them.
        conditions: This is the name of the set of conditions that was used.
        conditions_hash: This is the hash of that set, with all its intervals.
        notices: These are the remarks of the servers and of the readers of files.
        problems: These say why the job was not done: parts of the input were not answered, or every event failed.
        dropped_errors: This counts, by kind, the errors that found no room in their event's log.
        built_in: These are the records that the products rest on, and that the set of conditions does not give.
    """

    tables: dict[str, Table]
    conditions: str = ""
    conditions_hash: str = ""
    notices: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    dropped_errors: Counter[str] = field(default_factory=Counter)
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
        return self.tables[name]._belonging_to(self, name)

    def __getstate__(self) -> dict[str, Any]:
        """Protobuf cannot pickle the messages of a private pool, and workers of a cluster send results that way."""
        return self.__dict__ | {"_kinds": {code: kind.SerializeToString() for code, kind in self._kinds.items()}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        kinds = {code: _wire.ErrorInfo.FromString(kind) for code, kind in state["_kinds"].items()}
        self.__dict__.update(state, _kinds=kinds)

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
        """These are the tables other than `events` and `errors`."""
        return {name: self[name] for name in self.tables if name not in ("events", "errors")}

    def of_events(self, start: int, stop: int | None = None) -> Result:
        """Returns a view of the event at index `start`, or of those from `start` up to `stop`.

        The view lacks what concerns the whole job, which is its notices, its problems and the faults of its files.
        """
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
        """This has for each event the hash of the files of conditions that held for it, or "" if none did."""
        hashes = np.array([digest for _, digest in self._intervals], object)
        return np.repeat(hashes, np.array([count for count, _ in self._intervals], np.int64))

    @property
    def manifest(self) -> dict[str, Any]:
        """This says what made the result. Its `complete` is true only if the result has all events of a whole job."""
        manifest = Manifest()
        manifest.add(self)
        return manifest.as_dict()

    @cached_property
    def errors(self) -> list[ErrorRecord]:
        """These are the rows of the table `errors`, and between them the faults that this client found in files."""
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
        """Returns an Awkward array with a record for each event, which shares the memory of the columns.

        A record has the columns of `events`, and a list of records for each other table. The array's `attrs` have the
        `units` of each table and the `manifest`.
        """
        ak = optional_module("awkward", "awkward")
        lists = {name: table._lists() for name, table in self.tables.items() if name != "events"}
        attributes = {"units": {name: self[name].units for name in self.tables}, "manifest": self.manifest}
        return ak.zip({**self["events"], **lists}, depth_limit=1, attrs=attributes)
