"""Results say what made them, and whether they are whole."""

import hashlib
import json
import os
import pickle
import subprocess
import threading

import numpy as np
import pytest
import uproot

import levee
from programs import BIN, run_levee


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text())


def entry_of(path, data, events=4):
    digest = hashlib.sha256(data).hexdigest()
    return {"path": path and str(path), "bytes": len(data), "sha256": digest, "entries": [[0, events]]}


@pytest.fixture
def raw(generate):
    return generate("ecal", "--events", 4, "--occupancy", 0.01, "--damage", "gain_zero", "--damaged-fraction", 0.5)


def test_the_command_the_package_and_root_files_carry_the_same(server, client, raw, tmp_path):
    out = tmp_path / "out"
    job = ["submit", "ecal", raw, "--server", server.address, "--tables", "rechits.energy", "--option", "max_passes=9"]
    summary = run_levee(*job, "--out", out).stdout
    manifest = manifest_of(out)
    assert (manifest["complete"], manifest["inputs"]) == (True, [entry_of(raw, raw.read_bytes())])
    assert manifest["options"].items() >= {"input": "frd", "max_passes": "9"}.items()
    assert manifest["tables"]["rechits"]["units"] == {"energy": "GeV"}
    for table in manifest["tables"].values():
        assert table["rows"] == len((out / table.pop("file")).read_text().splitlines()) - 1
    statuses = [line.split(",")[3] for line in (out / "events.csv").read_text().splitlines()[1:]]
    assert manifest["events"] == {"total": 4} | {
        s: statuses.count(s) for s in ("ok", "recovered", "degraded", "failed")
    }
    assert [(used["hash"], used["events"]) for used in manifest["conditions"]] == [(hashlib.sha256().hexdigest(), 4)]
    assert "ecal_pedestals.csv" in manifest["built_in"]
    assert "Built in, and not given: " + ", ".join(manifest["built_in"]) in summary

    settings = {"tables": "rechits.energy", "options": {"max_passes": 9}}
    result = client.submit("ecal", raw, **settings)
    assert result.manifest == manifest
    assert not result.of_events(0, 3).manifest["complete"]
    levee.write_root(tmp_path / "out.root", client.stream("ecal", raw, **settings))
    assert json.loads(uproot.open(tmp_path / "out.root")["Manifest"]["json"].array()[0]) == manifest
    assert client.submit("ecal", raw, tables="digis").built_in == []


def test_a_job_that_lost_input_is_not_complete(server, client, raw, tmp_path):
    cut = tmp_path / "cut.raw"
    cut.write_bytes(raw.read_bytes()[:-100])
    run_levee(
        "submit", "ecal", cut, "--server", server.address, "--tables", "sums", "--out", tmp_path / "out", check=False
    )
    for manifest in (manifest_of(tmp_path / "out"), client.submit("ecal", cut, keep_going=True).manifest):
        assert (manifest["complete"], manifest["events"]["total"], bool(manifest["problems"])) == (False, 3, True)
    with pytest.raises(levee.InputError) as raised:
        client.submit("ecal", [raw, tmp_path / "absent"], tables="sums")
    manifest = raised.value.result.manifest
    assert (manifest["complete"], manifest["inputs"][1]["sha256"]) == (False, None)


def test_pipes_and_arrays_are_hashed_too(server, client, raw, tmp_path):
    data = raw.read_bytes()
    job = [BIN / "levee", "submit", "ecal", "/dev/stdin", "--server", server.address, "--tables", "sums"]
    subprocess.run([*job, "--out", tmp_path / "out"], input=data, check=True, capture_output=True)
    assert manifest_of(tmp_path / "out")["inputs"] == [entry_of("/dev/stdin", data)]
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=(data,), daemon=True).start()
    assert client.submit("ecal", tmp_path / "pipe", tables="sums").manifest["inputs"] == [
        entry_of(tmp_path / "pipe", data)
    ]
    values = np.arange(12.0).reshape(3, 4).T
    assert client.submit("reduce", [values, values]).manifest["inputs"] == [entry_of(None, 2 * values.tobytes(), 8)]
    assert pickle.loads(pickle.dumps(next(client.stream("reduce", values)))).manifest["events"]["total"] == 4


def test_compare_says_when_conditions_or_options_differ(server, start_server, raw, tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set/ecal_laser.csv").write_text("detid,laser\n838861313,2\n")
    other = start_server("--conditions", tmp_path / "set")
    job = ["submit", "ecal", raw, "--tables", "digis", "--out"]
    run_levee(*job, tmp_path / "a", "--server", server.address)
    run_levee(*job, tmp_path / "same", "--server", server.address, "--option", "max_passes=50")
    run_levee(*job, tmp_path / "b", "--server", other.address, "--option", "max_passes=9")
    assert "different" not in run_levee("compare", tmp_path / "a", tmp_path / "same").stdout
    said = run_levee("compare", tmp_path / "a", tmp_path / "b").stdout
    assert "made with different conditions" in said
    assert 'made with different options: max_passes is "50" and "9"' in said


def test_a_users_own_manifest_is_not_replaced(server, raw, tmp_path):
    (tmp_path / "manifest.json").write_text('{"mine": 1}')
    assert run_levee("submit", "ecal", raw, "--server", server.address, "--out", tmp_path, check=False).returncode == 2
    assert manifest_of(tmp_path) == {"mine": 1}
