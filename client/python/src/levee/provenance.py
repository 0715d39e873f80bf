"""What a job was given: its inputs with their hashes, and its options."""

from __future__ import annotations

import hashlib
import io
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levee.choice import Choice
from levee.events import Event
from levee.origins import Origins, Stretch
from levee.readers.input_file import tapped

_CHUNK_BYTES = 1 << 20
_MAX_OPTIONS_OF_FILES = 1000


class _Digest:
    """The size and SHA-256 of one input. Inputs from memory that follow each other share one, without a path."""

    def __init__(self, path: str | None) -> None:
        self.path = path
        self._hash = hashlib.sha256()
        self._bytes = 0
        self._is_whole = path is None
        self._reader: threading.Thread | None = None

    def add(self, data: bytes | memoryview) -> None:
        """No data means the end of a file."""
        self._hash.update(data)
        self._bytes += len(data)
        self._is_whole |= not data

    def read_aside(self, file: io.BufferedReader) -> None:
        self._reader = threading.Thread(target=self._read, args=(file,), name="levee-hash", daemon=True)
        self._reader.start()

    def wait(self) -> None:
        if self._reader:
            self._reader.join()
            self._reader = None

    def entry(self) -> dict[str, Any]:
        self.wait()
        size, digest = (self._bytes, self._hash.hexdigest()) if self._is_whole else (None, None)
        return {"path": self.path, "bytes": size, "sha256": digest}

    def _read(self, file: io.BufferedReader) -> None:
        with file, suppress(OSError):  # The job's own reader reports that.
            while not self._is_whole:
                self.add(file.read(_CHUNK_BYTES))


@dataclass(eq=False)
class Provenance:
    """All results of a job share one, which grows while the job runs."""

    release: str
    pipeline: str
    options: dict[str, str]  # The defaults are filled in.
    units: dict[str, dict[str, str]]  # The keys are tables and columns.
    choice: Choice = field(default_factory=Choice)
    origins: Origins = field(default_factory=Origins)
    options_of_files: list[dict[str, str]] = field(default_factory=list)
    events: int = 0
    is_whole: bool = False  # The flag is set when the job has ended without a problem.
    _digests: list[_Digest] = field(default_factory=list)
    _inputs: list[dict[str, Any]] = field(default_factory=list)
    stored: dict[str, Any] | None = None  # Results that were read from files have their manifest here.

    @classmethod
    def of_manifest(cls, manifest: dict[str, Any], events: int) -> Provenance:
        """The manifest is empty for the results of release 0.1, which wrote none."""
        units = {name: table["units"] for name, table in manifest.get("tables", {}).items()}
        job = cls(manifest.get("release", ""), manifest.get("pipeline", ""), manifest.get("options", {}), units)
        job.choice, job.options_of_files = Choice(**manifest.get("only", {})), manifest.get("options_of_files", [])
        job.events, job.is_whole, job.stored = events, manifest.get("complete", False), manifest
        inputs = manifest.get("inputs", [])
        job._inputs = [{key: value for key, value in entry.items() if key != "entries"} for entry in inputs]
        job.origins.paths = [entry["path"] or "" for entry in inputs]
        ranges = job._stored_ranges()
        job.origins.stretches = [Stretch(start, source, False) for start, _, source in ranges]
        job.origins.events_read = ranges[-1][1] if ranges else events
        return job

    def _stored_ranges(self) -> list[tuple[int, int, int]]:
        """Gives the start, the end and the input of each range of entries, if they cover all events."""
        inputs = enumerate((self.stored or {}).get("inputs", []))
        ranges = sorted((start, end, source) for source, entry in inputs for start, end in entry.get("entries", []))
        return ranges if sum(end - start for start, end, _ in ranges) == self.events else []

    def stored_entries(self) -> NDArray[np.uint64]:
        ranges = self._stored_ranges() or [(0, self.events, 0)]
        return np.concatenate([np.arange(start, end, dtype=np.uint64) for start, end, _ in ranges])

    def extend(self, later: Provenance) -> None:
        """Adds the inputs of a job that follows this one."""
        self._inputs += later.inputs()
        self.origins.extend(later.origins)
        self.events += later.events
        for options in later.options_of_files:
            self.note_options(options)

    def inputs(self) -> list[dict[str, Any]]:
        return self._inputs + [digest.entry() for digest in self._digests]

    def __getstate__(self) -> dict[str, Any]:
        """A hash that is under way cannot be pickled."""
        return self.__dict__ | {"_digests": [], "_inputs": self.inputs()}

    def note_options(self, options: dict[str, str]) -> None:
        implied = {name: value for name, value in options.items() if self.options.get(name) != value}
        if implied and implied not in self.options_of_files and len(self.options_of_files) < _MAX_OPTIONS_OF_FILES:
            self.options_of_files.append(implied)

    def watch(self, inputs: Any) -> Iterator[Any]:
        """Passes the inputs on one by one, and hashes them."""
        single = isinstance(inputs, (str, os.PathLike, np.ndarray, bytes, bytearray, memoryview, Event, io.IOBase))
        items: Iterable[Any] = [inputs] if single else inputs
        for item in items:
            if isinstance(item, (str, os.PathLike)):
                yield from self._watch_file(os.fspath(item))
                continue
            yield item  # The batcher refuses what is no input.
            if not self._digests or self._digests[-1].path is not None:
                self._digests.append(_Digest(None))
            for chunk in _chunks_of(item.data if isinstance(item, Event) else item):
                self._digests[-1].add(chunk)
        self._inputs, self._digests = self.inputs(), []

    def _watch_file(self, path: str) -> Iterator[str]:
        """A thread hashes a regular file while the job reads it. A pipe is hashed as it is read, unpacked."""
        digest = _Digest(path)
        self._digests.append(digest)
        if not Path(path).is_file():
            with tapped(path, digest.add):
                yield path
            return
        with suppress(OSError):
            digest.read_aside(Path(path).open("rb"))  # noqa: SIM115
        yield path
        digest.wait()


def _chunks_of(data: Any) -> Iterator[bytes | memoryview]:
    """The bytes of an array in C order. One that is not contiguous is copied a few rows at a time."""
    if isinstance(data, bytes):
        yield data
        return
    rows = np.atleast_2d(data if isinstance(data, np.ndarray) else np.asarray(memoryview(data)))
    step = max(_CHUNK_BYTES * len(rows) // max(rows.nbytes, 1), 1)
    for start in range(0, len(rows), step):
        yield np.ascontiguousarray(rows[start : start + step]).reshape(-1).view(np.uint8).data
