"""NVIDIA's unmodified tritonclient and perf_analyzer against a real server."""

import csv
import json
import os
import struct
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import numpy as np
import pytest
import tritonclient.grpc as triton
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2, service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException
from tritonclient.utils import shared_memory as shm

from programs import run_levee

VALUES = np.arange(1, 101, dtype=np.float64)


@pytest.fixture
def caller(server):
    with triton.InferenceServerClient(server.address) as connected:
        yield connected


@pytest.fixture
def local_caller(server):
    with triton.InferenceServerClient(server.unix_address) as connected:
        yield connected
        connected.unregister_system_shared_memory()


@pytest.fixture
def segment():
    """A key, and the handle of 4096 bytes of system shared memory."""
    key = f"/levee-test-{uuid.uuid4()}"
    handle = shm.create_shared_memory_region("unused", key, 4096)
    yield key, handle
    shm.destroy_shared_memory_region(handle)


def tensor(name, data):
    values = np.frombuffer(data, dtype=np.uint8)
    return triton.InferInput(name, values.shape, "UINT8").set_data_from_numpy(values)


def infer(caller, model, raw, options=None, outputs=(), **settings):
    inputs = [tensor("raw", raw)] + ([] if options is None else [tensor("options", options.encode())])
    return caller.infer(model, inputs[::-1], outputs=[triton.InferRequestedOutput(o) for o in outputs], **settings)


def frd_events(path):
    data = path.read_bytes()
    at = struct.unpack_from("<H", data, 8)[0] if data.startswith(b"RAW_") else 0
    while at < len(data):
        end = at + 24 + struct.unpack_from("<I", data, at + 16)[0]
        yield data[at:end]
        at = end


def test_the_server_describes_itself_and_its_models(server, caller, tmp_path):
    assert caller.is_server_live()
    assert caller.is_server_ready()
    assert server.get("/v2/health/ready") == server.get("/v2/health/live") == "ready\n"
    assert {"statistics", "system_shared_memory"} <= set(caller.get_server_metadata().extensions)
    assert not caller.is_model_ready("hcal")
    assert not caller.is_model_ready("ecal", "2")
    run_levee("describe", "--server", server.address, "--triton-models", tmp_path)

    names = [model.name for model in caller.get_model_repository_index().models]
    assert sorted(names) == ["ecal", "ecal-clusters", "matrix-element", "reduce", "tpc", "tpc-decompress"]
    for name in names:
        assert caller.is_model_ready(name)
        config, metadata = caller.get_model_config(name).config, caller.get_model_metadata(name, "1")
        assert text_format.Parse((tmp_path / name / "config.pbtxt").read_text(), model_config_pb2.ModelConfig()) == (
            text_format.Parse(text_format.MessageToString(config), model_config_pb2.ModelConfig())
        )
        assert [(i.name, i.optional) for i in config.input] == [("raw", False), ("options", True)]
        assert [(o.name, model_config_pb2.DataType.Name(o.data_type)) for o in config.output] == [
            (o.name, f"TYPE_{o.datatype}") for o in metadata.outputs
        ]
        assert caller.get_inference_statistics(name).model_stats[0].version == "1"


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_ecal_events_get_what_the_command_gets(server, caller, generate, tmp_path, compression):
    path = generate("ecal", "--events", 4, "--damage", "gain_zero,tower_sync", "--damaged-fraction", 0.5)
    run_levee("submit", "ecal", path, "--server", server.address, "--tables=all", "--format=npz", "--out", tmp_path)
    answers = [infer(caller, "ecal", raw, compression_algorithm=compression) for raw in frd_events(path)]

    assert [answer.as_numpy("events.status")[0] for answer in answers] == [0, 2, 0, 2]
    types = {output.name: output.datatype for output in caller.get_model_metadata("ecal").outputs}
    by_name = ("response.interval_hashes", "response.built_in", "events.calibration", "cleaning", "cluster", "super")
    types = {name: datatype for name, datatype in types.items() if not name.startswith(by_name)}
    assert {output.name: output.datatype for output in answers[0].get_response().outputs} == types
    assert b"ecal_endcap_map.csv" in answers[0].as_numpy("response.notices").tobytes()
    for table in ("digis", "amplitudes", "pileup", "rechits", "sums"):
        with np.load(tmp_path / f"{table}.npz") as expected:
            for column in set(expected) - {"event", "run", "entry"}:
                got = np.concatenate([answer.as_numpy(f"{table}.{column}") for answer in answers])
                assert got.tobytes() == expected[column].tobytes()
    with np.load(tmp_path / "errors.npz") as expected:
        assert [fed for answer in answers for fed in answer.as_numpy("errors.fed")] == list(expected["fed"])


def test_a_broken_event_is_an_answer_and_its_capture_has_its_number(start_server, generate, tmp_path):
    server = start_server("--capture-dir", tmp_path)
    raw = list(frd_events(generate("ecal", "--events", 3)))[2]
    with triton.InferenceServerClient(server.address) as caller:
        answer = infer(caller, "ecal", raw[:-1] + b"\0", outputs=["events.status", "rechits.energy"], request_id="7")
    assert answer.get_response().id == "7"
    assert list(answer.as_numpy("events.status")) == [3]
    assert answer.as_numpy("rechits.energy").shape == (0,)
    server.process.terminate()
    server.process.wait()
    assert len(list(tmp_path.glob("ecal-1-3-*.capture"))) == 1


def test_options_choose_the_process_and_cut_the_input_into_events(caller):
    points = np.array(
        [[0.118, 500, 0, 0, 500, 500, 0, 0, -500, 500, x, y, 0, 500, -x, -y, 0] for x, y in [(300, 400), (1, 2)]]
    )
    options = f"process=e+ e- > mu+ mu-\r\n event_bytes = {points[0].nbytes};conditions=default\0\0"
    answer = infer(caller, "matrix-element", points.tobytes(), options)
    assert list(answer.as_numpy("events.status")) == [0, 3]
    assert list(answer.as_numpy("matrix_elements.event_offsets")) == [0, 1, 1]
    assert answer.as_numpy("matrix_elements.me2")[0] > 0


def test_a_tpc_frame_gives_its_clusters(caller, server, generate, tmp_path):
    path = generate("tpc")
    run_levee("submit", "tpc", path, "--server", server.address, "--tables=clusters", "--format=npz", "--out", tmp_path)
    answer = infer(caller, "tpc", path.read_bytes(), "", ["clusters.q_tot"])
    with np.load(tmp_path / "clusters.npz") as expected:
        assert len(expected["q_tot"]) > 0
        assert np.array_equal(answer.as_numpy("clusters.q_tot"), expected["q_tot"])


@pytest.mark.parametrize(
    ("model", "options", "outputs", "message"),
    [
        ("hcal", "", [], 'no model "hcal"; it has ecal'),
        ("reduce", "", ["sums.mean"], 'no output "sums.mean"; it has sums.count'),
        ("reduce", "", ["mean"], "the tables are events, errors, sums"),
        ("reduce", "", ["sums.min", "sums.min"], "sums.min twice"),
        ("reduce", "float32", [], "it takes NAME=VALUE"),
        ("reduce", "type=float32", [], "dtype"),
        ("reduce", "dtype=int32;dtype=int64", [], '"dtype" twice'),
        ("reduce", "conditions=other", [], "default"),
        ("reduce", "event_bytes=7", [], "no multiple of event_bytes"),
        ("reduce", "event_bytes=0", [], "above 0"),
        ("reduce", " " * 5000, [], "the limit is 4096"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_name_or_option_gets_a_message(caller, model, options, outputs, message):
    with pytest.raises(InferenceServerException, match=message):
        infer(caller, model, VALUES.tobytes(), options, outputs)


@pytest.mark.parametrize(
    ("inputs", "contents", "message"),
    [
        ([("raw", "UINT8", [9])], [bytes(8)], r"shape \[9\], but 8 bytes"),
        ([("raw", "UINT8", [-1])], [bytes(8)], r"shape \[-1\]"),
        ([("raw", "UINT8", [1, 8])], [bytes(8)], "one dimension"),
        ([("raw", "FP64", [1])], [bytes(8)], 'has to be UINT8, not "FP64"'),
        ([("data", "UINT8", [8])], [bytes(8)], 'no input "data"; it has raw and options'),
        ([("options", "UINT8", [0])], [b""], "needs the input raw"),
        ([("raw", "UINT8", [8])] * 2, [bytes(8)] * 2, "twice"),
        ([("raw", "UINT8", [8])], [bytes(8)] * 2, "more raw_input_contents"),
        ([("raw", "UINT8", [8])], [], "but 0 bytes"),
    ],
)
def test_a_wrong_tensor_gets_a_message(server, inputs, contents, message):
    tensors = [{"name": name, "datatype": datatype, "shape": shape} for name, datatype, shape in inputs]
    request = service_pb2.ModelInferRequest(model_name="reduce", inputs=tensors, raw_input_contents=contents)
    with grpc.insecure_channel(server.address) as channel, pytest.raises(grpc.RpcError, match=message):
        service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)


def test_typed_contents_are_read(server):
    raw = {"name": "raw", "datatype": "UINT8", "shape": [800], "contents": {"uint_contents": list(VALUES.tobytes())}}
    request = service_pb2.ModelInferRequest(model_name="reduce", inputs=[raw], outputs=[{"name": "sums.sum"}])
    with grpc.insecure_channel(server.address) as channel:
        answer = service_pb2_grpc.GRPCInferenceServiceStub(channel).ModelInfer(request)
    assert answer.raw_output_contents == [struct.pack("<d", 5050)]


def test_a_call_that_is_not_served_says_so(caller):
    with pytest.raises(InferenceServerException, match=r"Levee does not serve .*RepositoryModelLoad"):
        caller.load_model("ecal")


def test_statistics_and_counters_follow_the_requests(start_server):
    server = start_server()
    with triton.InferenceServerClient(server.address) as caller:
        for _ in range(3):
            infer(caller, "reduce", VALUES.tobytes(), "event_bytes=400")
        with pytest.raises(InferenceServerException):
            infer(caller, "reduce", b"", outputs=["nothing"])
        model = caller.get_inference_statistics("reduce").model_stats[0]
    stats = model.inference_stats
    assert (model.inference_count, model.execution_count, stats.queue.count, stats.fail.count) == (6, 3, 3, 1)
    for name, value in [("count", 6), ("exec_count", 3), ("request_success", 3), ("request_failure", 1)]:
        assert server.metric(f'nv_inference_{name}{{model="reduce",version="1"') == value
    assert server.metric('nv_inference_queue_duration_us{model="reduce"') == stats.queue.ns // 1000


def infer_in_shared_memory(caller, input_offset=0, output_bytes=8):
    raw = triton.InferInput("raw", [800], "UINT8").set_shared_memory("region", 800, input_offset)
    total = triton.InferRequestedOutput("sums.sum")
    total.set_shared_memory("region", output_bytes, 1024)
    inputs = [raw, tensor("options", b"dtype=float64")]
    return caller.infer("reduce", inputs, outputs=[total, triton.InferRequestedOutput("sums.count")])


def test_system_shared_memory_carries_inputs_and_outputs(local_caller, segment):
    key, handle = segment
    shm.set_shared_memory_region(handle, [VALUES], offset=64)
    local_caller.register_system_shared_memory("region", key, 2048, offset=56)
    assert local_caller.get_system_shared_memory_status().regions["region"].key == key
    answer = infer_in_shared_memory(local_caller, input_offset=8)
    assert list(answer.as_numpy("sums.count")) == [100]
    assert list(shm.get_contents_as_numpy(handle, np.float64, [1], offset=56 + 1024)) == [5050]


def test_callers_do_not_share_the_names_of_their_regions(server, local_caller, segment):
    key, handle = segment
    shm.set_shared_memory_region(handle, [VALUES])
    local_caller.register_system_shared_memory("region", key, 2048)
    other_job = f"""
import tritonclient.grpc as triton
caller = triton.InferenceServerClient({server.unix_address!r})
assert not caller.get_system_shared_memory_status().regions
caller.unregister_system_shared_memory()
caller.register_system_shared_memory("region", {key!r}, 2048, offset=2048)
"""
    subprocess.run([sys.executable, "-c", other_job], check=True)
    infer_in_shared_memory(local_caller)
    assert list(shm.get_contents_as_numpy(handle, np.float64, [1], offset=1024)) == [5050]


def test_parameters_with_levees_names_are_honoured_or_refused(caller):
    with pytest.raises(InferenceServerException, match="v2"):
        infer(caller, "reduce", VALUES.tobytes(), parameters={"conditions": "v2"})
    answer = infer(caller, "reduce", bytes(8), parameters={"dtype": "int32", "job": "of another program"})
    assert list(answer.as_numpy("sums.count")) == [2]


def test_system_shared_memory_is_checked(server, caller, local_caller, segment):
    key, _ = segment

    def refused(message, call, *arguments, **settings):
        with pytest.raises(InferenceServerException, match=message):
            call(*arguments, **settings)

    refused("is registered", infer_in_shared_memory, local_caller)
    refused("Unix socket", caller.register_system_shared_memory, "region", key, 2048)
    refused("cannot open", local_caller.register_system_shared_memory, "region", key + "-absent", 2048)
    refused("has 4096 bytes", local_caller.register_system_shared_memory, "region", key, 2048, offset=2049)
    local_caller.register_system_shared_memory("region", key, 2048)
    refused("already registered", local_caller.register_system_shared_memory, "region", key, 2048)
    refused("Unix socket", infer_in_shared_memory, caller)
    refused("does not hold 800", infer_in_shared_memory, local_caller, input_offset=1249)
    refused("the limit is 7", infer_in_shared_memory, local_caller, output_bytes=7)
    for size in (1024, 0):
        os.truncate(f"/dev/shm{key}", size)
        refused("has shrunk", infer_in_shared_memory, local_caller)
    assert list(infer(caller, "reduce", VALUES.tobytes()).as_numpy("sums.sum")) == [5050]
    assert server.metric('levee_pool_used{pool="input_bytes"}') == 0


@pytest.mark.parametrize("mode", [["--async"], ["--shared-memory=system", "--output-shared-memory-size=200000"]])
def test_perf_analyzer_measures_ecal(server, generate, tmp_path, mode):
    tools = Path(sys.prefix) / "perf-analyzer"
    if not tools.exists():
        pytest.skip("./run venv has not installed perf_analyzer")
    raw = list(next(frd_events(generate("ecal", "--events", 3))))
    inputs = {"raw": {"content": raw, "shape": [len(raw)]}, "options": {"content": [32], "shape": [1]}}
    (tmp_path / "input.json").write_text(json.dumps({"data": [inputs]}))
    command = [tools / "bin/perf_analyzer", "-i", "grpc", "-u", server.unix_address, "-m", "ecal", *mode]
    command += ["--input-data", tmp_path / "input.json", "-f", tmp_path / "report.csv", "--concurrency-range=2"]
    command += ["--measurement-mode=count_windows", "--measurement-request-count=3", "--stability-percentage=999"]
    before = server.metric('levee_events_total{pipeline="ecal",status="ok"}')
    done = subprocess.run(
        command, env={"LD_LIBRARY_PATH": tools / "nvidia/cuda_runtime/lib"}, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    with (tmp_path / "report.csv").open() as report:
        assert float(next(csv.DictReader(report))["Inferences/Second"]) > 0
    assert server.metric('levee_events_total{pipeline="ecal",status="ok"}') >= before + 9


def sleeping_call(server, milliseconds):
    raw = triton.InferInput("raw", [1024], "UINT8")
    raw.set_data_from_numpy(np.frombuffer(f"LEVEE-FAULT sleep {milliseconds}".encode().ljust(1024), np.uint8))
    with triton.InferenceServerClient(server.address) as connected:
        return connected.infer("reduce", [raw]).as_numpy("events.status")[0]


def test_a_busy_server_lets_callers_wait_and_counts_each_once(start_server):
    server = start_server("--enable-fault-switches", config="max_requests: 2")
    with ThreadPoolExecutor(12) as callers:
        assert list(callers.map(lambda _: sleeping_call(server, 50), range(12))) == [0] * 12
    assert server.metric("levee_requests_total") == 12


def test_a_batchs_time_counts_for_each_of_its_requests(start_server):
    server = start_server("--enable-fault-switches", config="lanes: 1")
    with ThreadPoolExecutor(8) as callers:
        list(callers.map(lambda _: sleeping_call(server, 100), range(8)))
    assert server.metric("nv_inference_exec_count") < 8
    assert server.metric("nv_inference_compute_infer_duration_us") > server.metric("levee_kernel_seconds_sum") * 1e6 + 1
