"""Events on their way to a server: singly, as rows of an array, and in batches."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Bytes = bytes | bytearray | memoryview


class Event(NamedTuple):
    """This is an event that comes from memory, with numbers of the caller's own.

    Attributes:
        data: These are the bytes of the event, as its pipeline takes them.
        event: This is the event's number. Without one, it gets its place in the job.
        run: This is its run, which chooses the interval of the conditions.
        lumi: This is its luminosity section.
    """

    data: Bytes
    event: int | None = None
    run: int = 0
    lumi: int = 0


def points(momenta: ArrayLike, alpha_s: ArrayLike, pdg: ArrayLike | None = None) -> NDArray[np.float64]:
    """Makes the input of `matrix-element` from momenta of the shape (points, particles, 4), as E, px, py, pz in GeV.

    `alpha_s` is one value, or one for each point. `pdg` has the particles' ids, for all points or for each; without
    it, give the option `process`.
    """
    particles = np.asarray(momenta, np.float64)
    if particles.ndim != 3 or particles.shape[2] != 4:
        raise ValueError(f"momenta have the shape {particles.shape}, but need (points, particles, 4)")
    if pdg is not None:
        particles = np.dstack([np.broadcast_to(pdg, particles.shape[:2]), particles])
    count, size, numbers = particles.shape
    couplings = np.broadcast_to(np.asarray(alpha_s, np.float64), count)
    return np.column_stack([couplings, particles.reshape(count, size * numbers)])


@dataclass
class Batch:
    """The events of one request. Each array has an entry for each of them."""

    options: dict[str, str]
    data: memoryview
    sizes: NDArray[np.uint64]
    numbers: NDArray[np.uint64]
    runs: NDArray[np.uint32]
    lumis: NDArray[np.uint32]
    first_entry: int  # The first event has this place in the job's input.

    @classmethod
    def of_events(cls, options: dict[str, str], events: list[Event], first_entry: int = 0) -> Batch:
        data = events[0].data if len(events) == 1 else b"".join(event.data for event in events)
        return cls(
            options,
            memoryview(data),
            np.array([len(event.data) for event in events], np.uint64),
            np.array([event.event for event in events], np.uint64),
            np.array([event.run for event in events], np.uint32),
            np.array([event.lumi for event in events], np.uint32),
            first_entry,
        )

    @classmethod
    def of_rows(cls, options: dict[str, str], rows: NDArray[Any], first_number: int) -> Batch:
        """`rows` is contiguous, and is not copied."""
        count = len(rows)
        sizes = np.full(count, rows.nbytes // count, np.uint64)
        numbers = np.arange(first_number, first_number + count, dtype=np.uint64)
        zeros = np.zeros(count, np.uint32)
        return cls(options, rows.reshape(-1).view(np.uint8).data, sizes, numbers, zeros, zeros, first_number)

    def __len__(self) -> int:
        return len(self.sizes)

    def split(self, count: int) -> tuple[Batch, Batch]:
        """Views of the first `count` events, and of the others."""

        def part(events: slice, data: memoryview) -> Batch:
            arrays = self.sizes[events], self.numbers[events], self.runs[events], self.lumis[events]
            return Batch(self.options, data, *arrays, self.first_entry + events.start)

        cut = int(self.sizes[:count].sum())
        return part(slice(0, count), self.data[:cut]), part(slice(count, None), self.data[cut:])
