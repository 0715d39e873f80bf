"""Each format is read back with the tool that its users have, and by Levee's own tools."""

import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from numpy.testing import assert_array_equal

import levee
from levee import convert
from programs import BIN, run_levee

FORMATS = ("csv", "json", "npz", "arrow")


@pytest.fixture(scope="module")
def jobs(generate, tmp_path_factory):
    """Each job has a damaged event or a lost file, so that its tables have every kind of cell."""
    at = tmp_path_factory.mktemp("inputs")
    ecal = generate("ecal", "--events", 4, "--occupancy", 0.02, "--damage", "gain_zero", "--damaged-fraction", 0.5)
    odd_name = at / 'cut, "é".raw'
    odd_name.write_bytes(ecal.read_bytes()[:-100])
    lines = generate("matrix-element", "--events", 3).read_text().splitlines()
    (at / "points.csv").write_text("\n".join([*lines[:2], lines[2].replace("750", "751", 1), lines[3]]))
    frames = [generate("tpc", "--collisions", 1, "--orbits", 1, "--seed", seed) for seed in (1, 2)]
    return {
        "ecal": ([ecal, at / "absent.raw", odd_name], "rechits,sums"),
        "matrix-element": ([at / "points.csv"], "matrix_elements"),
        "reduce": ([generate("reduce", "--events", 2, "--length", 5, "--dtype", "int32")], "sums"),
        "tpc": ([frames[0], at / "absent.raw", frames[1]], "tracks,compressed"),
    }


def submit(server, pipeline, job, out, file_format, *flags):
    files, tables = job
    words = ["--server", server.address, "--tables", tables, "--out", out, "--format", file_format, *flags]
    assert run_levee("submit", pipeline, *files, *words, check=False).returncode in (0, 1)
    return out


def result_of(client, pipeline, job):
    return client.submit(pipeline, job[0], tables=job[1], keep_going=True)


def assert_same_tables(found, expected):
    assert found.tables.keys() == expected.tables.keys()
    for name in expected.tables:
        assert_array_equal(found[name].offsets, expected[name].offsets, name)
        assert found[name].to_arrow().equals(expected[name].to_arrow()), name
    assert_array_equal(found["events"]["file"], expected["events"]["file"])


@pytest.mark.parametrize("pipeline", ["ecal", "matrix-element", "reduce", "tpc"])
def test_every_format_has_the_same_tables(server, client, jobs, pipeline, tmp_path):
    job, result = jobs[pipeline], result_of(client, pipeline, jobs[pipeline])
    folders = {name: submit(server, pipeline, job, tmp_path / name, name, "--with-file") for name in FORMATS}
    levee.write_parquet(
        tmp_path / "parquet", client.stream(pipeline, job[0], tables=job[1], keep_going=True), with_file=True
    )
    levee.write_root(tmp_path / "out.root", result)

    for name in result.tables.keys() - {"compressed"}:
        of_command = pyarrow.feather.read_table(folders["arrow"] / f"{name}.arrow")
        of_command.validate(full=True)
        assert pyarrow.parquet.read_table(tmp_path / f"parquet/{name}.parquet").equals(of_command)
        assert result[name].to_arrow(of_command.column_names).equals(of_command)
        units = {field.name: field.metadata[b"unit"].decode() for field in of_command.schema if field.metadata}
        assert units == result[name].units
    files = result["events"]["file"].tolist()
    assert pd.read_csv(folders["csv"] / "events.csv")["file"].tolist() == files
    assert pd.read_json(folders["json"] / "events.json")["file"].tolist() == files
    assert np.load(folders["npz"] / "events.npz")["file"].tolist() == files
    assert set(files) == {str(path) for path in job[0] if path.exists()}

    for place in (*folders.values(), tmp_path / "parquet", tmp_path / "out.root"):
        assert_same_tables(levee.read_results(place), result)
    assert levee.read_results(folders["csv"]).manifest | {"problems": []} == result.manifest | {"problems": []}
    for name in FORMATS[1:]:
        run_levee("compare", folders[name], folders["csv"])


def test_results_reach_arrow_pandas_and_awkward_with_their_metadata(client, jobs, tmp_path):
    result = client.submit("ecal", jobs["ecal"][0][0], tables="rechits")
    hits = result["rechits"]
    table = pa.table(hits)
    assert table["energy"].chunk(0).buffers()[1].address == hits["energy"].ctypes.data
    assert table.schema.field("energy").metadata == {b"unit": b"GeV"}
    assert json.loads(table.schema.metadata[b"levee.manifest"]) == result.manifest
    frame, lists = hits.to_pandas(["entry", "energy", "ieta"]), hits.to_awkward()
    assert frame.groupby("entry").size().tolist() == hits.counts.tolist() == ak.num(lists).tolist()
    assert frame.attrs == lists.attrs == {"units": hits.units, "manifest": result.manifest}
    assert result.to_awkward().attrs["units"]["rechits"]["time"] == "ns"

    levee.write_parquet(tmp_path, result)
    stored = pyarrow.parquet.ParquetFile(tmp_path / "rechits.parquet")
    assert stored.metadata.metadata[b"levee.manifest"] == (tmp_path / "manifest.json").read_bytes()
    assert stored.schema_arrow.field("energy").metadata == {b"unit": b"GeV"}
    assert_array_equal(ak.from_parquet(tmp_path / "rechits.parquet").energy, hits["energy"])
    assert_array_equal(pd.read_parquet(tmp_path / "rechits.parquet")["energy"], hits["energy"])


def test_an_arrow_file_of_many_batches_keeps_its_rows_in_order(server, client, generate, tmp_path):
    raw = generate("ecal", "--events", 3, "--readout", "full")
    out = submit(server, "ecal", ([raw], "digis.detid,digis.s5"), tmp_path / "out", "arrow", "--with-coordinates")
    assert pa.ipc.open_file(out / "digis.arrow").num_record_batches > 2
    digis = client.submit("ecal", raw, tables="digis.detid,digis.s5")["digis"]
    plain = submit(server, "ecal", ([raw], "digis.detid,digis.s5"), tmp_path / "plain", "arrow")
    assert pyarrow.feather.read_table(plain / "digis.arrow").equals(digis.to_arrow())
    written = pyarrow.feather.read_table(out / "digis.arrow")
    assert written.column_names[-5:] == ["ieta", "iphi", "ix", "iy", "iz"]
    assert written.equals(digis.to_arrow(written.column_names))
    places = {(eta, phi) for eta, phi in zip(digis["ieta"].tolist(), digis["iphi"].tolist(), strict=True)}
    assert places - {(0, 0)} == {(eta, phi) for eta in range(-85, 86) if eta for phi in range(1, 361)}


def test_coordinates_follow_cms_detids():
    known = {838861313: (-1, 1, 0, 0, 0), 838970216: (85, 360, 0, 0, 0), 872415401: (0, 0, 1, 41, -1)}
    known |= {872444476: (0, 0, 100, 60, 1), 0: (0, 0, 0, 0, 0)}
    assert list(zip(*levee.crystal_coordinates(list(known)).values(), strict=True)) == list(known.values())
    with pytest.raises(ValueError, match="no DetId"):
        levee.crystal_coordinates([5])


def test_the_command_knows_the_endcaps_coordinates_too(start_server, reference_conditions, shared, tmp_path):
    server = start_server("--conditions", reference_conditions)
    raw = next(shared.glob("ecal/**/physics.raw*"))
    out = submit(server, "ecal", ([raw], "digis.detid"), tmp_path, "npz", "--with-coordinates")
    written = np.load(out / "digis.npz")
    assert set(written["iz"].tolist()) == {-1, 0, 1}
    for name, values in levee.crystal_coordinates(written["detid"]).items():
        assert_array_equal(written[name], values)


def test_compare_says_how_much_and_reads_root_and_parquet(server, client, jobs, tmp_path, monkeypatch):
    job = jobs["ecal"][0][:1], "rechits"
    before = submit(server, "ecal", job, tmp_path / "before", "npz")
    result = result_of(client, "ecal", job)
    levee.write_root(tmp_path / "same.root", result)
    energies = result["rechits"]["energy"]
    energies[energies > 0.5] *= 1.02
    levee.write_parquet(tmp_path / "after", result)

    monkeypatch.setenv("PATH", str(BIN))
    assert (
        "levee-convert has to be on the PATH"
        in run_levee("compare", tmp_path / "same.root", before, check=False).stderr
    )
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")
    assert f"{tmp_path}/same.root/rechits: agrees" in run_levee("compare", tmp_path / "same.root", before).stdout
    said = run_levee("compare", tmp_path / "after", before, check=False)
    (cells,) = (line.split() for line in said.stdout.splitlines() if line.startswith("  energy "))
    change = (energies - np.load(before / "rechits.npz")["energy"])[energies > 0.5]
    assert said.returncode == 1
    assert list(map(float, cells[1:6])) == pytest.approx([len(change), change.mean(), change.max(), 2, 2], rel=0.01)


def test_compare_looks_into_compressed_streams(server, jobs, tmp_path):
    job = jobs["tpc"][0][:1], "compressed"
    exact = submit(server, "tpc", job, tmp_path / "exact", "arrow")
    rounded = submit(server, "tpc", job, tmp_path / "rounded", "json", "--option", "compression=rounded")
    said = run_levee("compare", rounded, exact, check=False)
    assert said.returncode == 1
    assert "rows that differ in q_tot" in said.stdout


@pytest.mark.parametrize("file_format", FORMATS)
def test_a_cut_table_is_refused_and_a_gzipped_one_is_read(server, jobs, file_format, tmp_path):
    whole = submit(server, "ecal", (jobs["ecal"][0][:1], "rechits"), tmp_path / "whole", file_format)
    table = shutil.copytree(whole, tmp_path / "cut") / f"rechits.{file_format}"
    data = table.read_bytes()
    table.write_bytes(data[: data.index(b"\n", len(data) // 2) + 1 if file_format == "csv" else len(data) // 2])
    assert run_levee("compare", table, whole, check=False).returncode == 1
    with pytest.raises(levee.InputError, match="rechits"):
        levee.read_results(table.parent)
    if file_format != "npz":
        table.unlink()
        Path(f"{table}.gz").write_bytes(gzip.compress(data, 1))
        run_levee("compare", table.parent, whole)
        assert_same_tables(levee.read_results(table.parent), levee.read_results(whole))


def test_a_folder_of_the_first_release_is_read(tmp_path):
    errors = "kind,severity,stage,fed,tower,strip,crystal,detid,sector,row,vertex,parameter,offset,value,limit"
    errors += ",recovered,known"
    (tmp_path / "events.csv").write_text("event,run,lumi,status,n_errors\n7,1,1,ok,0\n8,1,1,degraded,1\n9,1,1,ok,0\n")
    (tmp_path / "errors.csv").write_text(
        f"event,{errors}\n8,gain_zero,error,unpack,611,8,1,1,0,-1,-1,-1,-1,80,0,0,0,0\n"
    )
    (tmp_path / "rechits.csv").write_text("event,detid,energy\n7,838861313,1.5\n7,838861314,2\n9,838861313,3\n")
    result = levee.read_results(tmp_path)
    assert result.to_awkward().rechits.energy.tolist() == [[1.5, 2], [], [3]]
    assert [(error.event, error.kind, error.fed) for error in result.errors] == [(8, "gain_zero", 611)]
    assert convert.main([str(tmp_path), str(tmp_path / "copy.root")]) == 0
    assert levee.read_results(tmp_path / "copy.root")["rechits"].counts.tolist() == [2, 0, 1]
    (tmp_path / "events.csv").write_text(
        "event,run,lumi,status,n_errors\n7,1,1,ok,0\n8,1,1,ok,1\n7,2,1,ok,0\n9,2,1,ok,0\n"
    )
    with pytest.raises(levee.InputError, match="several events with one number"):
        levee.read_results(tmp_path)


def test_a_folder_keeps_the_users_files_and_the_last_whole_job(server, client, jobs, tmp_path):
    out = submit(server, "ecal", (jobs["ecal"][0][:1], "digis"), tmp_path / "out", "csv")
    (out / "notes.txt").write_text("mine")
    levee.write_parquet(out, client.stream("ecal", jobs["ecal"][0][0], tables="sums"))
    written = {".levee-files", "errors.parquet", "events.parquet", "manifest.json", "notes.txt", "sums.parquet"}
    assert {path.name for path in out.iterdir()} == written
    with pytest.raises(levee.InputError, match=r"out\.incomplete-1"):
        levee.write_arrow(out, client.stream("ecal", jobs["ecal"][0], tables="sums"))
    assert {path.name for path in out.iterdir()} == written
    assert not levee.read_results(tmp_path / "out.incomplete-1").manifest["complete"]
    (out / "rechits.parquet").write_text("mine")
    with pytest.raises(levee.LeveeError, match="may be your own"):
        levee.write_parquet(out, client.stream("ecal", jobs["ecal"][0][0], tables="rechits"))


def test_compare_misses_compressed_clusters_that_were_expected(tmp_path):
    for folder in ("actual", "expected"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "events.csv").write_text("event,status\n1,ok\n")
    (tmp_path / "expected/compressed.bin").write_bytes(b"a stream")
    compared = run_levee("compare", tmp_path / "actual", tmp_path / "expected", check=False)
    assert compared.returncode == 1
    assert "compressed.bin: DIFFERS, it is only in" in compared.stdout
