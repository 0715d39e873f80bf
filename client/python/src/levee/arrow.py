"""Turns a table into Arrow's form, with the columns that `levee submit --format arrow` writes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from levee._optional import optional_module
from levee.records import NO_EVENT, SEVERITIES, Status

if TYPE_CHECKING:
    from levee.result import Table

MANIFEST_KEY = "levee.manifest"


def as_utf8(text: str) -> str:
    """The name of a file may be in another encoding."""
    return text.encode(errors="backslashreplace").decode()


def to_arrow(table: Table, columns: Sequence[str] | None, *, with_manifest: bool) -> Any:
    pa = optional_module("pyarrow", "arrow")
    names = list(table if columns is None else columns)
    arrays = [_array(pa, name, _with_names(table, name)) for name in names]
    units = table.units
    fields = [
        pa.field(name, array.type, metadata={"unit": units[name]} if name in units else None)
        for name, array in zip(names, arrays, strict=True)
    ]
    metadata = (
        {MANIFEST_KEY: json.dumps(table._result.manifest)} if with_manifest and table._result is not None else None
    )
    return pa.Table.from_arrays(arrays, schema=pa.schema(fields, metadata))


def _with_names(table: Table, column: str) -> NDArray[Any]:
    """Codes become names, and the table of errors also gets the faults that this client found in files."""
    values, result = table[column], table._result
    if (table._name, column) == ("events", "status"):
        return np.take(np.array([status.name.lower() for status in Status], object), values)
    if table._name != "errors" or result is None:
        return values
    if column == "severity":
        values = np.array([SEVERITIES[code] for code in values.tolist()], object)
    elif column in ("kind", "stage"):
        kinds = (result._kinds[code] for code in table["kind"].tolist())
        values = np.array([kind.name if column == "kind" else kind.stage for kind in kinds], object)
    if not result._file_faults or table.offsets is not result.tables["errors"].offsets:
        return values
    places, faults = zip(*result._file_faults, strict=True)
    cells = [NO_EVENT if (cell := getattr(fault, column, 0)) is None else cell for fault in faults]
    return np.insert(values, places, np.array(cells, values.dtype))


def _array(pa: Any, name: str, values: NDArray[Any]) -> Any:
    if values.dtype == object:
        return pa.array([as_utf8(text) for text in values.tolist()], pa.string())
    # A matrix element is NaN only if its event failed.
    absent = values == NO_EVENT if name in ("event", "entry") else np.isnan(values) if name == "me2" else None
    validity = None if absent is None or not absent.any() else pa.py_buffer(np.packbits(~absent, bitorder="little"))
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
