"""Names what a file is, when it was given in place of another kind."""

import re

_KNOWN = {
    b"root": "it is a ROOT file; have the experiment's software write its raw data",
    b"RAW_000": "it is an FRD file, for the pipeline ecal",
    b"\x93NUMPY": "it is a NumPy array",
    b"ARROW1": "it is an Arrow file",
    b"PAR1": "it is a Parquet file",
    b"PK\x03\x04": "it is a zip archive; unpack it first",
    b"\xfd7zXZ": "it is compressed with xz; unpack it first, or use gzip",
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd; unpack it first, or use gzip",
    b"BZh": "it is compressed with bzip2; unpack it first, or use gzip",
    b"version https://git-lfs": "it is a Git LFS pointer; run git lfs pull",
}


def other_format(start: bytes | bytearray) -> str | None:
    return next((what for magic, what in _KNOWN.items() if start.startswith(magic)), None)


def other_format_or_text(start: bytes | bytearray) -> str | None:
    return other_format(start) or ("it is text" if re.fullmatch(rb"[ -~\t\r\n]+", start) else None)
