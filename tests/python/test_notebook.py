"""The package does what the command does, so that a physicist can stay in a notebook."""

import inspect
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import levee
import levee.plot
from levee.plot import command
from programs import BACKEND, BIN, run_levee


@pytest.fixture
def runs(generate):
    """Two runs with the events 1 to 3, in which the same crystal fails in every event."""
    shape = "--events", 3, "--occupancy", 0.02, "--damage", "gain_zero", "--damaged-fraction", 1
    return [generate("ecal", *shape, "--run", run) for run in (1, 2)]


def test_every_public_name_has_a_docstring():
    for module in (levee, levee.plot):
        for thing in map(vars(module).get, module.__all__):
            members = [member for name, member in vars(thing).items() if not name.startswith("_")]
            own = [member for member in members if inspect.isroutine(member) or isinstance(member, property)]
            assert all(each.__doc__ for each in (thing, *own)), thing


def test_the_server_comes_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("LEVEE_SERVER", server.unix_address)
    with levee.Client() as client:
        assert list(client.list_conditions()) == [server.unix_address]


def test_a_run_or_an_event_is_chosen_as_by_the_command(server, client, runs, tmp_path):
    run_levee("submit", "ecal", *runs, "--tables", "digis", "--event", 2, "--server", server.address, "--out", tmp_path)
    chosen, stored = client.submit("ecal", runs, tables="digis", event=2), levee.read_results(tmp_path)
    assert chosen["events"]["entry"].tolist() == [1, 4]
    assert chosen["digis"].to_arrow().equals(stored["digis"].to_arrow())
    assert chosen.manifest == stored.manifest
    assert client.submit("ecal", runs, tables="digis", run=2)["events"]["file"].tolist() == [str(runs[1])] * 3
    with pytest.raises(levee.InputError, match="no event 2 of run 3"):
        client.submit("ecal", runs, tables="digis", run=3, event=2)


def test_a_local_server_takes_conditions_and_ends_with_its_client(runs, tmp_path):
    run_levee("conditions", "template", tmp_path / "set")
    with levee.Client.local(tmp_path / "set", backend=BACKEND, programs=BIN) as client:
        (address,) = client.list_conditions()
        before = client.submit("ecal", runs[1], tables="sums")
        # An edit of the template's pulse has to reach the crystals.
        constants = tmp_path / "set/ecal_global.csv"
        constants.write_text(re.sub(r"(EB,pulse_template,3),.*", r"\1,0.7", constants.read_text()))
        loaded = client.load_conditions("edited", tmp_path / "set")
        after = client.submit("ecal", runs[1], tables="sums", conditions=tmp_path / "set")
        assert (after.conditions, after.conditions_hash) == (loaded.name, loaded.hash)
        assert (after["sums"]["energy_eb"] != before["sums"]["energy_eb"]).all()
        client.retire_conditions("edited")
        assert [each.name for each in client.list_conditions()[address]] == ["default"]
    assert not Path(address.removeprefix("unix:")).parent.exists()
    with pytest.raises(levee.LeveeError, match=r"did not start.*absent"):
        levee.Client.local(tmp_path / "absent", backend=BACKEND, programs=BIN)


def test_a_local_server_does_not_outlive_a_killed_notebook(tmp_path_factory):
    script = "import levee, os, sys; client = levee.Client.local(backend='cpu', programs=sys.argv[1]); "
    script += "print(*client.list_conditions(), flush=True); os.kill(os.getpid(), 9)"
    environment = os.environ | {"TMPDIR": str(tmp_path_factory.mktemp("t"))}
    done = subprocess.run([sys.executable, "-c", script, BIN], capture_output=True, text=True, env=environment)
    log = Path(done.stdout.strip().removeprefix("unix:")).with_name("log")
    deadline = time.monotonic() + 30
    while "stopping" not in log.read_text() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert "stopping" in log.read_text()


def test_intervals_are_loaded_and_a_known_fault_keeps_to_its_run(start_server, runs, tmp_path):
    server = start_server()
    with levee.Client(server.unix_address) as admin, levee.Client(server.address) as other:
        feds = {error.fed for error in admin.submit("ecal", runs, tables="digis").errors}
        rows = "".join(f"gain_zero,{fed},2\n" for fed in feds)
        (tmp_path / "faults.csv").write_text(f"kind,fed,run\n{rows}")
        (tmp_path / "intervals.csv").write_text("record,first_run,first_lumi,path\nknown_faults.csv,1,1,faults.csv\n")
        with pytest.raises(levee.CallError) as refused:
            other.load_conditions("timed", tmp_path)
        assert refused.value.code.name == "PERMISSION_DENIED"
        loaded = admin.load_conditions("timed", tmp_path)
        assert (loaded.intervals, loaded.hash in run_levee("conditions", "check", tmp_path).stdout) == (1, True)
        errors = other.submit("ecal", runs, tables="digis", conditions="timed").errors
        assert {(error.run, error.known) for error in errors} == {(1, False), (2, True)}


@pytest.fixture
def frames(generate):
    shape = "--collisions", 1, "--orbits", 2, "--truth", "charges"
    return [generate("tpc", *shape, "--seed", 1 + number, "--first-orbit", 100 + 2 * number) for number in range(2)]


def test_streams_are_decompressed_without_a_server(client, frames):
    result = client.submit("tpc", frames, tables="clusters,compressed")
    assert levee.decompress(result, programs=BIN)["clusters"].to_arrow().equals(result["clusters"].to_arrow())
    with pytest.raises(levee.InputError) as raised:
        levee.decompress(result["compressed"]["bytes"].tobytes()[:-8], programs=BIN)
    assert raised.value.result["clusters"].counts.tolist() == result["clusters"].counts.tolist()[:1]


@pytest.mark.parametrize("options", [{"first_orbit": 100}, {"first_orbit": 100, "orbits": 2}])
def test_the_first_orbit_moves_on_with_the_frames(parity, frames, options):
    result = parity.of_files("tpc", frames, tables="clusters.q_tot", options=options)
    assert (result["frames"]["first_orbit"].tolist(), result.errors) == ([100, 102], [])


def test_the_truth_of_several_frames_is_judged_together(server, frames, tmp_path):
    def reference_particles(files, file_format):
        run_levee("submit", "tpc", *files, "--server", server.address, "--out", tmp_path, "--format", file_format)
        said = run_levee("compare", tmp_path, "--truth", *files).stdout
        return [int(count) for count in re.search(r"efficiency, reference.*\((\d+) of (\d+)", said).groups()]

    first, second = reference_particles(frames[:1], "csv"), reference_particles(frames[1:], "npz")
    assert reference_particles(frames, "arrow") == [one + other for one, other in zip(first, second, strict=True)]
    assert "are they of one frame" in run_levee("compare", tmp_path, "--truth", *frames[::-1], check=False).stderr


def drawn(figure, name):
    return next(artist for artist in figure.findobj() if artist.get_gid() == name)


def test_occupancy_spectra_and_times_count_the_hits(client, runs, frames):
    result = client.submit("ecal", runs[0], tables="rechits")
    hits = result["rechits"]
    barrel = hits["ieta"] != 0
    counts = drawn(levee.plot.occupancy_map(result), "occupancy").get_array().filled(0)
    rows = hits["ieta"][barrel] + 85 - (hits["ieta"][barrel] > 0)
    assert counts.sum() == barrel.sum()
    assert counts[rows, hits["iphi"][barrel] - 1].all()
    assert (
        drawn(levee.plot.energy_spectrum(result), "Barrel").get_data().values.sum()
        == (hits["energy"][barrel] >= 0.01).sum()
    )
    timed = barrel & (hits["energy"] > 0.1) & (hits["time_flags"] == 0) & (abs(hits["time"]) <= 25)
    assert drawn(levee.plot.time_plot(result, min_energy=0.1), "Barrel").get_data().values.sum() == timed.sum() > 0
    tracks = client.submit("tpc", frames[0], tables="track_physics")
    physics = tracks["track_physics"]
    primary = (
        (physics["charge"] == 1) & (physics["later_leg"] == 0) & (abs(physics["dca"]) <= 3) & (physics["pt"] > 0.05)
    )
    assert_array_equal(drawn(levee.plot.pt_spectrum(tracks), "Positive").get_data().values.sum(), primary.sum())


def test_stored_results_give_the_picture_of_their_raw_data(server, runs, tmp_path, capsys):
    def picture(*words):
        out = tmp_path / "picture.png"
        return command.main([*map(str, words), "--out", str(out)]) or out.read_bytes()

    job = ["--tables", "rechits", "--server", server.address, "--format", "arrow", "--out", tmp_path / "out"]
    run_levee("submit", "ecal", *runs, *job)
    assert (
        picture("occupancy", tmp_path / "out", "--run", 1)
        == picture("occupancy", *runs, "--run", 1, "--server", server.address)
        != 1
    )
    assert picture("spectrum", tmp_path / "out/rechits.arrow", "--run", 3) == 1
    assert picture("pt", tmp_path / "out") == 1
    assert re.search("no event of run 3.*no table track_physics", capsys.readouterr().err, re.DOTALL)
