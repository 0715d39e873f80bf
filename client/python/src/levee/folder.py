"""Writes results to a folder of Parquet or Arrow files, one for each table, as they stream."""

import json
import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from levee._optional import optional_module
from levee.arrow import MANIFEST_KEY, to_arrow
from levee.coordinates import COORDINATES, CRYSTAL_COLUMNS
from levee.exceptions import LeveeError
from levee.result import Result
from levee.sink import ResultSink, first_and_all
from levee.staging import MANIFEST_FILE, StagedFolder

# Rows wait until a table has so many bytes of them, which then become one row group or record batch.
_GROUP_BYTES = 32 << 20
_MAX_WAITING_PARTS = 1024
STREAM_FILE = "compressed.bin"


def write_parquet(
    directory: str | os.PathLike[str],
    results: Result | Iterable[Result],
    *,
    with_coordinates: bool = False,
    with_file: bool = False,
) -> None:
    """Writes each table to `directory/TABLE.parquet`, with `manifest.json` beside them.

    `results` may be a stream, which is written in bounded memory. The tables have the columns that `levee submit`
    writes, and the two flags add those of its `--with-coordinates` and `--with-file`. A column's unit is in the
    metadata of its field under `unit`, and the manifest is in that of each file under `levee.manifest`.

    The files replace those of an earlier job together, and other files stay. A job that is incomplete replaces nothing:
    if it would, its files go to `directory.incomplete-N`, and LeveeError says so.
    """
    _write_folder(directory, results, ".parquet", with_coordinates, with_file)


def write_arrow(
    directory: str | os.PathLike[str],
    results: Result | Iterable[Result],
    *,
    with_coordinates: bool = False,
    with_file: bool = False,
) -> None:
    """Writes the folder of Arrow IPC files that `levee submit --format arrow` writes.

    It works as `write_parquet` does, except that the manifest is only in `manifest.json`.
    """
    _write_folder(directory, results, ".arrow", with_coordinates, with_file)


class _TableFile:
    def __init__(self, path: Path, schema: Any) -> None:
        self._pa = pa = optional_module("pyarrow", "arrow")
        self.schema = schema
        self._is_parquet = path.suffix == ".parquet"
        if self._is_parquet:
            self.writer = optional_module("pyarrow.parquet", "arrow").ParquetWriter(path, schema, compression="zstd")
        else:
            self.writer = pa.ipc.new_file(path, schema, options=pa.ipc.IpcWriteOptions(compression="lz4"))
        self._waiting: list[Any] = []
        self._waiting_bytes = 0

    def add(self, rows: Any) -> None:
        if not rows.num_rows:
            return
        # A view of a small column would keep the whole answer of its batch in memory.
        self._waiting.append(rows if rows.nbytes > _GROUP_BYTES else self._copy(rows))
        self._waiting_bytes += rows.nbytes
        if len(self._waiting) >= _MAX_WAITING_PARTS:
            self._waiting = [self._pa.concat_tables(self._waiting).combine_chunks()]
        if self._waiting_bytes >= _GROUP_BYTES:
            self._flush()

    def finish(self, manifest: str) -> None:
        self._flush()
        if self._is_parquet:
            self.writer.add_key_value_metadata({MANIFEST_KEY: manifest})

    def _copy(self, rows: Any) -> Any:
        return self._pa.table([self._pa.concat_arrays(column.chunks) for column in rows.columns], schema=rows.schema)

    def _flush(self) -> None:
        if self._waiting:
            self.writer.write_table(self._pa.concat_tables(self._waiting).combine_chunks())
        self._waiting, self._waiting_bytes = [], 0


class _FolderSink(ResultSink):
    def __init__(
        self, first: Result, path: Path, names: dict[str, str], added: tuple[bool, bool], cleanup: ExitStack
    ) -> None:
        super().__init__(first)
        self._path = path
        self._names = names
        self._with_coordinates, self._with_file = added
        self._cleanup = cleanup
        self._files: dict[str, _TableFile] = {}
        self._stream = cleanup.enter_context((path / STREAM_FILE).open("wb")) if "compressed" in first else None

    def write(self, result: Result) -> None:
        tables = {name: self._rows_of(result, name) for name in result.tables if name != "compressed"}
        # A result without events does not know the types that the input will bring.
        tables = {name: rows for name, rows in tables.items() if len(result) or rows.num_rows}
        if result.tables.keys() != self._names.keys() or any(
            name in self._files and rows.schema != self._files[name].schema for name, rows in tables.items()
        ):
            raise LeveeError("the results differ in their columns or types, so one folder cannot hold them all")
        for name, rows in tables.items():
            self._file_for(name, rows).add(rows)
        if self._stream:
            self._stream.write(result["compressed"]["bytes"].data)

    def finish(self) -> None:
        manifest = self.manifest.as_dict()
        manifest["tables"] = {name: {"file": self._names[name], **table} for name, table in manifest["tables"].items()}
        text = json.dumps(manifest, indent=2) + "\n"
        for name in self._names.keys() - {"compressed"}:
            self._file_for(name, self._rows_of(self.first.of_events(0, 0), name)).finish(text)
        (self._path / MANIFEST_FILE).write_text(text)

    def _rows_of(self, result: Result, name: str) -> Any:
        table = result[name]
        columns = list(table)
        if self._with_coordinates and name != "errors" and not table.columns.keys().isdisjoint(CRYSTAL_COLUMNS):
            columns += [coordinate for coordinate in COORDINATES if coordinate not in columns]
        if self._with_file and name in ("events", "errors"):
            columns.append("file")
        return to_arrow(table, columns, with_manifest=False)

    def _file_for(self, name: str, rows: Any) -> _TableFile:
        if name not in self._files:
            self._files[name] = _TableFile(self._path / self._names[name], rows.schema)
            self._cleanup.callback(self._files[name].writer.close)
        return self._files[name]


def _write_folder(
    directory: str | os.PathLike[str],
    results: Result | Iterable[Result],
    suffix: str,
    with_coordinates: bool,
    with_file: bool,
) -> None:
    optional_module("pyarrow", "arrow")
    first, every = first_and_all(results)
    names = {name: STREAM_FILE if name == "compressed" else name + suffix for name in first.tables}
    with StagedFolder(directory, list(names.values())) as staged:
        with ExitStack() as cleanup:
            sink = _FolderSink(first, staged.aside, names, (with_coordinates, with_file), cleanup)
            sink.add_all(every)
            sink.finish()
        sink.publish(staged)
