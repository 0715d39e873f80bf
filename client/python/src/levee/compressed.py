"""The header of a stream of compressed TPC clusters. docs/pipelines/tpc-compression.md has its layout."""

import struct

import numpy as np
from numpy.typing import NDArray

from levee.result import Table

_EVENT_OFFSET = 16
_EVENT_AND_CHECKSUM = struct.Struct("<QQ")
_MODULUS = 2**64


def number_streams(table: Table, events: NDArray[np.uint64]) -> None:
    """Puts each frame's number into its stream, so that frames stay apart once their bytes are stored."""
    data = table["bytes"].data
    for start, size, event in zip(table.offsets[:-1].tolist(), table.counts.tolist(), events.tolist(), strict=True):
        if size >= _EVENT_OFFSET + _EVENT_AND_CHECKSUM.size:
            earlier, checksum = _EVENT_AND_CHECKSUM.unpack_from(data, start + _EVENT_OFFSET)
            checksum += _checksum_of(event) - _checksum_of(earlier)
            _EVENT_AND_CHECKSUM.pack_into(data, start + _EVENT_OFFSET, event, checksum % _MODULUS)


def _checksum_of(event: int) -> int:
    """What the four 16-bit words of an event number add to the stream's checksum."""
    total = 0
    for word in range(4):
        mixed = ((_EVENT_OFFSET // 2 + word) << 16 | event >> 16 * word & 0xFFFF) * 0x9E3779B97F4A7C15 % _MODULUS
        total += (mixed ^ mixed >> 32) * 0xD6E8FEB86659FD93
    return total
