"""A job of many files resumes after a kill, and can be spread over the workers of a cluster."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import pyarrow.parquet
import pytest

import levee
from programs import BIN, ROOT, run_levee

FILE_HEADER_BYTES = 32


def contents_of(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Job:
    """This job can be stopped in the middle of its last input."""

    def __init__(self, directory, server, pipeline, inputs, *flags):
        self.files = [directory / f"{number}.raw" for number in range(len(inputs))]
        self.inputs = inputs
        self.out = directory / "out"
        self.words = ["submit", pipeline, *self.files, "--server", server.address, *flags]
        for path, data in zip(self.files, inputs, strict=True):
            if data is not None:
                path.write_bytes(data)

    def run(self, *flags, out=None):
        return run_levee(*self.words, *flags, "--out", out or self.out, check=False)

    def inputs_done(self):
        with contextlib.suppress(FileNotFoundError):
            return len(json.loads((self.out / ".levee-unfinished/manifest.json").read_text())["inputs"])
        return 0

    def stop_in_last_input(self, how=signal.SIGKILL):
        """Meanwhile that input is a pipe that repeats its events, so that the job has rows beyond its checkpoint."""
        self.files[-1].unlink()
        os.mkfifo(self.files[-1])
        command = [BIN / "levee", *self.words, "--out", self.out]
        with (
            subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
            self.files[-1].open("wb", buffering=0) as pipe,
        ):
            deadline = time.monotonic() + 60
            while self.inputs_done() < len(self.files) - 1 and time.monotonic() < deadline:
                pipe.write(self.inputs[-1])
                time.sleep(0.03)
            process.send_signal(how)
            process.wait(60)
        assert self.inputs_done() == len(self.files) - 1
        self.files[-1].unlink()
        self.files[-1].write_bytes(self.inputs[-1])

    def assert_as_if_unbroken(self, *flags):
        self.run(*flags, out=self.out.with_name("unbroken"))
        assert contents_of(self.out) == contents_of(self.out.with_name("unbroken"))


@pytest.fixture
def raw(generate):
    damage = "--damage", "gain_zero", "--damaged-fraction", 0.5
    return [generate("ecal", "--events", 3, "--occupancy", 0.02, "--seed", seed, *damage) for seed in (1, 2, 3)]


@pytest.fixture
def ecal_inputs(raw):
    return [path.read_bytes()[FILE_HEADER_BYTES:] for path in raw]


@pytest.mark.parametrize("file_format", ["csv", "json", "npz", "arrow"])
def test_a_killed_job_resumes_with_the_bytes_of_an_unbroken_one(server, ecal_inputs, file_format, tmp_path):
    job = Job(tmp_path, server, "ecal", ecal_inputs, "--tables", "rechits", "--format", file_format, "--with-file")
    job.stop_in_last_input()
    said = job.run("--resume")
    assert said.returncode == 0
    assert "Resuming after 2 of 3 inputs, with 6 events" in said.stdout
    assert "ecal: 3 events" in said.stdout
    job.assert_as_if_unbroken()


def test_a_resumed_job_keeps_its_problems_and_the_numbers_of_its_frames(server, generate, tmp_path):
    frames = [generate("tpc", "--collisions", 1, "--orbits", 1, "--seed", seed).read_bytes() for seed in (1, 2)]
    job = Job(tmp_path, server, "tpc", [frames[0], None, frames[1], frames[0]], "--tables", "compressed")
    job.stop_in_last_input()
    said = job.run()
    assert (said.returncode, "Resuming after 3" in said.stdout, "1.raw" in said.stderr) == (1, True, True)
    job.assert_as_if_unbroken()
    inputs = json.loads((job.out / "manifest.json").read_text())["inputs"]
    assert [entry["entries"] for entry in inputs] == [[[0, 1]], [], [[1, 2]], [[2, 3]]]


def test_an_interrupted_job_resumes_unless_its_tables_were_edited(server, ecal_inputs, tmp_path):
    job = Job(tmp_path, server, "ecal", ecal_inputs, "--tables", "sums")
    job.stop_in_last_input(signal.SIGINT)
    assert not json.loads((job.out / "manifest.json").read_text())["complete"]
    published = (job.out / "sums.csv").stat()
    os.utime(job.out / "sums.csv", (published.st_atime, published.st_mtime + 60))
    assert '"sums.csv" has been changed' in job.run("--resume").stderr
    os.utime(job.out / "sums.csv", ns=(published.st_atime_ns, published.st_mtime_ns))
    assert "Resuming after 2" in job.run("--resume").stdout
    job.assert_as_if_unbroken()


def test_a_checkpoint_with_a_number_that_is_no_count_is_refused(server, ecal_inputs, tmp_path):
    job = Job(tmp_path, server, "ecal", ecal_inputs, "--tables", "sums")
    job.stop_in_last_input()
    path = job.out / ".levee-unfinished/manifest.json"
    checkpoint = path.read_text()
    for number in ("-6", "6.5", "1e300"):
        path.write_text(checkpoint.replace('"events_read": 6', f'"events_read": {number}'))
        said = job.run("--resume")
        assert (said.returncode, "manifest.json is damaged" in said.stderr) == (2, True)


def test_another_job_is_never_mixed_in(start_server, ecal_inputs, tmp_path):
    server = start_server()
    job = Job(tmp_path, server, "ecal", ecal_inputs, "--tables", "sums")
    job.stop_in_last_input()

    def refusal(*flags):
        said = job.run("--resume", *flags)
        assert (said.returncode, job.inputs_done()) == (2, 2)
        return said.stderr

    assert "the option max_passes" in refusal("--option", "max_passes=9")
    assert "the table rechits" in refusal("--tables", "rechits")
    assert "--format" in refusal("--format", "npz")
    assert "--run" in refusal("--run", 1)
    job.files[1].write_bytes(ecal_inputs[1][:-1] + b"\x01")
    assert "1.raw has changed" in refusal()
    job.files[1].write_bytes(ecal_inputs[1])
    (tmp_path / "set").mkdir()
    (tmp_path / "set/ecal_global.csv").write_text("subdet,name,index,value\nEB,adc_to_gev,0,0.05\n")
    run_levee("conditions", "load", "default", tmp_path / "set", "--server", server.unix_address)
    assert "its conditions" in refusal()
    assert "starts from the first input" in job.run().stderr
    job.assert_as_if_unbroken()


def test_a_file_beside_its_gzipped_copy_gets_a_notice(server, client, raw, tmp_path):
    files = [shutil.copy(raw[0], tmp_path / name) for name in ("run1.raw", "run1.raw.gz")]
    notice = f"{files[1]} seems to repeat {files[0]}, so its events may count twice"
    assert notice in run_levee("submit", "ecal", *files, "--tables", "digis", "--server", server.address).stderr
    assert notice in client.submit("ecal", files, tables="digis").notices


def test_dask_workers_and_two_servers_give_the_tables_of_one_process(server, start_server, client, raw, tmp_path):
    other = start_server()
    files = [*raw, *(shutil.copy(path, tmp_path / f"copy{number}.raw") for number, path in enumerate(raw))]
    example = [sys.executable, ROOT / "client/example/dask_files.py", "ecal", *files, "--tables", "rechits,sums"]
    servers = f"{server.address},{other.address}"
    subprocess.run([*example, "--server", servers, "--out", tmp_path / "spread"], check=True, timeout=240)
    assert 0 < other.metric("levee_events_total") < 18
    levee.write_parquet(tmp_path / "alone", client.stream("ecal", files, tables="rechits,sums"))
    for name in ("events", "errors", "rechits", "sums"):
        spread, alone = (pyarrow.parquet.read_table(tmp_path / f"{job}/{name}.parquet") for job in ("spread", "alone"))
        assert spread.num_rows > 0
        assert spread.equals(alone)
    assert (tmp_path / "spread/manifest.json").read_text() == (tmp_path / "alone/manifest.json").read_text()


def test_chained_jobs_number_their_frames_as_one_job_does(client, generate):
    frames = [generate("tpc", "--collisions", 1, "--orbits", 1, "--seed", seed) for seed in (1, 2)]
    apart = [client.submit("tpc", frame, tables="compressed") for frame in frames]
    chained, whole = levee.concatenate(levee.chain_jobs(apart)), client.submit("tpc", frames, tables="compressed")
    assert chained["compressed"].to_arrow().equals(whole["compressed"].to_arrow())
    assert chained.manifest == whole.manifest
    rounded = client.submit("tpc", frames[1], tables="compressed", options={"compression": "rounded"})
    with pytest.raises(levee.LeveeError, match="different options"):
        list(levee.chain_jobs([apart[0], rounded]))
