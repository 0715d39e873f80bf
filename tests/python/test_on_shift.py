"""What the runbook tells a person on shift to do, with a real server under damaged load."""

import json
import os
import re
from itertools import pairwise

import pytest

import levee
from programs import BACKEND, Server, run_levee
from tools import wait_for
from watch import Watch

PATIENT = "heartbeat_timeout_ms: 60000 batch_timeout_ms: 120000\n"
ALL_WELL = "Detector: OK  GPU: OK  Load: OK  Network: OK  Service: OK  1 of 1 server ready"


def logged(server, event):
    lines = [json.loads(line) for line in server.log.read_text().splitlines(keepends=True) if line.endswith("\n")]
    return [line for line in lines if line["event"] == event]


def status_of(server):
    return run_levee("status", "--server", server.address, "--timeout", 60).stdout


def suggestion_of(server):
    return status_of(server).partition("\n\n")[2]


def statuses(server, pipeline, path, **options):
    with levee.Client(server.address, timeout=120) as client:
        return {
            levee.Status(code).name.lower() for code in client.submit(pipeline, path, **options)["events"]["status"]
        }


def test_from_an_alert_to_a_known_fault(start_server, generate, tmp_path):
    path = generate("ecal", "--events", 1, "--damage", "gain_zero", "--damaged-fraction", 1, "--seed", 2)
    server = start_server("--capture-dir", tmp_path / "captures", config=PATIENT)
    with Watch([server.address], os.openpty) as watch:
        watch.wait_for("Detector: OK")
        assert statuses(server, "ecal", [path] * 12, tables="digis.detid") == {"degraded"}
        watch.wait_for("\x1b[30;43m Detector: Watch ")
        watch.wait_for("errors an event")
    assert re.search(r"ecal +[0-9.]+ +100.0% +gain_zero 1\b", watch.text)
    fed = int(re.search(r"pending +LeveeUnitErrorBurst +ecal fed (\d+)", watch.text)[1])
    assert f"fed {fed}: 12" in status_of(server)

    capture = logged(server, "capture")[0]
    assert (capture["kind"], capture["fed"]) == ("gain_zero", fed)
    assert "sector" not in capture
    wait_for(lambda: server.metric("levee_captures_total", "saved"), "a capture")
    which = ["--run", capture["run"], "--event", capture["event_number"]]
    replay = run_levee(
        "replay", "--server", server.unix_address, *which, "--backend", BACKEND, "--out", tmp_path / "case"
    )
    assert f"gain_zero: FED {fed}" in replay.stdout

    (tmp_path / "conditions").mkdir()
    (tmp_path / "case" / "errors.csv").rename(tmp_path / "conditions" / "known_faults.csv")
    run_levee("conditions", "load", "default", tmp_path / "conditions", "--server", server.unix_address)
    assert statuses(server, "ecal", path, tables="digis.detid") == {"ok"}
    assert re.search(r"Known faults +gain_zero: 1\n", status_of(server))

    server.process.terminate()
    server.process.wait(60)
    assert {line["worst_unit"] for line in logged(server, "errors")} == {f"fed {fed}"}
    assert sum(line["worst_unit_errors"] for line in logged(server, "errors")) == 12


def test_a_watch_survives_its_server(tmp_path):
    address = f"unix:{tmp_path}/socket"
    with Watch([address]) as watch:
        for _ in range(2):
            watch.wait_for("Detector: Unknown  GPU: Unknown  Load: Unknown  Network: Watch  Service: Watch  0 of 1")
            watch.wait_for("LeveeServerDown")
            server = Server(tmp_path, config=PATIENT)
            try:
                watch.wait_for(ALL_WELL)
            finally:
                server.stop()
    assert "\x1b" not in watch.text
    rows = re.findall(r" UTC  (.*)", watch.text)
    assert all(row != following for row, following in pairwise(rows))


@pytest.mark.parametrize(
    ("pipeline", "recipe", "buffers", "status"),
    [
        ("ecal", ["--events", 2], 'buffers { name: "digis" capacity: 1000 reserve: 91800 }', "recovered"),
        ("ecal", ["--events", 2], 'buffers { name: "digis" reserve: 1000 }', "degraded"),
        (
            "tpc",
            ["--collisions", 2, "--orbits", 1],
            'buffers { name: "row_clusters" capacity: 2 } buffers { name: "clusters" capacity: 100 }',
            "recovered",
        ),
    ],
)
def test_the_suggested_capacities_cure_an_overflow(start_server, generate, pipeline, recipe, buffers, status):
    path = generate(pipeline, *recipe)
    config = f'{PATIENT}pipelines {{ name: "{pipeline}" {buffers} }}\n'
    server = start_server(config=config)
    assert not suggestion_of(server)
    assert statuses(server, pipeline, path) == {status}
    cured = start_server(config=config + suggestion_of(server))
    assert statuses(cured, pipeline, path) == {"ok"}
    assert not suggestion_of(cured)


def test_the_suggestion_keeps_room_for_the_largest_event(start_server, generate):
    def largest_event(server):
        pipelines = json.loads(run_levee("describe", "--json", "--server", server.address).stdout)["pipelines"]
        return next(int(each["max_event_bytes"]) for each in pipelines if each["name"] == "tpc")

    def lane_that_fits(refusal):
        return re.search(r"needs (\d+) MiB, and lane_arena_mib", str(refusal.value))[1]

    path = generate("tpc", "--collisions", 2, "--orbits", 1)
    config = PATIENT + 'pipelines { name: "tpc" max_event_bytes: 20000000 buffers { name: "digits" reserve: 100 } }\n'
    config += 'pipelines { name: "ecal" max_event_bytes: 100000 }\n'
    with pytest.raises(RuntimeError) as refusal:
        start_server(config=config + "lane_arena_mib: 64")
    server = start_server(config=f"{config}lane_arena_mib: {lane_that_fits(refusal)}")
    assert statuses(server, "tpc", path) == {"degraded"}
    suggestion = suggestion_of(server)
    assert f"# in place of {lane_that_fits(refusal)}" in suggestion
    assert largest_event(start_server(config=config + suggestion)) == largest_event(server)


@pytest.mark.parametrize(
    ("buffer", "complaint"),
    [
        ('name: "pieces" reserve: 30000000', "lane_arena_mib"),
        ('name: "candidates" reserve: 2000000', "fit here"),
    ],
    ids=["no frame fits", "this frame does not fit"],
)
def test_replay_takes_memory_from_the_servers_configuration(start_server, generate, tmp_path, buffer, complaint):
    """The captured reserve needs more than a default lane. The file names GPUs that need not be here."""
    config = f'{PATIENT}lanes: 1 lane_arena_mib: 8192 pipelines {{ name: "tpc" buffers {{ {buffer} }} }}'
    server = start_server("--capture-dir", tmp_path / "captures", config=config)
    path = generate("tpc", "--collisions", 2, "--orbits", 1, "--damage", "page_orbit")
    assert statuses(server, "tpc", path, tables="clusters") == {"degraded"}
    wait_for(lambda: server.metric("levee_captures_total", "saved"), "a capture")
    (capture,) = (tmp_path / "captures").glob("*.capture")

    bare = run_levee("replay", capture, check=False)
    assert bare.returncode == 1
    assert complaint in bare.stderr
    assert "--config" in bare.stderr
    (tmp_path / "config").write_text(config + " devices: [6, 7] max_connection_age_ms: 100")
    assert "Reproduced here" in run_levee("replay", capture, "--config", tmp_path / "config").stdout
