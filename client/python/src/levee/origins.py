"""Which input each event of a job came from."""

from __future__ import annotations

import bisect
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Stretch(NamedTuple):
    """The events from this entry up to that of the next stretch have one origin."""

    entry: int
    input: int
    is_counted: bool  # The input gave these events no numbers, so their entries serve as such.


@dataclass
class Origins:
    """It grows while the job reads. Inputs from memory that follow each other are one input, whose path is empty."""

    paths: list[str] = field(default_factory=list)
    stretches: list[Stretch] = field(default_factory=list)
    events_read: int = 0

    def add_events(self, count: int, source: int, *, is_counted: bool) -> None:
        if not self.stretches or self.stretches[-1][1:] != (source, is_counted):
            self.stretches.append(Stretch(self.events_read, source, is_counted))
        self.events_read += count

    def extend(self, later: Origins) -> None:
        """Adds the inputs of a job that follows this one."""
        self.stretches += [
            Stretch(self.events_read + entry, len(self.paths) + source, is_counted)
            for entry, source, is_counted in later.stretches
        ]
        self.paths += later.paths
        self.events_read += later.events_read

    def inputs_of(self, entries: NDArray[np.uint64]) -> NDArray[np.int64]:
        return self._look_up(entries)[:, 1]

    def are_counted(self, entries: NDArray[np.uint64]) -> NDArray[np.bool_]:
        return self._look_up(entries)[:, 2].astype(bool)

    def files_of(self, entries: NDArray[np.uint64]) -> NDArray[np.object_]:
        return np.array(self.paths, object)[self.inputs_of(entries)]

    def _look_up(self, entries: NDArray[np.uint64]) -> NDArray[Any]:
        """Only the stretches that the entries reach are looked at, since a job may have thousands."""
        if not len(entries):
            return np.zeros((0, 3), np.int64)
        first = bisect.bisect(self.stretches, int(entries.min()), key=lambda stretch: stretch.entry) - 1
        last = bisect.bisect(self.stretches, int(entries.max()), key=lambda stretch: stretch.entry)
        reached = np.array(self.stretches[first:last], np.int64)
        return reached[np.searchsorted(reached[:, 0], entries.astype(np.int64), "right") - 1]
