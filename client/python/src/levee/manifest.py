"""Says what made some results, as the manifest.json of `levee submit --out` does. See docs/reference/manifest.md."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from importlib import metadata
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from levee.coordinates import COORDINATES
from levee.provenance import Provenance
from levee.records import Status

if TYPE_CHECKING:
    from levee.result import Result

_FORMAT = 1


class Manifest:
    """Sums up results without keeping them. They may be of several jobs."""

    def __init__(self) -> None:
        self._events_by_job: Counter[Provenance | None] = Counter()
        self._rows: Counter[str] = Counter()
        self._types: defaultdict[str, dict[str, str]] = defaultdict(dict)
        # Each input of each job has the ranges of the entries that it gave, as their starts and ends.
        self._entries: defaultdict[tuple[Provenance, int], list[list[int]]] = defaultdict(list)
        self._statuses = np.zeros(len(Status), np.int64)
        self._set: dict[str, str] | None = None
        self._served: dict[str, tuple[int, int, int]] = {}  # By hash: events, and the first and last run and section.
        self._built_in: set[str] = set()
        self._notices: set[str] = set()
        self.problems: list[str] = []

    def add(self, result: Result) -> None:
        events = result["events"]
        self._events_by_job[result._provenance] += len(result)
        for name, table in result.tables.items():
            if not self._rows[name]:
                given = (column for column in table.columns if column not in ("run", "lumi", *COORDINATES))
                self._types[name] = {column: table.columns[column].dtype.name for column in given}
            self._rows[name] += table.rows
        if (job := result._provenance) and job.origins.stretches and len(result):
            self._add_entries(job, events["entry"])
        self._rows["errors"] += len(result._file_faults)
        self._statuses += np.bincount(events["status"], minlength=len(Status))
        self._set = {"name": result.conditions, "hash": result.conditions_hash} if result.conditions_hash else None
        self._built_in.update(result.built_in)
        self._notices.update(result.notices)
        self.problems += result.problems
        moments = events["run"].astype(np.uint64) << np.uint64(32) | events["lumi"]
        start = 0
        for count, digest in result._intervals:
            own = moments[start : start + count]
            start += count
            if digest and count:
                served, first, last = self._served.get(digest, (0, int(own[0]), int(own[0])))
                self._served[digest] = served + count, min(first, int(own.min())), max(last, int(own.max()))

    def _add_entries(self, job: Provenance, entries: NDArray[np.uint64]) -> None:
        inputs = job.origins.inputs_of(entries)
        cuts = (np.flatnonzero((np.diff(entries) != 1) | (np.diff(inputs) != 0)) + 1).tolist()
        for first, stop in itertools.pairwise([0, *cuts, len(entries)]):
            ranges = self._entries[job, int(inputs[first])]
            start = int(entries[first])
            if not ranges or ranges[-1][1] != start:
                ranges.append([start, start])
            ranges[-1][1] += stop - first

    def as_dict(self) -> dict[str, Any]:
        jobs = [job for job in self._events_by_job if job]
        first = jobs[0] if jobs else Provenance("", "", {}, {})
        other_options = [job.options for job in jobs if job.options != first.options]
        is_whole = all(job and job.is_whole and job.events == count for job, count in self._events_by_job.items())
        # Files do not say which interval served each event, so only the manifest of all their events knows them.
        stored = first.stored if self._events_by_job == {first: first.events} else None
        return {
            "levee_manifest": _FORMAT,
            "release": first.release,
            "client_release": metadata.version("levee-client"),
            "pipeline": first.pipeline,
            "inputs": [
                entry | {"entries": self._entries[job, index]}
                for job in jobs
                for index, entry in enumerate(job.inputs())
            ],
            "options": dict(first.options),
            "options_of_files": [options for job in jobs for options in job.options_of_files] + other_options,
            "only": first.choice._asdict(),
            "tables": {
                name: {"rows": rows, "units": self._units_of(first, name), "types": self._types[name]}
                for name, rows in self._rows.items()
            },
            "set": self._set,
            "conditions": stored["conditions"]
            if stored
            else [
                {"hash": digest, "events": count, "first": _moment(earliest), "last": _moment(latest)}
                for digest, (count, earliest, latest) in sorted(self._served.items())
            ],
            "built_in": sorted(self._built_in),
            "events": {"total": int(self._statuses.sum())}
            | {status.name.lower(): int(self._statuses[status]) for status in Status},
            "notices": sorted(self._notices),
            "problems": list(self.problems),
            "complete": is_whole and not self.problems,
        }

    def _units_of(self, job: Provenance, table: str) -> dict[str, str]:
        return {name: unit for name, unit in job.units.get(table, {}).items() if name in self._types[table]}


def _moment(packed: int) -> dict[str, int]:
    return {"run": packed >> 32, "lumi": packed & 0xFFFFFFFF}
