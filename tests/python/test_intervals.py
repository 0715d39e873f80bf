"""Sets with intervals, as the command and the package use them."""

import gzip
import json
import shutil

import numpy as np
import pytest
import tritonclient.grpc as triton

import levee
from programs import BACKEND, run_levee

HEADING = "record,first_run,first_lumi,path\n"
SCALES = {"a.csv": 0.5, "b.csv": 0.25, "c.csv": 0.125}


def global_text(scale):
    return f"subdet,name,index,value\nEB,adc_to_gev,0,{scale}\n"


def hash_of(directory):
    return run_levee("conditions", "check", directory).stdout.split("Hash")[1].split()[0]


@pytest.fixture
def timed(tmp_path):
    """Sections 2 and 3 of run 1 have a.csv, 4 has none, and later ones have b.csv."""
    (tmp_path / "set/ecal_global").mkdir(parents=True)
    for name, scale in SCALES.items():
        (tmp_path / "set/ecal_global" / name).write_text(global_text(scale))
    rows = "ecal_global.csv,1,2,ecal_global/a.csv\necal_global.csv,1,4,\necal_global.csv,1,5,./ecal_global\\b.csv\n"
    (tmp_path / "set/intervals.csv").write_text(HEADING + rows)
    return tmp_path / "set"


@pytest.fixture
def plain(tmp_path):
    for name, scale in SCALES.items():
        (tmp_path / name[0]).mkdir()
        (tmp_path / name[0] / "ecal_global.csv").write_text(global_text(scale))
    return {name[0]: tmp_path / name[0] for name in SCALES}


@pytest.fixture
def sections(generate):
    """The same event in each section."""
    return {lumi: generate("ecal", "--events", 1, "--occupancy", 0.01, "--lumi", lumi) for lumi in (1, 3, 4, 5)}


def test_every_way_in_gives_each_event_its_plain_set(start_server, timed, plain, sections, tmp_path):
    server = start_server("--conditions", timed)
    job = ["submit", "ecal", *sections.values(), "--tables", "sums", "--format", "npz", "--out", tmp_path / "out"]
    local = ["--local", "--backend", BACKEND, "--conditions"]
    expected = []
    for name, place in (("a", 1), ("b", 3)):
        run_levee(*job, *local, plain[name])
        expected.append(np.load(tmp_path / "out/sums.npz")["energy_eb"][place])
    assert expected[0] == 2 * expected[1]
    hashes = ["", hash_of(plain["a"]), "", hash_of(plain["b"])]

    for target in (
        [*local, timed],
        ["--server", server.address],
        ["--server", server.unix_address, "--conditions", timed],
    ):
        assert "no interval for 2 events" in run_levee(*job, *target).stdout
        assert list(np.load(tmp_path / "out/sums.npz")["energy_eb"]) == expected
        manifest = json.loads((tmp_path / "out/manifest.json").read_text())
        assert {(used["hash"], used["events"]) for used in manifest["conditions"]} == {(hashes[1], 1), (hashes[3], 1)}
        assert manifest["set"]["hash"] == hash_of(timed)

    with levee.Client(server.address, batch_events=3) as client:
        result = client.submit("ecal", sections.values(), tables="sums", conditions=timed)
    assert (list(result["sums"]["energy_eb"]), list(result.interval_hashes)) == (expected, hashes)
    assert list(result.of_events(-1).interval_hashes) == hashes[3:]
    assert [(error.kind, error.limit) for error in result.errors] == [("no_conditions", 1), ("no_conditions", 4)]
    assert result.manifest["conditions"] == manifest["conditions"]

    raw = np.frombuffer(sections[3].read_bytes()[32:], np.uint8)
    outputs = [triton.InferRequestedOutput(name) for name in ("sums.energy_eb", "response.interval_hashes")]
    with triton.InferenceServerClient(server.address) as caller:
        for parameters, energy, digest in (({}, expected[0], hashes[1]), ({"run": 2}, expected[1], hashes[3])):
            inputs = [triton.InferInput("raw", raw.shape, "UINT8").set_data_from_numpy(raw)]
            answer = caller.infer("ecal", inputs, outputs=outputs, parameters=parameters)
            assert list(answer.as_numpy("sums.energy_eb")) == [energy]
            assert answer.as_numpy("response.interval_hashes").tobytes().decode() == digest + "\n"


def test_a_running_job_outlasts_an_append_and_the_loss_of_the_directory(start_server, timed, plain, sections):
    server = start_server(config="max_message_mib: 1")
    (timed / "ecal_global/b.csv").write_text(global_text(0.25) + "# larger than a message\n" * 60_000)
    load = ["conditions", "load", "default", timed, "--server", server.unix_address]
    run_levee(*load)
    with levee.Client(server.address, batch_events=1, in_flight=1) as client:
        running = client.stream("ecal", [sections[3]] * 5, tables="sums")
        first = next(running)
        with (timed / "intervals.csv").open("a") as rows:
            rows.write("ecal_global.csv,2,1,ecal_global/c.csv\n")
        run_levee(*load)
        (timed / "ecal_global/a.csv").write_text(global_text("much"))
        refused = run_levee(*load, check=False)
        assert (refused.returncode, "ecal_global/a.csv, line 2, column value" in refused.stderr) == (1, True)
        shutil.rmtree(timed)
        assert [part.conditions_hash for part in running if len(part)] == [first.conditions_hash] * 4
        event = sections[3].read_bytes()[32:]
        later = client.submit("ecal", [levee.Event(event, run=2, lumi=1), event], tables="sums")
    assert list(later.interval_hashes) == [hash_of(plain["c"]), hash_of(plain["a"])]


def test_a_capture_replays_with_its_own_interval(start_server, timed, plain, generate, tmp_path):
    server = start_server("--conditions", timed, "--capture-dir", tmp_path / "captures")
    raw = generate("ecal", "--events", 1, "--lumi", 5, "--damage", "gain_zero", "--damaged-fraction", 1)
    run_levee("submit", "ecal", raw, "--server", server.address, "--tables", "sums", "--out", tmp_path / "served")
    server.process.terminate()
    server.process.wait()
    assert (tmp_path / "captures" / f"{hash_of(plain['b'])}.conditions").exists()
    run_levee("replay", tmp_path / "captures", "--event", 1, "--backend", BACKEND, "--out", tmp_path / "again")
    assert "different" not in run_levee("compare", tmp_path / "again", tmp_path / "served").stdout


def test_files_without_a_run_can_be_given_one(start_server, generate, tmp_path):
    run_levee("conditions", "template", tmp_path / "cards")
    card = (tmp_path / "cards/param_card.dat").read_text()
    (tmp_path / "set").mkdir()
    (tmp_path / "set/card.dat").write_text(card)
    (tmp_path / "set/intervals.csv").write_text(HEADING + "param_card.dat,7,1,card.dat\n")
    server = start_server("--conditions", tmp_path / "set")
    points = generate("matrix-element", "--events", 3, "--process", "g g > t t~")
    job = ["submit", "matrix-element", points, "--process", "g g > t t~", "--server", server.address]
    assert "no_conditions" in run_levee(*job, check=False).stderr
    assert "3 ok" in run_levee(*job, "--assume-run", 7).stdout
    with levee.Client(server.address) as client:
        result = client.submit("matrix-element", points, options={"process": "g g > t t~"}, assume_run=8)
    assert (list(result["events"]["status"]), result.built_in) == ([0, 0, 0], [])


def test_the_simulator_takes_the_interval_of_its_events(timed, plain, tmp_path):
    job = ["generate", "ecal", "--events", 1, "--occupancy", 0.01, "--out"]
    for name, conditions in (("timed.raw", timed), ("plain.raw", plain["b"])):
        run_levee(*job, tmp_path / name, "--conditions", conditions, "--lumi", 5)
    assert (tmp_path / "timed.raw").read_bytes() == (tmp_path / "plain.raw").read_bytes()
    refused = run_levee(*job, tmp_path / "none.raw", "--conditions", timed, "--lumi", 4, check=False)
    assert "no ecal_global.csv for run 1, section 4" in refused.stderr


def test_show_and_diff_say_what_holds_and_what_changed(timed, plain):
    shown = run_levee("conditions", "show", timed, "--run", 1, "--lumi", 3).stdout
    for words in (hash_of(plain["a"]), "ecal_global/a.csv", "before run 1, section 4", "ecal_laser.csv"):
        assert words in shown
    assert "for lack of ecal_global.csv" in run_levee("conditions", "show", timed, "--run", 1, "--lumi", 4).stdout

    assert "the same" in run_levee("conditions", "diff", f"{timed}@1:3", plain["a"]).stdout
    (plain["b"] / "ecal_laser.csv").write_text("detid,laser\n838861313,1.5\n838861314,1.25\n")
    done = run_levee("conditions", "diff", f"{timed}@1:3", plain["b"], check=False)
    assert done.returncode == 1
    assert "0.5 -> 0.25 (-0.25, -50%)" in done.stdout
    assert "2 of 75848 differ, by +0.375 on average; most at crystal 838861313" in done.stdout
    assert run_levee("conditions", "diff", timed, plain["a"], check=False).returncode == 2


def test_status_says_when_servers_disagree(server, start_server, plain):
    other = start_server("--conditions", plain["a"])
    both = run_levee("status", "--server", f"{server.address},{other.address}", check=False)
    assert both.returncode == 1
    assert f"{hash_of(plain['a'])[:12]} on {other.address}" in both.stdout
    assert "disagree" not in run_levee("status", "--server", f"{other.address},{other.unix_address}").stdout


def test_an_import_replaces_nothing_unasked_and_a_bad_one_writes_nothing(plain, tmp_path):
    (tmp_path / "offset.gz").write_bytes(gzip.compress(b"EB= -0.5  EE= 0.25\n"))
    (tmp_path / "bad").write_text("EB= 1 EE= 2000\n")
    job = ["conditions", "import", "time-offset"]
    run_levee(*job, tmp_path / "offset.gz", plain["a"])
    merged = global_text(0.5) + "EB,time_offset_ns,0,-0.5\nEE,time_offset_ns,0,0.25\n"
    assert "--force" in run_levee(*job, tmp_path / "offset.gz", plain["a"], check=False).stderr
    assert "bad, line 1, column EE" in run_levee(*job, tmp_path / "bad", plain["a"], "--force", check=False).stderr
    run_levee(*job, tmp_path / "offset.gz", plain["a"], "--force")
    assert (plain["a"] / "ecal_global.csv").read_text() == merged


def test_cms_own_dumps_are_imported(shared, tmp_path):
    data = shared / "ecal/data/cms"
    run_levee("conditions", "import", "channel-status", data / "channel_status_172409.dat.gz", tmp_path)
    run_levee("conditions", "import", "adc-to-gev", *data.glob("dump_EcalADCToGeV*"), tmp_path)
    status = np.loadtxt(tmp_path / "ecal_channel_status.csv", np.uint32, delimiter=",", skiprows=1)[:, 1]
    assert (len(status), np.isin(status, range(10, 15)).sum()) == (75848, 750)
    assert "EB,adc_to_gev,0,0.039436\nEE,adc_to_gev,0,0.066764\n" in (tmp_path / "ecal_global.csv").read_text()
    run_levee("conditions", "check", tmp_path)
