"""ECAL's calibrated hits, from arrays or as CSV: event, detid, energy, time and flags, and perhaps run and lumi."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from levee.events import Event
from levee.readers.csv_table import CsvTable
from levee.readers.input_file import InputFile
from levee.readers.reading import Reading

_RECORD = np.dtype([("detid", "<u4"), ("energy", "<f4"), ("time", "<f4"), ("flags", "<u4")])
_MOST_HITS = 75_848
_MOST_WORD = 2**32 - 1


def hits(detid: ArrayLike, energy: ArrayLike, time: ArrayLike = 0, flags: ArrayLike = 0) -> bytes:
    """Makes one event for `ecal-clusters` from the columns of its hits.

    Energies are in GeV and times in ns. A single value in the place of an array serves for every hit.
    """
    columns = np.broadcast_arrays(*map(np.atleast_1d, (detid, energy, time, flags)))
    if columns[0].ndim > 1:
        raise ValueError(f"the hits have the shape {columns[0].shape}, but must be the list of one event")
    records = np.empty(len(columns[0]), _RECORD)
    # A value that is too large for a float becomes infinite, and so costs only its hit.
    with np.errstate(over="ignore", invalid="ignore"):
        records["detid"], records["energy"], records["time"], records["flags"] = columns
    for name, given in (("detid", columns[0]), ("flags", columns[3])):
        if (given.dtype.kind == "f" and given.itemsize < 8) or not np.array_equal(records[name], given):
            raise ValueError(f"{name} has to hold whole numbers of 32 bits, in a type that keeps all their digits")
    return records.tobytes()


def read(file: InputFile, reading: Reading) -> Iterator[Event]:
    """Rows that follow each other with the same event and run are one event."""
    table = CsvTable(file, ["event", "detid", "energy", "time", "flags"], ["run", "lumi"])

    def word(cells: list[str], column: str) -> int:
        return table.integer(cells, column, 0, _MOST_WORD) if column in table else 0

    def with_hits(event: Event) -> Event:
        return event._replace(data=hits(*zip(*rows, strict=True)) if rows else b"")

    seen: set[tuple[int, int]] = set()
    event: Event | None = None
    rows: list[tuple[int, float, float, int]] = []
    has_unplaced_hit = False
    for cells in table.rows():
        number, run, lumi = table.integer(cells, "event", 0, 2**64 - 1), word(cells, "run"), word(cells, "lumi")
        if event is None or (event.event, event.run) != (number, run):
            if event is not None:
                yield with_hits(event)
            if (number, run) in seen:
                raise table.error("event", f"event {number} comes back after another; sort the rows by event")
            seen.add((number, run))
            event, rows, has_unplaced_hit = Event(b"", number, run, lumi), [], False
        if lumi != event.lumi:
            raise table.error("lumi", f"{lumi} differs from that of the event's first row")
        if table.texts(cells, ["energy"]) == [""]:
            continue
        detid, (energy, time), flags = (
            word(cells, "detid"),
            table.reals(cells, ["energy", "time"]),
            word(cells, "flags"),
        )
        # One hit with DetId 0 brings the server's notice, and one too many makes it fail the event. More add nothing.
        if (detid != 0 or not has_unplaced_hit) and len(rows) <= _MOST_HITS:
            rows.append((detid, energy, time, flags))
        has_unplaced_hit |= detid == 0
    if event is not None:
        yield with_hits(event)
