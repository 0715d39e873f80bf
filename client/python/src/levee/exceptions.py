"""What stops a job. Damaged events do not: they are answered, with error records."""

from __future__ import annotations

from typing import TYPE_CHECKING

import grpc

if TYPE_CHECKING:
    from levee.result import Result


class LeveeError(Exception):
    """Something has stopped a job. This is the base of the package's exceptions, and damaged events never raise it.

    Attributes:
        result: If the error comes from `Client.submit`, this has the events that were answered before it, if any.
    """

    result: Result | None = None


class InputError(LeveeError):
    """A file cannot be read, or not to its end."""


class CallError(LeveeError):
    """A request was refused, or had no answer in time.

    Attributes:
        code: This is gRPC's status code.
        retry_after: A busy server asks its caller to wait for so many seconds. It is 0 for any other cause.
    """

    def __init__(self, message: str, code: grpc.StatusCode = grpc.StatusCode.UNKNOWN, retry_after: float = 0) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = retry_after


def malformed(what: str) -> CallError:
    return CallError(f"the server's answer is malformed: {what}", grpc.StatusCode.DATA_LOSS)
