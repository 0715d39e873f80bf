"""What every pipeline has, shown with one damaged event of each. The example has it too, by being registered."""

import csv
import json
import os
import signal
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tritonclient.grpc as triton
import uproot
from numpy.testing import assert_array_equal

import levee
from parity import Parity
from programs import BACKEND, BIN, EXAMPLE_BIN, Server, run_levee
from tools import wait_for


def _ecal(path):
    run_levee("generate", "ecal", "--out", path, "--events", 3, "--damage", "tower_sync", "--damaged-fraction", 0.5)
    return 2, "tower_sync"


def _ecal_clusters(path):
    """Each event has two spikes and two showers, which is more than a buffer with a capacity of 1 holds."""
    hits = {(10, 10): 50, (10, 90): 60, (30, 30): 20, (30, 31): 5, (30, 29): 5, (50, 50): 9, (51, 50): 3}
    rows = [f"{0x32000000 | ieta << 9 | iphi},{energy},0,1" for (ieta, iphi), energy in hits.items()]
    lines = [*(f"1,{row}" for row in rows), *(f"2,{row}" for row in [*rows, "12345,1,0,1"])]
    path.write_text("\n".join(["event,detid,energy,time,flags", *lines]))
    return 2, "hit_detid"


def _tpc(path):
    run_levee("generate", "tpc", "--out", path, "--collisions", 1, "--damage", "sample_count")
    return 0, "sample_count"


def _tpc_decompress(path):
    """The stream's index has a wrong entry, and its checksum is made to fit, so that decoding finds the damage."""
    run_levee("generate", "tpc", "--out", path.with_name("frame"), "--collisions", 1)
    job = path.with_name("job")
    run_levee("submit", "tpc", path.with_name("frame"), "--local", "--backend=cpu", "--tables=compressed", "--out", job)
    words = np.fromfile(job / "compressed.bin", "<u2")
    words[-1] += 1
    mixed = (np.arange(len(words), dtype=np.uint64) << 16 | words) * np.uint64(0x9E3779B97F4A7C15)
    terms = np.delete((mixed ^ mixed >> 32) * np.uint64(0xD6E8FEB86659FD93), slice(12, 16))
    words[12:16] = terms.sum(keepdims=True).view("<u2")
    words.tofile(path)
    return 0, "stream_corrupt"


def _matrix_element(path):
    run_levee("generate", "matrix-element", "--out", path, "--events", 3)
    rows = list(csv.reader(path.read_text().splitlines()))
    rows[2][rows[0].index("E3")] = "700"
    path.write_text("\n".join(map(",".join, rows)))
    return 1, "off_shell"


def _reduce(path):
    with path.open("wb") as file:
        np.save(file, np.array([[1, 2, 3], [4, np.nan, 6], [7, 8, 9]]))
    return 1, "not_finite"


def _example(path):
    path.write_bytes(np.arange(0, 1500, 10, dtype="<u2").tobytes() + b"?")
    return 0, "half_sample"


# Each writes a file with one damaged event, and gives that event's number and its error.
WRITERS = {"ecal": _ecal, "tpc": _tpc, "matrix-element": _matrix_element, "reduce": _reduce, "example": _example}
WRITERS["ecal-clusters"] = _ecal_clusters
WRITERS["tpc-decompress"] = _tpc_decompress


@dataclass
class Case:
    pipeline: str
    path: Path
    event: int
    kind: str
    server: Server
    client: levee.Client
    answer: levee.Result
    metrics: str  # After that answer alone.

    def run(self, *arguments, check=True):
        return run_levee(*arguments, check=check, programs=self.server.programs)

    def submit(self, *arguments, check=True):
        return self.run("submit", self.pipeline, *arguments, "--server", self.server.address, check=check)

    def raw(self):
        """The damaged event as it travels."""
        out = self.path.with_name("alone")
        self.run("extract", self.pipeline, self.path, "--event", self.event, "--out", out)
        if self.pipeline == "ecal":
            return out.read_bytes()[32:]
        if self.pipeline == "ecal-clusters":
            return levee.hits(*np.loadtxt(out, delimiter=",", skiprows=1).T[3:])
        if self.pipeline == "reduce":
            return np.load(out).tobytes()
        if self.pipeline == "matrix-element":
            row = np.loadtxt(out, delimiter=",", skiprows=1)
            return levee.points(row[2:18].reshape(1, 4, 4), row[1], row[18:]).tobytes()
        return out.read_bytes()

    def damaged(self):
        return self.answer.of_events(self.answer["events"]["event"].tolist().index(self.event))


@pytest.fixture(scope="module", params=WRITERS)
def case(request, tmp_path_factory):
    pipeline, directory = request.param, tmp_path_factory.mktemp("case")
    event, kind = WRITERS[pipeline](directory / "input")
    arguments = ["--capture-dir", directory / "captures", "--enable-fault-switches"]
    server = Server(directory, arguments, "lanes: 1", programs=EXAMPLE_BIN if pipeline == "example" else BIN)
    try:
        with levee.Client(server.address) as client:
            answer = client.submit(pipeline, directory / "input", tables="all")
            yield Case(pipeline, directory / "input", event, kind, server, client, answer, server.get("/metrics"))
    finally:
        server.stop()


def products(result):
    columns = {f"{name}.{c}": table[c].tobytes() for name, table in result.products.items() for c in table.columns}
    if "compressed" in result:  # Its header has the event's number.
        columns["compressed.bytes"] = columns["compressed.bytes"][:16] + bytes(16) + columns["compressed.bytes"][32:]
    return columns


def test_these_are_all_and_the_example_is_not_shipped(client):
    assert {pipeline.name for pipeline in client.describe().pipelines} == set(WRITERS) - {"example"}


def test_the_example_finds_its_hits_in_the_reserve(start_server):
    samples = np.random.default_rng(1).integers(0, 1100, (3, 5000), np.uint16)
    samples[1] = 0
    with levee.Client(start_server(programs=EXAMPLE_BIN).address) as client:
        result = client.submit("example", samples)
    assert result["events"]["status"].tolist() == [levee.Status.RECOVERED, levee.Status.OK, levee.Status.RECOVERED]
    assert_array_equal([result["hits"]["event"], result["hits"]["channel"]], np.nonzero(samples >= 1000))


def test_the_damage_is_named_and_counted(case):
    assert [(error.event, error.kind) for error in case.answer.errors] == [(case.event, case.kind)]
    assert f'levee_errors_total{{pipeline="{case.pipeline}",kind="{case.kind}"}} 1\n' in case.metrics
    assert f'levee_kernel_seconds_count{{pipeline="{case.pipeline}"}} 0\n' not in case.metrics


def test_python_and_the_command_agree(case, tmp_path):
    Parity(case.server, case.client, tmp_path).of_files(case.pipeline, [case.path])


def test_the_answer_goes_into_a_root_file(case, tmp_path):
    levee.write_root(tmp_path / "out.root", case.answer)
    with uproot.open(tmp_path / "out.root") as file:
        assert file["Errors"]["event"].array().tolist() == [case.event]
        for name in set(case.answer.tables) - {"events", "errors"}:
            assert_array_equal(file["Events"][f"n{name}"].array(library="np"), case.answer[name].counts)


def test_the_event_is_shown_in_place_and_cut_out(case, tmp_path):
    shown = case.submit(case.path, "--event", case.event, check=False).stdout
    assert f"{case.pipeline}: 1 event " in shown
    assert f"  > {case.answer.errors[0].offset // 8 * 8:8}  " in shown

    case.run("extract", case.pipeline, case.path, "--event", case.event, "--out", tmp_path / "alone")
    alone = case.client.submit(case.pipeline, tmp_path / "alone", tables="all")
    assert [(error.kind, error.value) for error in alone.errors] == [(case.kind, case.answer.errors[0].value)]
    assert products(alone) == products(case.damaged())


def test_an_absent_event_is_named_and_replaces_no_file(case, tmp_path):
    for done in (
        case.submit(case.path, "--event", 9, "--out", tmp_path, check=False),
        case.run("extract", case.pipeline, case.path, "--event", 9, "--out", tmp_path / "alone", check=False),
    ):
        assert (done.returncode, "there is no event 9 among" in done.stderr) == (1, True)
    assert not any(tmp_path.iterdir())
    assert case.run("extract", case.pipeline, case.path, "--event=0", "--out", case.path, check=False).returncode == 2


def test_the_event_is_captured_and_replayed(case):
    capture = wait_for(lambda: sorted(case.path.with_name("captures").glob("*.capture")), "a capture")[0]
    shown = case.run("replay", capture, "--backend", BACKEND).stdout
    assert f"\n{case.kind}: " in shown
    assert "Reproduced here" in shown


def test_tritons_client_gets_the_same_bytes(case):
    raw = np.frombuffer(case.raw(), np.uint8)
    tensors = [triton.InferInput("raw", raw.shape, "UINT8").set_data_from_numpy(raw)]
    with triton.InferenceServerClient(case.server.address) as caller:
        answer = caller.infer(case.pipeline, tensors)
    damaged = case.damaged()
    status = damaged["events"]["status"].tolist()
    assert answer.as_numpy("events.status").tolist() == status
    assert answer.as_numpy("errors.offset").tolist() == [case.answer.errors[0].offset]
    for name, expected in products(damaged).items():
        start = 32 if name == "compressed.bytes" else 0
        assert answer.as_numpy(name).tobytes()[start:] == (
            b"" if status == [levee.Status.FAILED] else expected[start:]
        ), name


def test_with_every_buffer_full_the_reserve_gives_the_same_products(case, start_server):
    (info,) = [pipeline for pipeline in case.client.describe().pipelines if pipeline.name == case.pipeline]
    assert bool(info.buffers) == (case.pipeline not in ("reduce", "matrix-element")), "those have one row an event"
    if not info.buffers:
        return
    buffers = " ".join(f'buffers {{ name: "{buffer.name}" capacity: 1 }}' for buffer in info.buffers)
    config = f'lanes: 1 pipelines {{ name: "{case.pipeline}" {buffers} }}'
    with levee.Client(start_server(config=config, programs=case.server.programs).address) as client:
        healed = client.submit(case.pipeline, case.path, tables="all")
    assert {error.event for error in healed.errors if error.recovered} == set(healed["events"]["event"].tolist())
    assert [error.kind for error in healed.errors if not error.recovered] == [case.kind]
    assert products(healed) == products(case.answer)


def test_a_kernel_fault_costs_no_event(case):
    status = json.loads(case.run("status", "--json", "--server", case.server.address).stdout)
    before = case.server.metric("levee_worker_restarts_total")
    os.kill(int(status["workers"][0]["pid"]), signal.SIGUSR1)
    assert products(case.client.submit(case.pipeline, case.path, tables="all")) == products(case.answer)
    assert case.server.metric("levee_worker_restarts_total") == before + 1


def test_an_event_that_brings_down_a_worker_fails_alone(case):
    raw = case.raw()
    result = case.client.submit(case.pipeline, [raw, b"LEVEE-FAULT abort", raw], tables="all")
    assert [error.kind for error in result.errors] == [case.kind, "worker_crash", case.kind]
    assert products(result.of_events(0)) == products(result.of_events(2)) == products(case.damaged())
