"""The readers of a job's input files, each with what must hold for any bytes, and with inputs to start from."""

import gzip
import io
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from levee.conditions import _read_intervals
from levee.readers import JobReader, arrays, frd, hit_table, lhe, number_list, point_table, tpc_streams
from levee.readers.input_file import InputFile
from levee.readers.reading import Reading

MAX_EVENT_BYTES = 64 << 10
NEXT_FILE = b"NEXT"


def _stored(data: bytes, directory: Path) -> Path:
    (directory / "input").write_bytes(data)
    return directory / "input"


def _read(
    reader: Callable[[InputFile, Reading], Iterator[Any]], data: bytes, directory: Path, **options: str
) -> Iterator[Any]:
    reading = Reading(options, MAX_EVENT_BYTES, first_event=0)
    with InputFile(str(_stored(data, directory))) as file:
        yield from reader(file, reading)
    for value in reading.options.values():
        value.encode()  # A request takes only valid text.
    for fault in reading.faults:
        assert all(-(2**63) <= number < 2**63 for number in (fault.offset, fault.value, fault.limit))


def read_frd(data: bytes, directory: Path) -> None:
    for event in _read(frd.read, data, directory):
        assert len(event.data) == 24 + struct.unpack_from("<16xI", event.data)[0]


def frd_seeds(directory: Path) -> list[bytes]:
    def fragment(fed: int, words: int) -> bytes:
        return struct.pack(f"<Q{8 * (words - 2)}xQ", 5 << 60 | fed << 8, 10 << 60 | words << 32)

    payload = fragment(610, 3) + fragment(700, 2) + fragment(1024, 16)
    event = struct.pack("<HHIIIII", 6, 0, 1, 2, 3, len(payload), google_crc32c.value(payload)) + payload
    first = struct.pack("<8sHHIQ", b"RAW_0001", 24, 1, 2, 24 + len(event)) + event
    second = struct.pack("<8sHHIIIQ", b"RAW_0002", 32, 20, 2, 1, 2, 32 + 2 * len(event)) + 2 * event
    return [event, first, second, gzip.compress(second)]


def read_npy(data: bytes, directory: Path) -> None:
    for rows in _read(arrays.read, data, directory):
        assert rows.values.shape[1] * rows.sent_as.itemsize <= MAX_EVENT_BYTES
        assert np.can_cast(rows.values.dtype, rows.sent_as)


def npy_seeds(directory: Path) -> list[bytes]:
    def saved(array: Any, version: int) -> bytes:
        file = io.BytesIO()
        np.lib.format.write_array(file, array, (version, 0))
        return file.getvalue()

    table = np.arange(12).reshape(3, 4)
    return [saved(np.ones(3), 1), saved(table.astype(">i2"), 2), saved(np.asfortranarray(table > 5), 3)]


def read_numbers(data: bytes, directory: Path) -> None:
    types = ("", "int32", "int64", "uint32", "uint64", "float32", "float64")
    dtype = types[len(data) % len(types)]
    (event,) = _read(number_list.read, data, directory, **({"dtype": dtype} if dtype else {}))
    assert 0 < len(event.data) <= MAX_EVENT_BYTES
    assert len(event.data) % np.dtype(dtype or "int64").itemsize == 0


def number_seeds(directory: Path) -> list[bytes]:
    texts = ["Title\r\n1\r\n18446744073709551615\r\n-2.5e3\r\n", '# a\n"7";;\n\u22122147483648\n', 'nan\n"1,5"\n1e-46']
    return [text.encode() + b"\n" * padding for text in texts for padding in range(7)]


def read_hits(data: bytes, directory: Path) -> None:
    events = list(_read(hit_table.read, data, directory))
    assert all(len(event.data) % 16 == 0 for event in events)
    assert len({(event.run, event.event) for event in events}) == len(events)


def hit_seeds(directory: Path) -> list[bytes]:
    return [
        b"event,run,lumi,detid,energy,time,flags\n1,1,1,838861313,2.5,0,1\n1,1,1,0,,,\n2,1,1,0,1e39,nan,1\n",
        b'sep=;\r\nTitle\r\nEvent;DetId;Energy;Time;Flags;\r\n# a\r\n"7" ;838861313;2,5;-0,1;4294967295\r\n',
    ]


def read_points(data: bytes, directory: Path) -> None:
    is_named = len(data) % 2 == 0
    for event in _read(point_table.read, data, directory, **({"process": "u d~ > w+"} if is_named else {})):
        numbers = len(event.data) // 8
        assert numbers == 13 if is_named else numbers % 5 == 1


def point_seeds(directory: Path) -> list[bytes]:
    table = (
        b"event,alpha_s,E1,px1,py1,pz1,E2,px2,py2,pz2,E3,px3,py3,pz3,pdg1,pdg2,pdg3\n"
        b"7,0.1,40.12345,0,0,40,40,0,0,-40,80,0,0,0,2,-1,24\n"
    )
    return [table, table + b"\n", table.replace(b",", b";").replace(b".", b",")]


def read_lhe(data: bytes, directory: Path) -> None:
    for event in _read(lhe.read, data, directory):
        assert len(event.data) // 8 == 2 or len(event.data) // 8 % 5 in (1, 3)


def lhe_seeds(directory: Path) -> list[bytes]:
    event = (
        "<event n='1'>\n4 1 1.0 91 0.007 0.118\n2 -1 0 0 501 0 0 0 4D1 40 0 0 9\n-1 -1 0 0 0 501 0 0 -40 40 0 0 9\n"
        "24 2 1 2 0 0 +0 -0.0 0 80 80 0 9\n-11 1 3 3 0 0 0 0 0 80.00001 0 0 9\n# b\n<rwgt>\n</rwgt>\n</event>\n"
    )
    headers = [
        "<slha>\nBLOCK MASS\n6 173\nDECAY 6 1.5\n</slha>",
        "<MG5ProcCard><![CDATA[\nimport model sm\ngenerate p p > w\\\n+\n]]></MG5ProcCard>\n<madspin></madspin>",
        "<MGProcCard>\npp>(W+>e+ve) @1\nQED=2\nend_coup\nsm\nP uu~d\n</MGProcCard><MGRunCard>0 = polbeam1</MGRunCard>",
    ]
    start, end = "<LesHouchesEvents version='3.0'>\n<!-- a -->\n<header>\n", "</LesHouchesEvents>\n"
    return [f"{start}{header}\n</header>\n<init>\n1 2\n</init>\n{event}{end}".encode() for header in headers]


def read_tpc_files(data: bytes, directory: Path) -> None:
    options = [{}, {"sectors": "any"}, {"first_orbit": "1", "orbits": "2"}][len(data) % 3]
    files = data.split(NEXT_FILE)
    if any(contents.startswith(b"\x1f\x8b") for contents in files):
        return  # A gzipped file has another length than its pages.
    reader = JobReader("tpc", Reading(options, MAX_EVENT_BYTES, 0))
    frames: list[Any] = []
    for index, contents in enumerate(files):
        frames += reader.read(str(_stored(contents, directory)), Reading(options, MAX_EVENT_BYTES, 0, input=index))
    frames += reader.read_rest(Reading(options, MAX_EVENT_BYTES, 0))
    assert all(0 < len(frame.data) <= MAX_EVENT_BYTES for frame in frames)
    padding = sum(len(frame.data) for frame in frames) - sum(map(len, files))
    assert 0 <= padding <= 8192 * len(files)


def tpc_seeds(directory: Path) -> list[bytes]:
    def pages(streams: range, orbits: range) -> bytes:
        """The pages are empty, and those of the first orbit have the mark of a frame's start."""
        header = struct.Struct("<BBH4xHHBB6xI8xIH10xI12x")
        return b"".join(
            header.pack(7, 64, 64 * stream + 21, 64, 64, 21, packet, orbit % 2**32, (packet == 0) << 11, 0, 2)
            for packet, orbit in enumerate(orbits)
            for stream in streams
        )

    return [
        pages(range(3), range(2)) + pages(range(3), range(2, 4)) + pages(range(3), range(4, 5)),
        pages(range(2), range(-1, 2)) + NEXT_FILE + pages(range(20, 22), range(-1, 2)),
        pages(range(2), range(7, 8)) + NEXT_FILE + pages(range(2), range(8, 12)),
    ]


def read_streams(data: bytes, directory: Path) -> None:
    for event in _read(tpc_streams.read, data, directory):
        assert event.data.startswith(b"LVTC")
        assert len(event.data) <= MAX_EVENT_BYTES


def stream_seeds(directory: Path) -> list[bytes]:
    stream = struct.pack("<4s8xIQ16x", b"LVTC", 40, 7)
    return [2 * stream, gzip.compress(stream)]


def read_intervals(data: bytes, directory: Path) -> None:
    for *_, path in _read_intervals(_stored(data, directory)):
        assert (directory / path).resolve().is_relative_to(directory.resolve())


def interval_seeds(directory: Path) -> list[bytes]:
    return [b"record,first_run,first_lumi,path\na.csv,7,1,x/../y.csv\na.csv,7,3,\nb.csv,1,0,.\\z\n"]
