"""A file or pipe, gzipped or not, as bytes or lines."""

from __future__ import annotations

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from levee.exceptions import InputError

_STEP_BYTES = 64 << 10
_GZIP_MAGIC = b"\x1f\x8b"
_taps: dict[str, Callable[[bytes], None]] = {}


@contextmanager
def tapped(path: str, tap: Callable[[bytes], None]) -> Iterator[None]:
    """Shows `tap` all that is read from the pipe at this path, after any unpacking, and then no bytes for its end."""
    _taps[path] = tap
    try:
        yield
    finally:
        _taps.pop(path, None)


def _through(tap: Callable[[bytes], None], chunks: Iterator[bytes]) -> Iterator[bytes]:
    for chunk in filter(None, chunks):
        tap(chunk)
        yield chunk
    tap(b"")


def _chunks(stored: io.BufferedReader) -> Iterator[bytes]:
    """The bytes of a file, unpacked if it is gzipped. Like gzip itself, it ignores what follows the last member."""
    data = stored.read(2)
    if data != _GZIP_MAGIC:
        yield data
        yield from iter(lambda: stored.read1(_STEP_BYTES), b"")
    while data.startswith(_GZIP_MAGIC):
        member = zlib.decompressobj(wbits=zlib.MAX_WBITS + 16)
        while not member.eof:
            data = data or stored.read1(_STEP_BYTES)
            chunk = member.decompress(data, _STEP_BYTES)
            if not data and not chunk:
                raise EOFError
            data = member.unused_data if member.eof else member.unconsumed_tail
            yield chunk
        data += stored.read(2)


class InputFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.offset = 0  # The next byte has this offset, after decompression.
        self.cut = False  # Whether the gzip data was found to end early.
        self._pending = bytearray()
        try:
            self._stored = Path(path).open("rb")  # noqa: SIM115
        except OSError as error:
            raise InputError(f"cannot open {path}: {error.strerror}") from None
        self._chunks = _chunks(self._stored)
        if tap := _taps.pop(path, None):
            self._chunks = _through(tap, self._chunks)

    def __enter__(self) -> InputFile:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stored.close()

    def peek(self, size: int, *, may_be_cut: bool = False) -> bytearray:
        self._fill(size, may_be_cut)
        return self._pending[:size]

    def read(self, size: int, *, may_be_cut: bool = False) -> bytearray:
        """Fewer bytes mean the end of the file. Gzip data that ends early is an error, unless `may_be_cut`."""
        self._fill(size, may_be_cut)
        data, self._pending = self._pending, self._pending[size:]
        del data[size:]
        self.offset += len(data)
        return data

    def skip(self, size: int, *, may_be_cut: bool = False) -> int:
        start = self.offset
        while self.read(min(start + size - self.offset, _STEP_BYTES), may_be_cut=may_be_cut):
            pass
        return self.offset - start

    def require_whole(self) -> None:
        if self.cut:
            raise InputError(f"cannot read {self.path}: its gzip data ends early; copy the file again")

    def lines(self, max_bytes: int, *, may_be_cut: bool = False) -> Iterator[bytes]:
        """With their ends, which may be of any system. The whole lines before a cut are given in any case."""
        rest = b""
        number = 0
        while True:
            chunk = self.read(_STEP_BYTES, may_be_cut=True)
            if not chunk and not may_be_cut:
                self.require_whole()
            lines = (rest + chunk).splitlines(keepends=True)
            # A CR may be half of a line end.
            rest = lines.pop() if chunk and not lines[-1].endswith(b"\n") else b""
            for line in lines:
                number += 1
                self._check_length(line, number, max_bytes)
                yield line
            self._check_length(rest, number + 1, max_bytes)
            if not chunk:
                return

    def text_lines(self, max_bytes: int) -> Iterator[str]:
        """Without their ends and a byte order mark."""
        for number, line in enumerate(self.lines(max_bytes), start=1):
            if 0 in line:
                raise self.error(number, "this is binary data, an archive or UTF-16 text; save it as text in UTF-8")
            yield line.decode(errors="replace").rstrip("\r\n").removeprefix("\ufeff")

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {problem}")

    def _check_length(self, line: bytes, number: int, max_bytes: int) -> None:
        if len(line) > max_bytes and len(line.rstrip(b"\r\n")) > max_bytes:
            raise self.error(number, f"the line is longer than the limit of {max_bytes} bytes")

    # Grows only as bytes arrive, so that a damaged size field allocates next to nothing.
    def _fill(self, size: int, may_be_cut: bool) -> None:
        try:
            while len(self._pending) < size and (chunk := next(self._chunks, None)) is not None:
                self._pending += chunk
        except EOFError:
            self.cut = True
        except zlib.error:
            raise InputError(f"cannot read {self.path}: its gzip data is damaged") from None
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        if len(self._pending) < size and not may_be_cut:
            self.require_whole()
