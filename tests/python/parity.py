"""Holds the package against `levee submit`."""

import shutil

import numpy as np
from numpy.testing import assert_array_equal, assert_equal

from programs import run_levee

NO_EVENT = 2**64 - 1


class Parity:
    def __init__(self, server, client, directory):
        self.server = server
        self.client = client
        self.directory = directory

    def of_bytes(self, pipeline, contents, **job):
        path = self.directory / "input"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return self.of_files(pipeline, [path], **job)

    def of_files(self, pipeline, files, tables="", options=None):
        """Demands the same bits, records and completeness from both, and gives the package's result."""
        out = self.directory / "out"
        shutil.rmtree(out, ignore_errors=True)
        flags = [f"--option={name}={value}" for name, value in (options or {}).items()]
        flags += ["--tables", tables] if tables else []
        flags += ["--server", self.server.address, "--format", "npz", "--out", out]
        command = run_levee("submit", pipeline, *files, *flags, check=False, programs=self.server.programs)
        result = self.client.submit(pipeline, files, tables=tables, options=options, keep_going=True)

        context = f"the command said {command.stderr!r}, and the package {result.problems}"
        assert_equal(command.returncode, 1 if result.problems else 0, context)
        written = {path.stem: dict(np.load(path)) for path in out.glob("*.npz")}
        if not written:  # No file could be opened.
            assert_equal((len(result), {error.kind for error in result.errors}), (0, {"file_unreadable"}), context)
            return result
        assert_equal(set(written), set(result.tables) - {"compressed"}, context)
        if "compressed" in result:
            assert_equal((out / "compressed.bin").read_bytes(), result["compressed"]["bytes"].tobytes())
        for name, columns in written.items():
            assert_equal(list(columns), list(result[name]), name)
            for column, expected in columns.items():
                _compare(_as_written(result, name, column), expected, f"{name}.{column}: {context}")
        return result


def _as_written(result, table, column):
    if table == "errors":
        values = [getattr(record, column) for record in result.errors]
        return [NO_EVENT if value is None else value for value in values]
    if (table, column) == ("events", "status"):
        return [("ok", "recovered", "degraded", "failed")[code] for code in result[table][column]]
    return result[table][column]


def _compare(found, expected, context):
    if isinstance(found, list):
        assert_equal(found, (expected.astype(str) if expected.dtype.kind == "S" else expected).tolist(), context)
    elif len(found) or len(expected):
        assert_equal(found.dtype, expected.dtype, context)
        assert_array_equal(found.view(f"u{found.itemsize}"), expected.view(f"u{found.itemsize}"), context)
