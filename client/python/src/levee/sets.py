"""Loads sets of conditions onto servers, as `levee conditions load` does."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import grpc

from levee import _wire
from levee.conditions import INTERVALS_FILE, paths_of_set
from levee.exceptions import CallError, InputError, malformed
from levee.servers import Server

_OVERHEAD_BYTES = 64 << 10  # This leaves room for the names of a plain set's files.
_MAX_PART_BYTES = 8 << 20


@dataclass(frozen=True)
class ConditionsSet:
    """A set of conditions that a server has.

    Attributes:
        name: Jobs ask for the set by this name.
        hash: This is the SHA-256 of its contents, which results carry as `conditions_hash`.
        files: These are the files that hold for all time, and the records that have intervals.
        notices: These say what the set lacks, and which of its files no pipeline reads.
        intervals: This is the number of rows in its `intervals.csv`.
    """

    name: str
    hash: str
    files: tuple[str, ...]
    notices: tuple[str, ...]
    intervals: int


def set_of(info: _wire.ConditionsInfo) -> ConditionsSet:
    return ConditionsSet(info.name, info.hash, tuple(info.files), tuple(info.notices), info.intervals)


def load_onto(server: Server, name: str, directory: Path, force: bool, timeout: float) -> ConditionsSet:
    """A small plain set goes in one message. Of any other, the server is sent only the files that it lacks."""

    def offer(request: _wire.LoadConditionsRequest) -> _wire.LoadConditionsResponse:
        return _wire.LoadConditionsResponse.FromString(server.ask("LoadConditions", request, timeout))

    description = _wire.DescribeResponse.FromString(server.ask("Describe", _wire.DescribeRequest(), timeout))
    limits = description.limits
    try:
        paths = paths_of_set(directory, description)
        size = sum((directory / path).stat().st_size for path in paths) + _OVERHEAD_BYTES
        if INTERVALS_FILE not in paths and (size <= limits.max_message_bytes or not limits.max_conditions_file_bytes):
            files = {path: (directory / path).read_bytes() for path in paths}
            return set_of(offer(_wire.LoadConditionsRequest(name=name, force=force, files=files)).set)
        if not limits.max_conditions_file_bytes:
            raise CallError("this server is too old to take a set with intervals", grpc.StatusCode.FAILED_PRECONDITION)
        hashes = {path: hashlib.sha256((directory / path).read_bytes()).hexdigest() for path in paths}
        request = _wire.LoadConditionsRequest(name=name, force=force, file_hashes=hashes)
        answer = offer(request)
        if not answer.missing:
            return set_of(answer.set)
        for path in answer.missing:
            if path not in hashes:
                raise malformed("it asks for a file that the set does not have")
            for part in _parts_of(directory / path, hashes[path], min(limits.max_message_bytes // 2, _MAX_PART_BYTES)):
                offer(_wire.LoadConditionsRequest(parts=[part]))
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    answer = offer(request)
    if answer.missing:
        problem = f"the server lacks the contents of {answer.missing[0]}; load the set again"
        raise CallError(problem, grpc.StatusCode.FAILED_PRECONDITION)
    return set_of(answer.set)


def _parts_of(path: Path, digest: str, step: int) -> Iterator[_wire.ConditionsFilePart]:
    data = path.read_bytes()
    for offset in range(0, max(len(data), 1), step):
        yield _wire.ConditionsFilePart(hash=digest, size=len(data), offset=offset, data=data[offset : offset + step])
