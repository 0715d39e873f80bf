"""The choice of a run or an event, as `levee submit --run --event` makes it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


def true_ranges(mask: NDArray[np.bool_]) -> Iterator[tuple[int, int]]:
    """Yields the start and the end of each stretch of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return zip(edges[::2], edges[1::2], strict=True)


class Choice(NamedTuple):
    run: int | None = None
    event: int | None = None

    @property
    def takes_all(self) -> bool:
        return self.run is None and self.event is None

    def ranges(self, runs: NDArray[Any], events: NDArray[Any]) -> Iterator[tuple[int, int]]:
        chosen = np.ones(len(events), bool)
        if self.run is not None:
            chosen &= runs == np.uint32(self.run)
        if self.event is not None:
            chosen &= events == np.uint64(self.event)
        return true_ranges(chosen)

    def missed_text(self) -> str:
        event = "event" if self.event is None else f"event {self.event}"
        return f"there is no {event}{'' if self.run is None else f' of run {self.run}'} in the input"
