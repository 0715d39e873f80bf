"""Finds the set of conditions that a job names, by the rules of `levee submit --conditions`."""

import hashlib
import posixpath
import re
from pathlib import Path

import grpc

from levee import _wire
from levee.exceptions import CallError, InputError
from levee.readers.csv_table import CsvTable
from levee.readers.input_file import InputFile
from levee.servers import Servers

_KNOWN_FAULTS_FILE = "known_faults.csv"
INTERVALS_FILE = "intervals.csv"
# A server that takes longer over a question about itself is taken to hang.
_PROBE_SECONDS = 5
# A table may have been saved with one of these by a slip. Others, such as .bak, put a file aside on purpose.
_TABLE_ENDINGS = "|bz2|csv|dat|gz|ods|slha|tab|tsv|txt|xls|xlsx|xz|zip|zst"


def choose_set(name: str, description: _wire.DescribeResponse, servers: Servers, timeout: float) -> tuple[str, str]:
    """Gives the name and the hash to ask for. The hash is empty if the name is enough.

    A directory cannot be sent along with events, so it stands for the loaded set with the same contents. One server
    that has the set is enough, since the others are passed over.
    """
    if not name or not Path(name).is_dir():
        return name, ""
    try:
        files = _read_directory(Path(name), description)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    wanted = _hash_of(files)
    seen: set[str] = set()
    for answer in servers.list_conditions(min(timeout, _PROBE_SECONDS)):
        hashes = {loaded.name: loaded.hash for loaded in answer.sets}
        if name in hashes and not files:  # An empty directory merely shares the set's name.
            return name, ""
        for candidate in (name, *hashes):
            if hashes.get(candidate) == wanted:
                return candidate, wanted
        seen.update(hashes)
    raise CallError(
        f"none of the server's sets of conditions ({', '.join(sorted(seen))}) has the contents of {name}. Load it with "
        f"Client.load_conditions or `levee conditions load NAME {name}`, or start the server with "
        f"`--conditions NAME={name}`",
        grpc.StatusCode.FAILED_PRECONDITION,
    )


def paths_of_set(directory: Path, description: _wire.DescribeResponse) -> list[str]:
    """Gives the path of every file of the set, within its directory."""
    usual, rows = _list_directory(directory, description)
    return list(dict.fromkeys([*usual, *(path for *_, path in rows if path)]))


def _list_directory(
    directory: Path, description: _wire.DescribeResponse
) -> tuple[list[str], list[tuple[str, int, int, str]]]:
    """Gives the files that lie under their usual names, and the rows of the intervals."""
    file_names = dict.fromkeys(file for pipeline in description.pipelines for file in pipeline.conditions_files)
    names = [*file_names, _KNOWN_FAULTS_FILE, INTERVALS_FILE]
    present = {entry.name for entry in directory.iterdir()}
    rows = _read_intervals(directory / INTERVALS_FILE) if INTERVALS_FILE in present else []
    others = {name for name in present if not (directory / name).is_dir()} - {path for *_, path in rows}
    records = {record for record, *_ in rows}
    for name in names:
        if name not in present and name not in records:
            _refuse_misnamed(directory, others, name)
    if present and present.isdisjoint(names):
        raise InputError(f"{directory} holds none of the files of a set of conditions: {', '.join(names)}")
    return [name for name in names if name in present], rows


def _read_directory(directory: Path, description: _wire.DescribeResponse) -> dict[str, bytes]:
    """Gives the files as the set's hash takes them."""
    usual, rows = _list_directory(directory, description)
    files = {name: (directory / name).read_bytes() for name in usual}
    if rows:
        paths = {path for *_, path in rows if path}
        hashes = {path: hashlib.sha256((directory / path).read_bytes()).hexdigest() for path in paths}
        lines = (f"{record},{run},{lumi},{hashes.get(path, '')}\n" for record, run, lumi, path in sorted(rows))
        files[INTERVALS_FILE] = "".join(lines).encode()
    return files


def _read_intervals(path: Path) -> list[tuple[str, int, int, str]]:
    """Gives each row's record, run, section and path."""
    rows = []
    with InputFile(str(path)) as file:
        table = CsvTable(file, ("record", "first_run", "first_lumi", "path"))
        for cells in table.rows():
            record, text = table.texts(cells, ["record", "path"])
            run, lumi = (table.integer(cells, column, 0, 2**32 - 1) for column in ("first_run", "first_lumi"))
            inside = text and posixpath.normpath(text.replace("\\", "/"))
            if inside.split("/")[0] == ".." or inside.startswith("/"):
                raise table.error("path", f"{text!r} does not lie inside the set")
            rows.append((record.lower(), run, max(lumi, 1), inside))
    return rows


def _refuse_misnamed(directory: Path, present: set[str], name: str) -> None:
    """A file that was meant to be `name`, which is absent, must not leave the built-in default in force unnoticed."""
    stem = _folded(Path(name).stem).removesuffix("s")
    for found in sorted(present):
        is_table = re.fullmatch(_TABLE_ENDINGS, _folded(Path(found).suffix))
        if is_table and _folded(found).startswith(stem) and not found.startswith(".") and not found.endswith("~"):
            raise InputError(
                f"{directory / found} would not be read; save it as plain text under the name {name}, or move it out "
                "of the directory"
            )


def _folded(name: str) -> str:
    return re.sub("[^A-Za-z0-9]", "", name).lower()


def _hash_of(files: dict[str, bytes]) -> str:
    """docs/reference/protocol.md has the recipe."""
    digest = hashlib.sha256()
    for name, contents in sorted(files.items()):
        digest.update(f"{name}\0{len(contents)}\0".encode())
        digest.update(contents)
    return digest.hexdigest()
