"""Puts an answer together from its messages, checks it, and lays NumPy columns over it."""

from collections.abc import Iterator, Mapping
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from levee import _wire
from levee.compressed import number_streams
from levee.events import Batch
from levee.exceptions import CallError, malformed
from levee.records import NUMBERS, SEVERITIES, Status
from levee.result import EventKeys, Result, Table

_MAX_BYTES = 8 << 30  # Enough for the default tables of the largest TPC frame.
_TYPES = dict(enumerate(("u1", "<u2", "<u4", "<u8", "i1", "<i2", "<i4", "<i8", "<f4", "<f8"), start=1))
_CODES = {code.value[0]: code for code in grpc.StatusCode}
_COMMON = {"events": {"status", "n_errors"}, "errors": {"kind", "severity", "recovered", "known", *NUMBERS}}
TRAILING_KEYS = {
    "ecal": ("run", "entry"),
    "ecal-clusters": ("run", "entry"),
    "matrix-element": ("entry",),
    "tpc-decompress": ("entry",),
}


def read_answer(
    messages: Iterator[_wire.ProcessResponse], pipeline: str, batch: Batch, kinds: Mapping[int, _wire.ErrorInfo]
) -> Result:
    head = next(messages, None)
    if head is None:
        raise malformed("the stream ended without it")
    if head.HasField("refusal"):
        refusal = head.refusal
        raise CallError(
            refusal.message, _CODES.get(refusal.code, grpc.StatusCode.UNKNOWN), refusal.retry_after_ms / 1e3
        )
    if head.event_count != len(batch):
        raise malformed(f"it has {head.event_count} events, not {len(batch)}")
    data = _gather(head, messages)
    entries = np.arange(batch.first_entry, batch.first_entry + len(batch), dtype=np.uint64)
    keys = EventKeys({"event": batch.numbers, "run": batch.runs, "entry": entries}, TRAILING_KEYS.get(pipeline, ()))
    tables = {table.name: _table(table, data, keys) for table in head.tables}
    _check_common(tables, len(batch))
    tables["events"].columns = {"run": batch.runs, "lumi": batch.lumis.copy(), **tables["events"].columns}
    if "matrix_elements" in tables:
        tables["matrix_elements"] = _with_a_row_for_each_event(tables["matrix_elements"], keys)
    if pipeline == "tpc" and "compressed" in tables:
        number_streams(tables["compressed"], batch.numbers)

    # A server that is newer than the one that described itself may know more kinds.
    codes = {*np.unique(tables["errors"]["kind"]).tolist(), *(dropped.kind for dropped in head.dropped_errors)}
    seen = {code: kinds.get(code) or _wire.ErrorInfo(name=f"kind_{code}") for code in codes}
    result = Result(tables, head.conditions, head.conditions_hash, list(head.notices), _kinds=seen)
    result.built_in = list(head.built_in)
    result._intervals = [(use.events, use.hash) for use in head.intervals] or [(len(batch), head.conditions_hash)]
    if sum(count for count, _ in result._intervals) != len(batch):
        raise malformed("its intervals do not cover its events")
    for dropped in head.dropped_errors:
        result.dropped_errors[seen[dropped.kind].name] += dropped.count
    return result


def _gather(head: _wire.ProcessResponse, messages: Iterator[_wire.ProcessResponse]) -> NDArray[np.uint8]:
    if head.data_size > _MAX_BYTES:
        raise CallError(
            f"the answer announces {head.data_size} bytes, and this client takes {_MAX_BYTES}; ask for fewer columns",
            grpc.StatusCode.RESOURCE_EXHAUSTED,
        )
    data = np.empty(head.data_size, np.uint8)
    filled = 0
    message: _wire.ProcessResponse | None = head
    while message is not None:
        chunk = message.data
        if filled + len(chunk) > len(data):
            raise malformed("it has more data than it announced")
        data.data[filled : filled + len(chunk)] = chunk
        filled += len(chunk)
        message = next(messages, None) if message.more else None
    if filled < len(data):
        raise malformed("it has less data than it announced")
    return data


def _view(data: NDArray[np.uint8], place: _wire.Range, dtype: str, count: int, name: str) -> NDArray[Any]:
    if place.offset + place.size > len(data) or place.size != count * np.dtype(dtype).itemsize:
        raise malformed(f"{name} does not lie in its data")
    return data[place.offset : place.offset + place.size].view(dtype)


def _table(table: _wire.Table, data: NDArray[np.uint8], keys: EventKeys) -> Table:
    offsets = _view(data, table.offsets, "<u4", len(keys) + 1, f"table {table.name}").astype(np.int64)
    if offsets[0] != 0 or offsets[-1] != table.rows or (np.diff(offsets) < 0).any():
        raise malformed(f"the offsets of table {table.name} do not cover its rows")
    columns = {}
    for column in table.columns:
        if column.type not in _TYPES:
            raise malformed(f"column {column.name} has the unknown type {column.type}")
        columns[column.name] = _view(data, column.values, _TYPES[column.type], table.rows, f"column {column.name}")
    return Table(columns, offsets, keys)


def _with_a_row_for_each_event(table: Table, keys: EventKeys) -> Table:
    """NaN for a failed point keeps the values in step with the caller's points."""
    answered = table.counts == 1
    if answered.all() or table.rows != answered.sum():
        return table
    columns = {name: np.full(len(keys), np.nan) for name in table.columns}
    for name, values in columns.items():
        values[answered] = table[name]
    return Table(columns, np.arange(len(keys) + 1, dtype=np.int64), keys)


def _check_common(tables: dict[str, Table], events: int) -> None:
    for name, columns in _COMMON.items():
        if name not in tables or not columns <= tables[name].columns.keys():
            raise malformed(f"it lacks the table {name}, or a column of it")
    if (tables["events"].counts != 1).any() or not np.isin(tables["events"]["status"], list(Status)).all():
        raise malformed(f"it has no status for each of its {events} events")
    if not np.isin(tables["errors"]["severity"], list(SEVERITIES)).all():
        raise malformed("an error has an unknown severity")
