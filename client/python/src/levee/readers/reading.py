"""What a reader is told, and what it has to tell besides its events."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Rows(NamedTuple):
    """A 2-D array with an event in each row."""

    values: NDArray[Any]
    sent_as: np.dtype[Any]


class FileFault(NamedTuple):
    """The fields of an ErrorRecord that no server will see."""

    kind: str
    offset: int
    value: int
    limit: int = 0
    event: int | None = None
    run: int = 0
    lumi: int = 0
    is_surplus: bool = False  # The file has more events than it announces, so none is missing.


@dataclass
class Reading:
    options: dict[str, str]  # A reader replaces them, and never changes them in place.
    max_event_bytes: int
    first_event: int  # The number that the first event gets, if the file has none for it.
    names_conditions: bool = False  # The flag is set if the caller chose a set of conditions.
    input: int = 0  # The file has this index among the job's inputs.
    input_of_event: int | None = None  # A reader that joins files says in which input its last event starts.
    notices: list[str] = field(default_factory=list)
    faults: list[FileFault] = field(default_factory=list)
