"""What was wrong with an event. docs/reference/errors.md explains every kind and field."""

import enum
from dataclasses import dataclass, field

from levee import _wire

NO_EVENT = 2**64 - 1  # A row that belongs to no event has this in a column of numbers.
SEVERITIES = {1: "warning", 2: "error", 3: "fatal"}


class Status(enum.IntEnum):
    """These are the values of the column `status` in the table `events`.

    Attributes:
        OK: The event is complete.
        RECOVERED: The event overflowed a buffer, ran again, and is complete.
        DEGRADED: A part of the event was dropped, and the rest is valid.
        FAILED: The event has no products.
    """

    OK = 0
    RECOVERED = 1
    DEGRADED = 2
    FAILED = 3


@dataclass(frozen=True, slots=True)
class ErrorRecord:
    """An error record says what was wrong with an event or a file, and where.

    Its fields are the columns of the table `errors`, which the manual's list of errors explains for each kind. A field
    that does not apply has its default.

    Attributes:
        event: This is the event's number, or None for a fault of a file that names no event.
        kind: This is the name of the kind of error, such as `tower_sync`.
        severity: This is `warning`, `error` or `fatal`.
        stage: This names the step that found the error. It is `file` for the faults that this client found in a file.
        entry: This is the event's place in the job's input. A fault of a file has none.
        file: This is the path of the file, for the faults that this client found in one.
        meaning: This sentence says what was wrong.
        loss: This says what the error cost.
        advice: This says what to do about it.
    """

    event: int | None
    run: int
    lumi: int
    kind: str
    severity: str
    stage: str
    fed: int = 0
    tower: int = 0
    strip: int = 0
    crystal: int = 0
    detid: int = 0
    sector: int = -1
    row: int = -1
    vertex: int = -1
    parameter: int = -1
    offset: int = -1
    value: int = 0
    limit: int = 0
    recovered: bool = False
    known: bool = False
    entry: int | None = None
    file: str = ""
    meaning: str = field(default="", repr=False)
    loss: str = field(default="", repr=False)
    advice: str = field(default="", repr=False)

    def __str__(self) -> str:
        place = [self.file] if self.file else []
        place += [f"run {self.run}"] if self.run else []
        place += [] if self.event is None else [f"event {self.event}"]
        place += [f"{name} {value}" for name, absent in _PLACES.items() if (value := getattr(self, name)) != absent]
        numbers = f"{self.kind}, value {self.value}, limit {self.limit}"
        if not self.meaning:  # Stored results do not have the explanations.
            return f"{', '.join(place)}: {numbers}"
        return f"{', '.join(place)}: {self.meaning} ({numbers}). Lost: {self.loss}. {self.advice}"


_PLACES = dict.fromkeys(("fed", "tower", "strip", "crystal", "detid"), 0)
_PLACES |= dict.fromkeys(("sector", "row", "vertex", "parameter", "offset"), -1)
NUMBERS = (*_PLACES, "value", "limit")


def texts_of(kind: _wire.ErrorInfo) -> dict[str, str]:
    """The fields that all records of a kind share."""
    return {"kind": kind.name, "meaning": kind.meaning, "loss": kind.loss, "advice": kind.advice}
