"""Cuts raw TPC data into pages, as the pipeline does."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from levee.readers.input_file import InputFile

STREAMS = 720
MAX_ORBITS = 256
ORBIT_MODULUS = 2**32
_PAGE_BYTES = 8192
_HEADER_BYTES = 64
_CHUNK_BYTES = 1 << 20
# FEE id, offset to the next page, memory size, link id, packet counter, orbit, trigger type, page counter and
# detector field.
_HEADER = struct.Struct("<2xH4xHHBB6xI8xIH10xI")
_HEADER_START = re.compile(b"[\x06\x07]\x40")
_FRAME_MARK = 1 << 11
_DATA_TAGS = (15, 21, 22)
_ZERO_SUPPRESSED = 2
_MONITORS = (3, 4)


class Page(NamedTuple):
    data: bytes
    file: int
    padding: int = 0  # A file's last page needs so many more bytes if another follows it.
    stream: int | None = None  # A monitor's page has none, nor has one whose header is damaged.
    orbit: int = 0
    counter: int = 0
    packet_counter: int = 0
    marked: bool = False


def read(file: InputFile, file_number: int) -> Iterator[Page]:
    raw = b""
    ended = False
    while not ended:
        chunk = file.read(_CHUNK_BYTES, may_be_cut=True)
        ended = len(chunk) < _CHUNK_BYTES
        raw += chunk
        # Where a page ends is certain once the next one's header can have been read.
        certain = len(raw) if ended else len(raw) - _PAGE_BYTES - _HEADER_BYTES
        at = 0
        while at < certain:
            stride = _next_page(raw, at) - at
            yield _page_of(raw[at : at + stride], stride, file_number)
            at += stride
        raw = raw[at:]


def _page_of(data: bytes, stride: int, file: int) -> Page:
    if len(data) < _HEADER_BYTES or not _HEADER_START.match(data):
        return Page(data, file)
    fee, _, size, link, packet_counter, orbit, trigger_type, counter, field = _HEADER.unpack_from(data)
    padding = stride - len(data) if len(data) >= size else 0  # Padding must not make a page that is cut look whole.
    stream, tag = divmod(fee, 64)
    has_digits = field == _ZERO_SUPPRESSED and (tag in _DATA_TAGS or (link != tag and size != _HEADER_BYTES))
    if not has_digits or stream >= STREAMS:
        return Page(data, file, padding)
    return Page(data, file, padding, stream, orbit, counter, packet_counter, bool(trigger_type & _FRAME_MARK))


def _is_size(size: int) -> bool:
    return _HEADER_BYTES <= size <= _PAGE_BYTES


def _next_page(raw: bytes, at: int) -> int:
    if at + _HEADER_BYTES > len(raw):
        return len(raw)
    if not _HEADER_START.match(raw, at):
        return _seek_page(raw, at + 1, (at // _PAGE_BYTES + 1) * _PAGE_BYTES)
    _, offset, size, *_ = _HEADER.unpack_from(raw, at)
    impossible = offset != 0 and (not _is_size(offset) or (_is_size(size) and offset < size))
    target: int = at + (_PAGE_BYTES if offset == 0 or impossible else offset)
    if not impossible and (target == len(raw) or _HEADER_START.match(raw, target)):
        return target
    return _seek_page(raw, at + _HEADER_BYTES, target)


def _seek_page(raw: bytes, first: int, end: int) -> int:
    """After damage, the next page is found by its looks."""
    for start in _HEADER_START.finditer(raw, first, min(end + 1, len(raw) - _HEADER_BYTES + 2)):
        fee, _, size, *_, field = _HEADER.unpack_from(raw, start.start())
        if _is_size(size) and ((fee // 64 < STREAMS and fee % 64 in _DATA_TAGS) or field in _MONITORS):
            return start.start()
    return end
