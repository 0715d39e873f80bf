"""Cuts compressed.bin into the streams of its frames, and leaves every other fault to the pipeline."""

import struct
from collections.abc import Iterator

from levee.events import Event
from levee.exceptions import InputError
from levee.readers.input_file import InputFile
from levee.readers.other_format import other_format_or_text
from levee.readers.reading import Reading

_HEADER = struct.Struct("<4s8xIQ8x")  # The fields are the magic bytes, the size and the event's number.


def read(file: InputFile, reading: Reading) -> Iterator[Event]:
    start = file.peek(_HEADER.size)
    if not start:
        raise InputError(f"{file.path} is empty: it was cut, or none of its frames had products")
    if other := other_format_or_text(start):
        raise InputError(f"{file.path} does not hold compressed TPC clusters: {other}")
    offset = 0
    while len(start := file.peek(_HEADER.size, may_be_cut=True)) == _HEADER.size:
        magic, size, event = _HEADER.unpack(start)
        if magic != b"LVTC" or size < _HEADER.size:
            raise InputError(f"{file.path}, at byte {offset}: this is not a stream of compressed TPC clusters")
        if size > reading.max_event_bytes:
            raise InputError(
                f"{file.path}, at byte {offset}: the stream has {size} bytes, and the server takes "
                f"{reading.max_event_bytes}; open it with levee decompress"
            )
        yield Event(file.read(size, may_be_cut=True), event)
        offset += size
    file.require_whole()
    if start:
        raise InputError(f"{file.path}, at byte {offset}: the file ends inside the header of a stream")
