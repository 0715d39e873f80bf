"""CMS's FRD files: an optional file header, then events."""

import struct
from collections.abc import Iterator

import google_crc32c

from levee.events import Bytes, Event
from levee.exceptions import InputError
from levee.readers.input_file import InputFile
from levee.readers.other_format import other_format_or_text
from levee.readers.reading import FileFault, Reading

_MAX_EVENT_BYTES = 64 << 20
_PLAUSIBLE_VERSIONS = range(1, 32)
_TCDS_FED = 1024  # Its fragment holds the 64-bit number by which CMS knows the event.
_TCDS_NUMBER_OFFSET = 96
_KEPT_FEDS = {*range(601, 655), _TCDS_FED}
_EVENT_HEADER = struct.Struct("<HHIIIII")  # Version, flags, run, lumi, event, bytes of the payload, its CRC32C.
# Each version of the header gives the number of events and of bytes.
_FILE_HEADERS = {b"0001": struct.Struct("<10xH4xQ"), b"0002": struct.Struct("<12xI8xQ")}
_WORD = struct.Struct("<Q")


class _LostError(Exception):
    """Carries a fault beyond which nothing can be located."""


def read(file: InputFile, reading: Reading) -> Iterator[Event]:
    try:
        announced = _read_file_header(file)
        events = 0
        while file.peek(1, may_be_cut=True) or file.cut:
            if event := _read_event(file, reading):
                yield event
            events += 1
    except _LostError as lost:
        reading.faults += lost.args
        return
    if announced and events != announced[0]:
        reading.faults.append(FileFault("file_event_count", -1, events, announced[0], is_surplus=events > announced[0]))
    if announced and file.offset != announced[1]:
        reading.faults.append(
            FileFault("file_size", -1, file.offset, announced[1], is_surplus=file.offset > announced[1] >= 0)
        )


def named(data: Bytes) -> Event:
    """With the numbers of its header and of its TCDS fragment, if it has them."""
    if memoryview(data).nbytes < _EVENT_HEADER.size:
        return Event(data)
    _, _, run, lumi, event, _, _ = _EVENT_HEADER.unpack_from(data)
    number = number_in(memoryview(data).cast("B")[_EVENT_HEADER.size :])
    return Event(data, event if number is None else number, run, lumi)


def number_in(payload: Bytes) -> int | None:
    """CMS's number for the event. None without a TCDS fragment, or if the framing is broken."""
    view = memoryview(payload)
    fragments = _fragments(view.cast("B")) if view.c_contiguous and view.nbytes and view.nbytes % 8 == 0 else None
    tcds = (fragments or {}).get(_TCDS_FED)
    if tcds is None or len(tcds) <= _TCDS_NUMBER_OFFSET + _WORD.size:
        return None
    return int(_WORD.unpack_from(tcds, _TCDS_NUMBER_OFFSET)[0])


def _require(file: InputFile, size: int) -> bytes:
    data = file.peek(size, may_be_cut=True)
    if len(data) < size:
        raise _LostError(FileFault("file_truncated", file.offset, size, len(data)))
    return bytes(data)


def _read_file_header(file: InputFile) -> tuple[int, ...] | None:
    start = bytes(file.peek(_EVENT_HEADER.size, may_be_cut=True))
    if not start.startswith(b"RAW_"):
        if int.from_bytes(start[:2], "little") in _PLAUSIBLE_VERSIONS or (file.cut and not start):
            return None
        what = other_format_or_text(start) or "it starts with neither RAW_ nor an event header of version 5 or 6"
        raise InputError(f"{file.path} is not an FRD file: {what if start else 'it is empty'}")
    digits = _require(file, _EVENT_HEADER.size)[4:8]
    version = int(digits) if digits.isdigit() else int.from_bytes(digits, "little")
    if digits not in _FILE_HEADERS:
        raise _LostError(FileFault("file_version", 0, version))
    size = int.from_bytes(start[8:10], "little")
    if size < _FILE_HEADERS[digits].size:
        raise _LostError(FileFault("file_version", 8, version))
    announced = _FILE_HEADERS[digits].unpack_from(_require(file, size))
    file.skip(size)
    return announced[0], (announced[1] + 2**63) % 2**64 - 2**63  # An error record holds signed numbers.


def _read_event(file: InputFile, reading: Reading) -> Event | None:
    offset = file.offset
    version, flags, run, lumi, event, payload_bytes, _ = _EVENT_HEADER.unpack(_require(file, _EVENT_HEADER.size))
    if version != 6 and (version, flags) != (5, 0):
        # In version 5, the flags are the upper half of the version.
        raise _LostError(FileFault("file_version", offset, version | flags << 16 if version == 5 else version))
    size = _EVENT_HEADER.size + payload_bytes
    data = None if size > _MAX_EVENT_BYTES else file.read(size, may_be_cut=True)
    found = file.skip(size, may_be_cut=True) if data is None else len(data)
    if found < size:
        raise _LostError(FileFault("file_truncated", offset, size, found, event, run, lumi))
    if data is None:
        reading.faults.append(FileFault("event_too_large", offset, size, _MAX_EVENT_BYTES, event, run, lumi))
        return None
    return named(_only_ecal(data))


def _fragments(payload: memoryview) -> dict[int, memoryview] | None:
    """By FED, from the last to the first, since only its last word holds a fragment's length. None if broken."""
    fragments: dict[int, memoryview] = {}
    end = len(payload)
    while end > 0:
        (trailer,) = _WORD.unpack_from(payload, end - 8)
        size = 8 * (trailer >> 32 & 0xFFFFFF)
        if trailer >> 60 != 0xA or not 16 <= size <= end:
            return None
        (header,) = _WORD.unpack_from(payload, end - size)
        fed = header >> 8 & 0xFFF
        if header >> 60 != 0x5 or fed in fragments:
            return None
        fragments[fed] = payload[end - size : end]
        end -= size
    return fragments


def _only_ecal(event: bytearray) -> Bytes:
    """An event whose CRC32C or framing is broken stays whole, so that the pipeline can say what is wrong with it."""
    payload = memoryview(event)[_EVENT_HEADER.size :]
    fragments = None if len(payload) % 8 else _fragments(payload)
    if not fragments or all(fed in _KEPT_FEDS for fed in fragments):
        return event
    *start, _, stored_crc = _EVENT_HEADER.unpack_from(event)
    if google_crc32c.value(bytes(payload)) != stored_crc:
        return event
    kept = b"".join(fragment for fed, fragment in reversed(fragments.items()) if fed in _KEPT_FEDS)
    return _EVENT_HEADER.pack(*start, len(kept), google_crc32c.value(kept)) + kept
