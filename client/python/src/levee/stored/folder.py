"""Reads the files of a folder of results."""

import gzip
import json
import struct
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levee._optional import optional_module
from levee.exceptions import InputError
from levee.folder import STREAM_FILE
from levee.records import NO_EVENT
from levee.staging import MANIFEST_FILE
from levee.stored.assembly import Columns, Stored
from levee.stored.decoding import converted, decoding

_TEXT_COLUMNS = ("status", "kind", "severity", "stage", "file")
_STREAM_HEADER = struct.Struct("<12xIQ8x")  # It gives the size of the stream and the number of its frame.


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def _of_arrow(table: Any) -> Columns:
    pa = optional_module("pyarrow", "arrow")
    table.validate(full=True)  # PyArrow trusts the offsets in a file, and damaged ones would crash the interpreter.
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not name:
            raise ValueError("a column has no name")
        if column.null_count and name in ("event", "entry"):
            column = column.fill_null(pa.scalar(NO_EVENT, pa.uint64()))
        elif column.null_count and not pa.types.is_floating(column.type):
            raise ValueError(f"the column {name} has an empty cell")
        columns[name] = column.to_numpy()
    return columns


def _read_csv(path: Path, types: dict[str, str]) -> Columns:
    csv = optional_module("pyarrow.csv", "arrow")
    with _open(path) as file:
        if not file.readline(64).removeprefix(b"\xef\xbb\xbf").replace(b'"', b"").startswith(b"event,"):
            raise ValueError("its first line does not start with 'event,', so another program has saved or changed it")
    known = {"me2": "float64", **types, "event": "uint64", "entry": "uint64"} | dict.fromkeys(_TEXT_COLUMNS, "string")
    return _of_arrow(csv.read_csv(path, convert_options=csv.ConvertOptions(column_types=known, null_values=[""])))


def _read_json(path: Path, types: dict[str, str]) -> Columns:
    with _open(path) as file:
        rows = json.load(file)

    def column(name: str) -> NDArray[Any]:
        blank, dtype = (NO_EVENT, "uint64") if name in ("event", "entry") else (np.nan, types.get(name))
        cells = [blank if row[name] is None else row[name] for row in rows]
        if name in _TEXT_COLUMNS or dtype is None:
            return np.array(cells, object if name in _TEXT_COLUMNS else None)
        return converted(np.array(cells, object), dtype, f"the column {name} of {path}")

    return {name: column(name) for name in (rows[0] if rows else ())}


def _read_npz(path: Path, types: dict[str, str]) -> Columns:
    with _open(path) as file, np.load(file) as arrays:
        return dict(arrays)


def _read_arrow(path: Path, types: dict[str, str]) -> Columns:
    with _open(path) as file:
        return _of_arrow(optional_module("pyarrow", "arrow").ipc.open_file(file).read_all())


def _read_parquet(path: Path, types: dict[str, str]) -> Columns:
    return _of_arrow(optional_module("pyarrow.parquet", "arrow").ParquetFile(path).read())


_READERS: dict[str, Callable[[Path, dict[str, str]], Columns]] = {
    ".arrow": _read_arrow,
    ".csv": _read_csv,
    ".json": _read_json,
    ".npz": _read_npz,
    ".parquet": _read_parquet,
}


def is_table_file(path: Path) -> bool:
    return Path(path.name.removesuffix(".gz")).suffix in _READERS


def _read_manifest(directory: Path) -> dict[str, Any] | None:
    if not (directory / MANIFEST_FILE).exists():
        return None
    try:
        manifest = json.loads((directory / MANIFEST_FILE).read_bytes())
    except (ValueError, RecursionError):
        manifest = None
    if not isinstance(manifest, dict) or "levee_manifest" not in manifest:
        raise InputError(f"{directory / MANIFEST_FILE} is damaged, or is no manifest of Levee's")
    return manifest


def _table_files(directory: Path, manifest: dict[str, Any] | None) -> dict[str, Path]:
    """Without a manifest, the tables are the files in the format of `events`, or else of `clusters`."""
    if manifest:
        paths = {name: directory / Path(table["file"]).name for name, table in manifest["tables"].items()}
        return {name: path if path.exists() else path.with_name(f"{path.name}.gz") for name, path in paths.items()}
    files = sorted(filter(is_table_file, directory.iterdir()))
    for leading in ("events", "clusters"):
        endings = [path.name.removeprefix(leading) for path in files if path.name.startswith(f"{leading}.")]
        if len(endings) > 1:
            raise InputError(f"{directory} has the table {leading} twice, so it mixes the results of two jobs")
        if endings:
            paths = {path.name.removesuffix(endings[0]): path for path in files if path.name.endswith(endings[0])}
            return paths | ({"compressed": directory / STREAM_FILE} if (directory / STREAM_FILE).exists() else {})
    raise InputError(f"{directory} holds no results of Levee's")


def _add_streams(stored: Stored, path: Path) -> None:
    with _open(path) as file:
        data = np.frombuffer(bytearray(file.read()), np.uint8)
    frames = stored.tables["events"]["event"].tolist()
    numbers, sizes = [], []
    offset = 0
    while offset < len(data):
        size, number = _STREAM_HEADER.unpack_from(data.data, offset)
        if size < _STREAM_HEADER.size or offset + size > len(data):
            raise ValueError(f"the stream at byte {offset} is cut")
        numbers.append(number)
        sizes.append(size)
        offset += size
    if numbers != frames:  # A frame that failed has no stream.
        size_of = dict(zip(numbers, sizes, strict=True))
        if numbers != [frame for frame in frames if frame in size_of] or len(size_of) < len(numbers):
            raise ValueError("its streams do not match the frames of the table events one by one")
        sizes = [size_of.get(frame, 0) for frame in frames]
    stored.tables["compressed"] = {"bytes": data}
    stored.counts["compressed"] = np.array(sizes, np.int64)


def read_folder(directory: Path, wanted: set[str]) -> Stored:
    stored = Stored(manifest=_read_manifest(directory))
    for name, path in sorted(_table_files(directory, stored.manifest).items(), key=lambda table: table[0] != "events"):
        if wanted and name not in (*wanted, "events", "errors"):
            continue
        types = stored.manifest["tables"][name].get("types", {}) if stored.manifest else {}
        if not path.exists():
            raise InputError(f"{directory} lacks the table {name}, which its manifest lists")
        with decoding(path):
            if name == "compressed":
                _add_streams(stored, path)
            else:
                stored.tables[name] = _READERS[Path(path.name.removesuffix(".gz")).suffix](path, types)
    return stored
