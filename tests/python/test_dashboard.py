"""The dashboard's queries, answered by a real Prometheus that scrapes a real server under damaged load."""

import json
import os
import re
import signal
import socket

import pytest

import levee
from mock_nvidia import with_mock_gpu
from programs import Server, run_levee
from prometheus import Prometheus
from tools import DEPLOY, find_tool, wait_for
from watch import Watch

DASHBOARD = json.loads((DEPLOY / "grafana" / "levee.json").read_text())
(PIPELINE,) = (variable for variable in DASHBOARD["templating"]["list"] if variable["name"] == "pipeline")
PANELS = [panel for panel in DASHBOARD["panels"] if panel["type"] != "row"]

# Every ECAL event overflows and is recovered, and three requests at once are too many. On a loaded machine a worker
# may be slow to answer a ping.
CONFIG = """
max_requests: 2
heartbeat_timeout_ms: 60000
pipelines { name: "ecal" buffers { name: "digis" capacity: 1000 reserve: 91800 } }
"""


def one_damaged_event(generate, kind, seed):
    return generate("ecal", "--events", 1, "--damage", kind, "--damaged-fraction", 1, "--seed", seed)


@pytest.fixture(scope="module")
def faults(client, generate):
    """A file and its one error record, for a new fault and for a known one in another FED."""
    files = {"new": one_damaged_event(generate, "tower_sync", 1), "known": one_damaged_event(generate, "gain_zero", 2)}
    errors = {name: client.submit("ecal", path, tables="digis.detid").errors[0] for name, path in files.items()}
    assert errors["new"].fed != errors["known"].fed
    return {name: (files[name], errors[name]) for name in files}


@pytest.fixture(scope="module")
def troubled_server(tmp_path_factory, faults):
    find_tool("prometheus")
    conditions = tmp_path_factory.mktemp("conditions")
    known = faults["known"][1]
    (conditions / "known_faults.csv").write_text(f"kind,fed\n{known.kind},{known.fed}\n")
    arguments = ["--conditions", conditions, "--enable-fault-switches"]
    server = Server(
        tmp_path_factory.mktemp("server"), arguments, CONFIG, **with_mock_gpu(tmp_path_factory.mktemp("gpu"))
    )
    yield server
    server.stop()


def make_trouble(server, faults, frame):
    with levee.Client(server.address, in_flight=1, timeout=120) as client:
        client.submit("ecal", [path for path, _ in faults.values()] * 40, tables="digis.detid")
        client.submit("tpc", frame, tables="clusters")

    with levee.Client(server.address, in_flight=4, batch_events=1, timeout=120) as crowd:

        def refused():
            crowd.submit("reduce", [b"LEVEE-FAULT sleep 100".ljust(24)] * 4, options={"dtype": "uint32"})
            return server.metric("levee_requests_total", 'outcome="busy"')

        wait_for(refused, "a refusal")

    status = json.loads(run_levee("status", "--json", "--server", server.address, "--timeout", 60).stdout)
    os.kill(int(status["workers"][0]["pid"]), signal.SIGKILL)
    wait_for(lambda: server.metric("levee_worker_restarts_total"), "a new worker")


@pytest.fixture(scope="module")
def dead_address():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{deaf.getsockname()[1]}"


@pytest.fixture(scope="module")
def watch(troubled_server, dead_address):
    with Watch([troubled_server.address, dead_address]) as started:
        started.wait_for("1 of 2 servers ready")
        yield started


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory, troubled_server, dead_address, watch, faults, generate):
    """Like `watch`, it has seen damaged events, refusals and a lost worker on one server, and cannot reach another."""
    frame = generate("tpc", "--collisions", 2, "--orbits", 1, "--damage", "page_orbit")
    with Prometheus(tmp_path_factory.mktemp("prometheus"), [troubled_server.metrics_address, dead_address]) as started:
        started.wait_for("levee_ready")  # A rate needs a sample from before.
        make_trouble(troubled_server, faults, frame)
        yield started


@pytest.mark.parametrize("panel", PANELS, ids=lambda panel: panel["title"])
def test_every_query_returns_data(prometheus, panel):
    assert panel["targets"]
    for target in panel["targets"]:
        series = prometheus.wait_for(target["expr"].replace("$pipeline", PIPELINE["allValue"]))
        legend = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
        assert all(legend <= labels.keys() for labels in series)


def test_the_variable_lists_the_pipelines(prometheus):
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", PIPELINE["query"]).groups()
    assert {"ecal", "tpc"} <= {labels[label] for labels in prometheus.wait_for(metric)}


def test_the_first_row_shows_each_trouble(prometheus):
    first_row = {panel["title"]: panel["targets"][0]["expr"] for panel in PANELS if panel["gridPos"]["y"] == 0}
    for title in ("Detector", "GPU", "Load", "Network"):
        prometheus.wait_for(f"{first_row[title]} > 0")


def test_the_terminal_shows_the_same_alerts(prometheus, watch):
    watch.wait_for("GPU: Trouble")
    for name in ("UnitErrorBurst", "EventsDamaged", "WorkerRestarts", "Refusals", "ServerDown"):
        prometheus.wait_for(f'ALERTS{{alertname="Levee{name}"}}')
        assert f"Levee{name} " in watch.text


def test_errors_are_traced_to_their_unit(prometheus, faults):
    alerts = prometheus.wait_for('ALERTS{alertname="LeveeUnitErrorBurst", pipeline="ecal"}')
    assert {alert["unit"] for alert in alerts} == {f"FED {faults['new'][1].fed}"}
    prometheus.wait_for('levee:unit_errors:per_event5m{pipeline="tpc", unit=~"sector [0-9]+"} > 0')


def test_a_known_fault_is_quiet_and_counted(prometheus, faults):
    known = faults["known"][1]
    prometheus.wait_for(f'levee:known_errors:per_event5m{{kind="{known.kind}"}} > 0')
    prometheus.wait_for(f'levee:errors:per_event5m{{kind="{known.kind}"}} == 0')
    prometheus.wait_for(f'levee:unit_errors:per_event5m{{unit="FED {known.fed}"}} == 0')


def test_every_stage_has_a_latency(prometheus):
    for stage in ("queue", "copy in", "kernels", "copy out"):
        prometheus.wait_for(f'levee:stage_seconds:mean5m{{pipeline="ecal", stage="{stage}"}}')


def test_every_rule_evaluates(prometheus):
    def healthy():
        return all(rule["health"] == "ok" for group in prometheus.api("rules")["groups"] for rule in group["rules"])

    prometheus.wait_for("levee:damaged_events:share5m > 0")
    wait_for(healthy, "every rule to be healthy")
