"""What stops a job. Damaged events do not: they are answered, with error records."""

from __future__ import annotations

from typing import TYPE_CHECKING

import grpc

if TYPE_CHECKING:
    from levee.result import Result


class LeveeError(Exception):
    """If it comes from `Client.submit`, `result` has the events that were answered before, if any."""

    result: Result | None = None


class InputError(LeveeError):
    """A file cannot be read, or not to its end."""


class CallError(LeveeError):
    """A request was refused or had no answer. `retry_after` is the hint of a busy server, in seconds."""

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.UNKNOWN, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after


def malformed(what: str) -> CallError:
    return CallError(f"the server's answer is malformed: {what}", grpc.StatusCode.DATA_LOSS)
