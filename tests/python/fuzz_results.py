"""The readers of stored results, with what must hold for any bytes, and with real results to start from."""

import gzip
import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import levee
from programs import Server, run_levee

# An input holds the files of a folder, each under a line with its name, as `head` prints them.
_NAME_LINE = re.compile(rb"\n==> ([a-z][a-z_.]{0,40}) <==\n")


def _read_and_use(path: Path) -> None:
    """Whatever has been read without complaint has to be whole."""
    result = levee.read_results(path)
    assert result.manifest["events"]["total"] == len(result)
    assert all(isinstance(str(record), str) for record in result.errors)
    for table in result.tables.values():
        assert len(table.counts) == len(result)
        assert all(values.shape == (table.counts.sum(),) for values in table.columns.values())


def read_folder(data: bytes, directory: Path) -> None:
    folder = directory / "folder"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    parts = _NAME_LINE.split(data)
    for name, contents in zip(parts[1::2], parts[2::2], strict=True):
        (folder / name.decode()).write_bytes(contents)
    _read_and_use(folder)


def read_root(data: bytes, directory: Path) -> None:
    (directory / "input.root").write_bytes(data)
    _read_and_use(directory / "input.root")


def _submit(directory: Path, formats: list[str]) -> list[Path]:
    """Gives a folder in each format, from a job with a good event, a failed one, and a file that is cut."""
    hits = directory / "hits.csv"
    hits.write_text("event,detid,energy,time,flags\n1,838861313,2.5,0,1\n2,5,1,0,1\n3,x,1,0,1\n")
    server = Server(directory)
    try:
        for name in formats:
            flags = ["--server", server.address, "--tables", "cluster_hits", "--format", name]
            run_levee("submit", "ecal-clusters", hits, *flags, "--out", directory / name, check=False)
    finally:
        server.stop()
    return [directory / name for name in formats]


def _with_other_types(value: Any) -> Iterator[Any]:
    """Few changes of bytes give a value another type and leave valid JSON, so the seeds do that for every value."""
    yield from (None, -1, 1e300, "", [], {})
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for other in _with_other_types(value[key]):
            changed = value.copy()
            changed[key] = other
            yield changed


def folder_seeds(directory: Path) -> list[bytes]:
    def joined(files: dict[str, bytes]) -> bytes:
        return b"".join(f"\n==> {name} <==\n".encode() + contents for name, contents in files.items())

    paths = _submit(directory, ["csv", "json", "npz", "arrow"])
    levee.write_parquet(directory / "parquet", levee.read_results(paths[0]))
    folders = [
        {file.name: file.read_bytes() for file in path.glob("[a-z]*")} for path in (*paths, directory / "parquet")
    ]
    bare = {name: contents for name, contents in folders[0].items() if name != "manifest.json"}
    stream = b"LVTC" + bytes(8) + (32).to_bytes(4, "little") + (1).to_bytes(16, "little")
    zipped = {f"{name}.gz": gzip.compress(contents) for name, contents in bare.items()}
    mistyped = [
        folders[1] | {name: json.dumps(other).encode()}
        for name, contents in folders[1].items()
        for other in _with_other_types(json.loads(contents))
    ]
    return [joined(files) for files in (*folders, bare | {"compressed.bin": stream}, zipped, *mistyped)]


def root_seeds(directory: Path) -> list[bytes]:
    levee.write_root(directory / "seed.root", levee.read_results(*_submit(directory, ["csv"])))
    return [(directory / "seed.root").read_bytes()]
