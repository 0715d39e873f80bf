"""Turns a batch into the serialised messages of its request.

Protobuf's Python library would copy the data three times, and take the numbers of a million points one by one. So the
large fields are written here, as https://protobuf.dev/programming-guides/encoding/ describes, after the small ones.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levee import _wire
from levee.events import Batch

# A chunk of this size fits the smallest limit on messages that a server can have.
_CHUNK_BYTES = 960 << 10
_LENGTH_DELIMITED = 2
_VARINT_BITS = 7
_VARINT_GOES_ON = 1 << _VARINT_BITS


def messages_of(job: _wire.ProcessRequest, conditions_hash: str, batch: Batch) -> Iterator[bytes]:
    """The head goes alone, so that the server can admit the request before its data comes."""
    head = _wire.ProcessRequest(options=batch.options, more=len(batch.data) > 0)
    head.MergeFrom(job)
    head.conditions_hash = conditions_hash
    lists: dict[str, NDArray[Any]] = {"event_sizes": batch.sizes, "events": batch.numbers}
    lists |= {name: values for name, values in (("runs", batch.runs), ("lumis", batch.lumis)) if values.any()}
    yield _with_fields(head, {name: _varints(values) for name, values in lists.items()})
    for start in range(0, len(batch.data), _CHUNK_BYTES):
        end = start + _CHUNK_BYTES
        yield _with_fields(_wire.ProcessRequest(more=end < len(batch.data)), {"data": batch.data[start:end]})


def _with_fields(message: _wire.ProcessRequest, fields: dict[str, bytes | memoryview]) -> bytes:
    parts: list[bytes | memoryview] = [message.SerializeToString()]
    for name, contents in fields.items():
        tag = message.DESCRIPTOR.fields_by_name[name].number << 3 | _LENGTH_DELIMITED
        parts += [_varint(tag), _varint(len(contents)), contents]
    return b"".join(parts)


def _varint(value: int) -> bytes:
    return (
        bytes([value])
        if value < _VARINT_GOES_ON
        else bytes([value & 0xFF | _VARINT_GOES_ON]) + _varint(value >> _VARINT_BITS)
    )


def _varints(values: NDArray[Any]) -> bytes:
    """Each takes as many bytes as the largest, which the encoding allows."""
    width = len(_varint(int(values.max(initial=0))))
    encoded = np.empty((len(values), width), np.uint8)
    for place in range(width):
        encoded[:, place] = values >> values.dtype.type(_VARINT_BITS * place)
    encoded[:, :-1] |= _VARINT_GOES_ON
    return encoded.tobytes()
