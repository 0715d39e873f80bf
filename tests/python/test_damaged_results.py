"""Stored results that are damaged are refused when they are read, and never misread."""

import gzip
import json
import shutil
import struct

import numpy as np
import pyarrow as pa
import pyarrow.feather
import pytest

import levee
from programs import run_levee


@pytest.fixture(scope="module")
def whole(server, generate, tmp_path_factory):
    """This directory has a folder of results in each format."""
    directory = tmp_path_factory.mktemp("whole")
    raw = generate("ecal", "--events", 4, "--occupancy", 0.02, "--damage", "gain_zero", "--damaged-fraction", 0.5)
    for name in ("csv", "json", "npz", "arrow"):
        flags = ["--server", server.address, "--tables", "sums", "--format", name]
        run_levee("submit", "ecal", raw, *flags, "--out", directory / name)
    return directory


@pytest.fixture
def copy_of(whole, tmp_path):
    return lambda name: shutil.copytree(whole / name, tmp_path / name)


def edit_json(path, edit):
    contents = json.loads(path.read_text())
    edit(contents)
    path.write_text(json.dumps(contents, indent=2))


def assert_refused(path, cause):
    with pytest.raises(levee.InputError, match=cause):
        levee.read_results(path)


def test_damaged_gzip_data_is_refused(copy_of):
    table = copy_of("csv") / "sums.csv"
    table.with_suffix(".csv.gz").write_bytes(gzip.compress(b"")[:10] + b"\xff" * 20)
    table.unlink()
    assert_refused(table.parent, "cannot read .*sums.csv.gz")


def test_a_root_file_with_an_unknown_class_is_refused(whole, tmp_path):
    path = tmp_path / "results.root"
    levee.write_root(path, levee.read_results(whole / "csv"))
    path.write_bytes(path.read_bytes().replace(b"\x05TTree", b"\x05TTrfe"))
    assert_refused(path, "cannot read .*results.root")


def test_an_arrow_file_whose_text_lies_outside_its_buffer_is_refused(copy_of):
    path = copy_of("arrow") / "events.arrow"
    table = pyarrow.feather.read_table(path)
    table = table.set_column(table.column_names.index("status"), "status", pa.array(["ok"] * 4))
    pyarrow.feather.write_feather(table, path, compression="uncompressed")
    offsets, damaged = (struct.pack("<5i", 0, 2, middle, 6, 8) for middle in (4, 1 << 30))
    path.write_bytes(path.read_bytes().replace(offsets, damaged))
    assert_refused(path.parent, "cannot read .*events.arrow")


@pytest.mark.parametrize(("column", "value"), [("event", 1.5), ("run", 1.5), ("n_errors", "7"), ("n_errors", 0.5)])
def test_a_json_cell_is_not_rounded_to_its_columns_type(copy_of, column, value):
    folder = copy_of("json")
    edit_json(folder / "events.json", lambda rows: rows[0].update({column: value}))
    assert_refused(folder, f"the column {column} .* does not fit its type")


@pytest.mark.parametrize(
    ("column", "values", "cause"),
    [
        ("run", np.full(4, -1), "does not fit its type"),
        ("run", np.full(4, 2**32), "does not fit its type"),
        ("run", np.ones((4, 2), "u4"), "no flat list"),
        ("status", np.full(4, 9, "u1"), "unknown status"),
        ("lumi", np.full(4, "one"), "no number"),
    ],
)
def test_an_array_of_another_kind_is_refused(copy_of, column, values, cause):
    path = copy_of("npz") / "events.npz"
    np.savez(path, **dict(np.load(path)) | {column: values})
    assert_refused(path.parent, cause)


@pytest.mark.parametrize(
    "edit",
    [
        lambda manifest: manifest["tables"]["errors"]["types"].update(known=[]),
        lambda manifest: manifest["tables"]["sums"].update(units=None),
        lambda manifest: manifest.pop("conditions"),
    ],
)
def test_a_damaged_manifest_is_refused_at_once_and_not_on_first_use(copy_of, edit):
    folder = copy_of("json")
    edit_json(folder / "manifest.json", edit)
    assert_refused(folder, str(folder))


@pytest.mark.parametrize(
    ("frames", "streams", "counts"),
    [([1, 1], [1, 1], [32, 33]), ([1, 2, 3], [1, 3], [32, 0, 33]), ([1, 1], [1], None), ([1, 2], [2, 1], None)],
)
def test_each_stream_goes_to_its_own_frame_or_is_refused(frames, streams, counts, tmp_path):
    rows = "".join(f"{frame},0,0,ok,0\n" for frame in frames)
    (tmp_path / "events.csv").write_text(f"event,run,lumi,status,n_errors\n{rows}")
    headers = [
        struct.pack("<4s8xIQ8x", b"LVTC", 32 + extra, frame) + bytes(extra) for extra, frame in enumerate(streams)
    ]
    (tmp_path / "compressed.bin").write_bytes(b"".join(headers))
    if counts is None:
        assert_refused(tmp_path, "do not match the frames")
    else:
        assert levee.read_results(tmp_path)["compressed"].counts.tolist() == counts


def test_compare_refuses_an_arrow_column_that_is_not_aligned(tmp_path):
    path = tmp_path / "table.arrow"
    table = pa.table({"event": np.arange(5, dtype="u8"), "x": np.ones(5, "f4")})
    pyarrow.feather.write_feather(table, path, compression="uncompressed")
    run_levee("compare", path, path)
    place, shifted = (struct.pack("<qq", offset, 20) for offset in (40, 41))
    path.write_bytes(path.read_bytes().replace(place, shifted))
    done = run_levee("compare", path, path, check=False)
    assert done.returncode != 0
    assert "a column starts at an impossible place" in done.stdout + done.stderr


def test_decompress_names_a_damaged_manifest(server, generate, tmp_path):
    frame = generate("tpc", "--collisions", 1, "--orbits", 1, "--seed", 1)
    run_levee("submit", "tpc", frame, "--server", server.address, "--tables", "compressed", "--out", tmp_path)
    edit_json(tmp_path / "manifest.json", lambda manifest: manifest.update(tables=[]))
    done = run_levee("decompress", tmp_path / "compressed.bin", "--out", tmp_path, check=False)
    assert done.returncode != 0
    assert "manifest.json is damaged" in done.stderr
