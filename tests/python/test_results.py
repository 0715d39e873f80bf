"""Columns, Awkward arrays, error records and ROOT files."""

import dataclasses
import subprocess
import sys

import awkward as ak
import numpy as np
import pytest
import uproot

import levee
from levee.staging import StagedFile
from programs import run_levee


@pytest.fixture(scope="module")
def path(generate):
    damage = ["--damage", "tower_sync,frd_crc32c", "--damaged-fraction", 0.25]
    return generate("ecal", "--events", 8, "--occupancy", 0.2, *damage)


@pytest.fixture(scope="module")
def result(client, path):
    return client.submit("ecal", path, tables="rechits.detid, rechits.energy, sums")


def test_columns_are_views_of_one_block(result):
    hits = result["rechits"]
    assert list(hits) == ["event", "detid", "energy", "run", "entry"]
    assert (hits["detid"].dtype, hits["energy"].dtype) == (np.uint32, np.float32)
    assert hits["detid"].base is hits["energy"].base is result["sums"]["n_hits"].base is not None
    assert hits["energy"].flags.aligned


def test_offsets_cut_the_rows_into_events(result):
    hits = result["rechits"]
    answered = result["events"]["status"] != levee.Status.FAILED
    assert hits.counts[answered].tolist() == result["sums"]["n_hits"].tolist()
    assert hits.counts[~answered].tolist() == [0]
    second = hits.of_events(1)
    assert np.array_equal(second["energy"], hits["energy"][hits["event"] == 2])
    assert np.shares_memory(second["energy"], hits["energy"])
    assert result.of_events(-2, 99)["events"]["event"].tolist() == [7, 8]
    with pytest.raises(IndexError):
        hits.of_events(8)


def test_wrong_names_list_the_right_ones(result):
    with pytest.raises(KeyError, match="there are: events, errors, rechits, sums"):
        result["digis"]
    with pytest.raises(KeyError, match="there are: event, detid, energy"):
        result["rechits"]["time"]


def test_errors_are_records(result):
    sync, crc = result.errors
    assert (sync.kind, sync.severity, sync.stage, sync.run) == ("tower_sync", "error", "unpack", 1)
    assert f"event {sync.event}, fed {sync.fed}, tower {sync.tower}" in str(sync)
    assert "resynchronisation" in sync.advice
    assert (crc.kind, crc.severity, crc.loss) == ("frd_crc32c", "fatal", "the event")
    assert repr(result).startswith("<Result of 8 events, 6 ok, 1 degraded, 1 failed: errors (2)")


def test_errors_beyond_the_log_are_counted(client):
    result = client.submit("reduce", [np.full(100, np.nan), np.full((2, 20), np.inf)])
    assert result["events"]["n_errors"].tolist() == [100, 20, 20]
    assert result.dropped_errors == {"not_finite": 140 - len(result.errors)}


def test_awkward_arrays_share_the_columns(result):
    events = result.to_awkward()
    assert events.event.tolist() == list(range(1, 9))
    assert ak.num(events.errors).tolist() == result["events"]["n_errors"].tolist()
    assert ak.drop_none(ak.max(events.rechits.energy, axis=1)).tolist() == result["sums"]["max_energy"].tolist()
    assert np.shares_memory(ak.to_numpy(ak.flatten(events.rechits.energy)), result["rechits"]["energy"])


def test_sums_of_different_types_are_not_mixed(client, tmp_path):
    inputs = [np.array([2**60 + 1]), np.array([0.5])]
    with pytest.raises(levee.LeveeError, match="float64 and int64"):
        client.submit("reduce", inputs)
    with pytest.raises(levee.LeveeError, match="differ in their columns or types"):
        levee.write_root(tmp_path / "out.root", client.stream("reduce", inputs))
    assert [part["sums"]["sum"].tolist() for part in client.stream("reduce", inputs)] == [[2**60 + 1], [0.5]]


def test_root_from_a_stream(server, path, result, tmp_path):
    (tmp_path / "cut").write_bytes(b"RAW_")
    with levee.Client(server.address, batch_events=3) as client:
        levee.write_root(tmp_path / "out.root", client.stream("ecal", [path, tmp_path / "cut"], tables="rechits"))
    with uproot.open(tmp_path / "out.root") as file:
        assert set(file.classnames().values()) == {"TTree"}
        events, errors = file["Events"].arrays(), file["Errors"].arrays()
    assert (events.event.tolist(), events.run[0]) == (list(range(1, 9)), 1)
    assert events.status.tolist() == result["events"]["status"].tolist()
    assert events.nrechits.tolist() == result["rechits"].counts.tolist()
    assert events.rechits_energy.tolist() == result["rechits"].to_awkward().energy.tolist()
    assert errors.kind.tolist() == ["tower_sync", "frd_crc32c", "file_truncated"]
    assert errors.event.tolist() == [*result["errors"]["event"].tolist(), 2**64 - 1]


def test_root_in_several_baskets(result, tmp_path, monkeypatch):
    monkeypatch.setattr(levee.root, "_BASKET_ROWS", 2000)
    levee.write_root(tmp_path / "out.root", result)
    with uproot.open(tmp_path / "out.root") as file:
        energy = file["Events/rechits_energy"]
        assert energy.num_baskets > 2
        assert energy.array().tolist() == result["rechits"].to_awkward().energy.tolist()


def test_an_incomplete_job_replaces_no_root_file_and_says_what_it_lacks(client, path, tmp_path):
    out = tmp_path / "out.root"
    levee.write_root(out, client.submit("ecal", [path, path]))
    earlier = out.read_bytes()
    for number, keep_going in enumerate((False, True), start=1):
        with pytest.raises(levee.LeveeError, match=f"out.incomplete-{number}.root: cannot open"):
            levee.write_root(out, client.stream("ecal", [path, tmp_path / "absent"], keep_going=keep_going))
        with uproot.open(tmp_path / f"out.incomplete-{number}.root") as file:
            assert file["Events"].num_entries == 8
            assert "absent" in file["Problems/text"].array()[0]
            assert file["Conditions/hash"].array().tolist() == [client.submit("ecal", []).conditions_hash]
    assert out.read_bytes() == earlier
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("call", ["submit", "stream"])
def test_a_job_in_which_every_event_failed_replaces_no_root_file(client, result, generate, tmp_path, call):
    out = tmp_path / "out.root"
    levee.write_root(out, result)
    earlier = out.read_bytes()
    real = generate("ecal", "--events", 2, "--run", 380000)
    with pytest.raises(levee.LeveeError, match=r"incomplete-1\.root: every event failed, most with no_conditions"):
        levee.write_root(out, getattr(client, call)("ecal", real))
    assert out.read_bytes() == earlier


def test_a_killed_jobs_file_is_cleared_and_a_running_jobs_is_not(result, tmp_path):
    killed = "import os, sys, levee.staging; kept = levee.staging.StagedFile(sys.argv[1]); os._exit(0)"
    subprocess.run([sys.executable, "-c", killed, tmp_path / "out.root"], check=True)
    (abandoned,) = tmp_path.iterdir()
    with StagedFile(tmp_path / "running") as running:
        running.file.close()
        levee.write_root(tmp_path / "out.root", result)
        assert not abandoned.exists()
        run_levee("generate", "reduce", "--events", 1, "--out", tmp_path / "values.npy")
        running.commit()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.root", "running", "values.npy"]


def test_root_replaces_no_other_kind_of_file(client, path, tmp_path):
    raw = tmp_path / "events.raw"
    raw.write_bytes(path.read_bytes())
    with pytest.raises(levee.LeveeError, match="is no ROOT file"):
        levee.write_root(raw, client.stream("ecal", raw))
    assert raw.read_bytes() == path.read_bytes()


def test_root_does_not_mix_conditions(result, tmp_path):
    with pytest.raises(levee.LeveeError, match="different conditions"):
        levee.write_root(tmp_path / "out.root", [result, dataclasses.replace(result, conditions_hash="other")])
