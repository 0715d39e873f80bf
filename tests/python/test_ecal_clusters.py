"""ECAL's clustering as users meet it: its physics on simulated events, its files, and what a request gets."""

import csv
import gzip
import subprocess
import sys

import numpy as np
import pytest
import tritonclient.grpc as triton
from numpy.testing import assert_array_equal

import levee
from levee import plot
from levee.plot.command import main
from programs import run_levee

TABLES = ["cleaning", "clusters", "cluster_hits", "superclusters"]
HEADER = "event,run,lumi,detid,energy,time,flags\n"
CRYSTAL = 0x32000000 | 10 << 9 | 10


def truth_of(path):
    return np.genfromtxt(f"{path}.particles.csv", delimiter=",", names=True, dtype=None, encoding="utf-8")


@pytest.fixture(scope="module")
def path(generate):
    return generate("ecal", "--events", 20, "--occupancy", 0.2, "--electrons", 1, "--photons", 1, "--spikes", 2)


@pytest.fixture(scope="module")
def result(client, path):
    return client.submit("ecal", path, tables=["rechits", *TABLES])


def test_each_electron_and_photon_is_a_supercluster_and_no_spike_is(path, result):
    found, spikes = result["superclusters"], result["cleaning"]
    cleaned = set(zip(spikes["event"].tolist(), spikes["detid"].tolist(), strict=True))
    responses, photon_distances = [], []
    for true in truth_of(path):
        assert ((true["event"], true["detid"]) in cleaned) == (true["kind"] == "spike")
        distance = np.hypot(found["eta"] - true["eta"], np.angle(np.exp(1j * (found["phi"] - true["phi"]))))
        near = (found["event"] == true["event"]) & (distance < 0.05)  # The field bends an electron by up to 0.04.
        assert near.sum() == (true["kind"] != "spike"), true
        responses.extend(found["energy"][near] / true["energy"])
        photon_distances.extend(distance[near & (true["kind"] == "photon")])
    assert responses == pytest.approx([1] * 40, abs=0.07)
    assert np.median(responses) == pytest.approx(0.985, abs=0.01)
    assert np.median(photon_distances) < 0.002


def test_electron_pairs_give_the_z_peak(client, generate):
    path = generate("ecal", "--events", 200, "--occupancy", 0.1, "--z-pairs", 1)
    truth = truth_of(path).reshape(-1, 2)
    found = client.submit("ecal", path, tables="superclusters")["superclusters"]
    order = np.lexsort((-found["energy"] / np.cosh(found["eta"]), found["event"]))
    pairs = order[found.offsets[:-1][found.counts >= 2, None] + [0, 1]]

    def masses(energy, eta, phi):
        pt = energy / np.cosh(eta)
        return np.sqrt(2 * pt.prod(1) * (np.cosh(np.diff(eta)) - np.cos(np.diff(phi)))[:, 0])

    assert len(pairs) == 200
    true_masses = masses(truth["energy"], truth["eta"], truth["phi"])
    seen_masses = masses(*(found[name][pairs] for name in ("energy", "eta", "phi")))
    assert np.median(true_masses) == pytest.approx(91.19, abs=0.4)
    # Raw energies lack what lies below the thresholds, or outside the arc.
    assert np.median(seen_masses) == pytest.approx(89.8, abs=0.6)
    assert np.median(seen_masses / true_masses) == pytest.approx(0.985, abs=0.005)


def test_only_a_request_that_names_the_clusters_gets_anything_new(client, parity, path, result):
    released = parity.of_files("ecal", [path], tables="all")
    assert list(released.products) == ["digis", "amplitudes", "pileup", "rechits", "sums"]
    assert "calibration" not in released["events"].columns
    assert not any("geometry" in notice or "clusters" in notice for notice in released.notices)
    assert_array_equal(released["rechits"]["flags"], result["rechits"]["flags"])
    assert sum("ecal_geometry.csv" in notice or "take no part" in notice for notice in result.notices) >= 2
    assert (
        parity.of_files("ecal", [path], tables="all,superclusters.seed")["events"]["calibration"].tolist() == [0] * 20
    )


def test_calibration_triggers_are_named(server, parity, generate):
    path = generate("ecal", "--events", 4, "--occupancy", 0.1, "--damage", "mem_gain", "--damaged-fraction", 0.5)
    for tables in ("superclusters", "sums,events.calibration"):
        assert parity.of_files("ecal", [path], tables=tables)["events"]["calibration"].tolist() == [0, 1, 0, 1]
    raw = np.frombuffer(path.read_bytes()[32:], np.uint8)
    raw = raw[: 24 + int(raw[16:20].view("<u4")[0])]
    with triton.InferenceServerClient(server.address) as caller:
        inputs = [triton.InferInput("raw", raw.shape, "UINT8").set_data_from_numpy(raw)]
        assert caller.infer("ecal", inputs).as_numpy("clusters.seed") is None
        outputs = [triton.InferRequestedOutput(name) for name in ("events.calibration", "clusters.seed")]
        assert caller.infer("ecal", inputs, outputs=outputs).as_numpy("events.calibration").tolist() == [0]


def test_hits_from_a_file_or_from_arrays_give_the_bytes_of_raw_events(server, client, parity, path, result, tmp_path):
    run_levee("submit", "ecal", path, "--tables", "rechits", "--server", server.address, "--out", tmp_path / "hits")
    from_file = parity.of_files("ecal-clusters", [tmp_path / "hits/rechits.csv"], tables="all")
    assert any("take no part" in notice for notice in from_file.notices)
    hits = result["rechits"].of_events(3)
    from_arrays = client.submit("ecal-clusters", levee.hits(hits["detid"], hits["energy"], hits["time"], hits["flags"]))
    assert list(from_arrays.products) == ["clusters", "superclusters"]
    for again, expected in ((from_file, result), (from_arrays, result.of_events(3))):
        for name, table in again.products.items():
            for column, values in table.columns.items():
                assert values.tobytes() == expected[name][column].tobytes(), (name, column)
    with pytest.raises(ValueError, match="detid has to hold whole numbers"):
        levee.hits(hits["detid"].astype(np.float32), hits["energy"])


@pytest.mark.parametrize(
    ("rows", "events", "problem"),
    [
        (f"7,1,2,{CRYSTAL},3,0,1\n7,2,2,,,,\n8,2,2,{CRYSTAL},1e99,0,1\n", [7, 7, 8], None),
        (f"7,1,1,{CRYSTAL},3,0,1\n8,1,1,0,1,0,1\n7,1,1,0,1,0,1\n", [7, 8], "line 4, column event: event 7 comes back"),
        (f"7,1,1,{CRYSTAL},3,0,1\n8,1,1,0,1,0,1\n8,1,2,0,1,0,1\n", [7], "line 4, column lumi"),
        (f"7,1,1,{CRYSTAL},3,0,1\n8,1,1,{CRYSTAL},3,,1\n", [7], "line 3, column time"),
    ],
)
def test_rows_are_cut_into_events(parity, rows, events, problem):
    result = parity.of_bytes("ecal-clusters", gzip.compress((HEADER + rows).encode()))
    assert result["events"]["event"].tolist() == events
    assert result["clusters"]["energy"].tolist() == [3]
    assert problem in result.problems[0] if problem else [error.kind for error in result.errors] == ["hit_value"]


def test_the_picture_outlines_each_supercluster(server, path, result, tmp_path):
    event = result.of_events(0)
    barrel = plot.cluster_display(event).axes[0]
    drawn = {artist.get_gid(): artist for artist in barrel.get_children()}
    outline = drawn["superclusters"].get_xydata()
    for seed in event["superclusters"]["seed"].tolist():
        place = [seed & 511, (seed >> 9 & 127) - 0.5 if seed >> 16 & 1 else 0.5 - (seed >> 9 & 127)]
        assert place in drawn["cluster seed"].get_offsets().tolist()
        assert np.nanmin(np.hypot(*(outline - place).T)) < 4
    assert len(drawn["spike"].get_offsets()) == 3 * event["cleaning"].rows > 0
    assert main(["clusters", str(path), "--event", "2", "--server", server.address, "--out", f"{tmp_path}/a.png"]) == 0


def test_the_command_meets_the_references(shared, tmp_path):
    data, out = shared / "ecal/data/clustering", tmp_path / "out"
    subprocess.run([sys.executable, shared / "make-conditions", tmp_path / "set", "--geometry"], check=True)
    job = ["--local", "--conditions", tmp_path / "set", "--tables", "all", "--out", out]
    run_levee("submit", "ecal-clusters", data / "showers.hits.csv.gz", *job)
    with (out / "events.csv").open() as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["ok"] * 23
    for table in ("cleaning", "clusters", "superclusters"):
        run_levee("compare", out, data / f"showers.{table}.csv.gz", "--tolerances", "ecal-clusters")
    members = [out / "cluster_hits.csv", data / "showers.fractions.csv.gz"]
    run_levee("compare", *members, "--subset", "--tolerances", "ecal-clusters")
