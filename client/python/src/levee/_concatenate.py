"""Joins the results of a job's batches into one."""

from collections.abc import Iterable

import numpy as np

from levee.exceptions import LeveeError
from levee.result import EventKeys, Result, Table


def concatenate(results: Iterable[Result]) -> Result:
    """Joins the results of one stream, such as that of `Client.stream` or `chain_jobs`, into one result in memory.

    Each column is copied once, unless a single result has all the events.
    """
    parts = list(results)
    if len({part._provenance for part in parts}) != 1:
        raise ValueError("the results have to be one or more of the same job; chain_jobs makes one job of several")
    filled = [part for part in parts if len(part)] or [parts[0]]
    whole = Result(filled[0].tables, filled[0].conditions, filled[0].conditions_hash, _provenance=filled[0]._provenance)
    whole.built_in = list(dict.fromkeys(record for part in parts for record in part.built_in))
    if len(filled) > 1:
        first = filled[0]["events"]._keys
        values = {name: np.concatenate([part["events"][name] for part in filled]) for name in first.values}
        keys = EventKeys(values, first.trailing)
        whole.tables = {name: _join(name, [part[name] for part in filled], keys) for name in whole.tables}
    error_rows = 0
    for part in parts:
        whole.notices += [notice for notice in part.notices if notice not in whole.notices]
        whole._intervals += part._intervals
        whole.problems += part.problems
        whole.dropped_errors += part.dropped_errors
        whole._kinds = {**whole._kinds, **part._kinds}
        whole._file_faults += [(error_rows + place, fault) for place, fault in part._file_faults]
        error_rows += part["errors"].rows
    return whole


def _join(name: str, tables: list[Table], keys: EventKeys) -> Table:
    columns = {}
    for column in tables[0].columns:
        pieces = [table[column] for table in tables]
        if len(types := {piece.dtype for piece in pieces}) > 1:
            raise LeveeError(
                f"{name}.{column} is {' and '.join(sorted(map(str, types)))} for different inputs, and one array "
                "cannot hold them exactly; submit them apart, or use Client.stream"
            )
        columns[column] = np.concatenate(pieces)
    counts = np.concatenate([np.zeros(1, np.int64), *(table.counts for table in tables)])
    return Table(columns, np.cumsum(counts), keys)
