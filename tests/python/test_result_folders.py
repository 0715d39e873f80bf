"""A killed or failed job destroys no earlier results, and a folder never mixes two jobs."""

import json
import subprocess

import pytest

from programs import BIN, run_levee
from tools import wait_for

LIST = ".levee-files"


def contents(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.is_file()}


def names_in(directory):
    return sorted(path.name for path in directory.iterdir())


def with_small_files(*arguments):
    """Runs the command under a limit on file sizes, which acts like a full disk."""
    command = ["prlimit", "--fsize=100000", BIN / "levee", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def raw(generate):
    return generate("ecal", "--events", 12, "--seed", 2)


@pytest.fixture
def job(server, generate, tmp_path):
    """The start of a command that writes to a folder with earlier results."""
    start = ["submit", "ecal", "--server", server.address, "--out", tmp_path / "out"]
    run_levee(*start, generate("ecal", "--events", 1))
    return start


def test_a_new_job_removes_the_earlier_tables_and_nothing_else(job, raw, tmp_path):
    (tmp_path / "out" / "notes.csv").write_text("mine")
    run_levee(*job, raw, "--tables", "sums", "--format", "npz")
    assert names_in(tmp_path / "out") == [LIST, "errors.npz", "events.npz", "manifest.json", "notes.csv", "sums.npz"]


def test_a_users_file_with_a_tables_name_is_neither_removed_nor_replaced(job, raw, tmp_path):
    own = tmp_path / "out" / "clusters.csv"
    own.write_text("event,mine\n")
    run_levee(*job, raw, "--tables", "sums")
    (tmp_path / "out" / "digis.csv").write_text("event,mine\n")
    earlier = contents(tmp_path / "out")
    done = run_levee(*job, raw, "--tables", "digis", check=False)
    assert (done.returncode, "digis.csv" in done.stderr) == (2, True)
    assert (contents(tmp_path / "out"), own.read_text()) == (earlier, "event,mine\n")


def test_a_list_reaches_no_file_outside_its_folder(job, raw, tmp_path):
    (tmp_path / "mine").touch()
    with (tmp_path / "out" / LIST).open("a") as names:
        names.write(f"../mine\n{tmp_path}/mine\n")
    run_levee(*job, raw)
    assert (tmp_path / "mine").exists()


def test_a_folder_without_a_list_is_not_mixed_and_loses_no_other_file(job, raw, tmp_path):
    (tmp_path / "out" / LIST).unlink()
    (tmp_path / "out" / "clusters.csv").write_text("my own notes")
    earlier = contents(tmp_path / "out")
    for other in (["--format", "npz"], ["--tables", "sums"]):
        done = run_levee(*job, raw, *other, check=False)
        assert (done.returncode, "digis.csv" in done.stderr, contents(tmp_path / "out")) == (2, True, earlier)
    run_levee(*job, raw)
    assert names_in(tmp_path / "out") == sorted([LIST, *earlier])
    assert (tmp_path / "out" / "clusters.csv").read_text() == "my own notes"


def test_a_table_that_no_job_wrote_is_not_replaced(server, raw, tmp_path):
    (tmp_path / "events.csv").write_text("event,mine\n")
    assert run_levee("submit", "ecal", raw, "--server", server.address, "--out", tmp_path, check=False).returncode == 2
    assert contents(tmp_path) == {"events.csv": b"event,mine\n"}


def test_decompress_and_submit_do_not_mix(server, generate, tmp_path):
    submit = ["submit", "tpc", generate("tpc", "--collisions", 1), "--server", server.address]
    first, back = tmp_path / "first", tmp_path / "back"
    decompress = ["decompress", first / "compressed.bin", "--out"]
    run_levee(*submit, "--tables", "compressed", "--out", first)
    run_levee(*decompress, back, "--format", "json")
    run_levee(*decompress, back)
    assert names_in(back) == [LIST, "clusters.csv", "manifest.json"]
    run_levee(*submit, "--format", "npz", "--out", back)
    assert not list(back.glob("*.csv"))
    assert run_levee(*decompress, back, check=False).returncode == 2

    run_levee(*decompress, first)
    assert {"clusters.csv", "compressed.bin", "events.csv"} <= set(names_in(first))
    tables = json.loads((first / "manifest.json").read_text())["tables"]
    assert tables["clusters"]["rows"] == len((first / "clusters.csv").read_text().splitlines()) - 1
    assert "compressed" in tables
    run_levee(*submit, "--tables", "tracks", "--format", "npz", "--out", first)
    assert {path.suffix for path in first.iterdir()} == {"", ".json", ".npz"}


@pytest.mark.parametrize(
    ("pipeline", "options"), [("reduce", {}), ("matrix-element", {}), ("ecal", {}), ("ecal", {"input": "fragments"})]
)
def test_an_empty_file_is_no_job(parity, pipeline, options):
    result = parity.of_bytes(pipeline, b"", options=options)
    assert (len(result), len(result.problems)) == (0, 1)


def test_generate_and_extract_replace_another_file_only_by_force(raw, tmp_path):
    out = tmp_path / "out.raw"
    for command in (["generate", "ecal", "--events", 1], ["extract", "ecal", raw, "--event", 2]):
        out.write_bytes(b"")
        run_levee(*command, "--out", out)
        run_levee(*command, "--out", out)
        made = out.read_bytes()
        other = made[:-1] + bytes([made[-1] ^ 1])
        out.write_bytes(other)
        done = run_levee(*command, "--out", out, check=False)
        assert (done.returncode, "--force" in done.stderr, contents(tmp_path)) == (1, True, {"out.raw": other})
        run_levee(*command, "--out", out, "--force")
        assert out.read_bytes() == made


@pytest.mark.parametrize("form", ["csv", "npz", "json"])
def test_a_failed_write_changes_nothing(job, raw, tmp_path, form):
    earlier = contents(tmp_path / "out")
    done = with_small_files(*job, raw, "--format", form)
    assert (done.returncode, "File too large" in done.stderr, "staging" in done.stderr) == (1, True, False)
    assert names_in(tmp_path / "out") == sorted(earlier)
    assert contents(tmp_path / "out") == earlier


def test_a_killed_job_changes_nothing_and_the_next_clears_up(job, raw, tmp_path):
    earlier = contents(tmp_path / "out")
    with subprocess.Popen([BIN / "levee", *map(str, job), "/dev/stdin"], stdin=subprocess.PIPE) as process:

        def has_written():
            process.stdin.write(raw.read_bytes()[32:])
            return list((tmp_path / "out").glob(".*/digis.csv"))

        wait_for(has_written, "the first table")
        process.kill()
    assert contents(tmp_path / "out") == earlier
    run_levee(*job, raw)
    assert names_in(tmp_path / "out") == sorted(earlier)


def test_an_incomplete_job_goes_beside_the_earlier_one(job, raw, tmp_path):
    earlier = contents(tmp_path / "out")
    done = run_levee(*job, raw, tmp_path / "absent", check=False)
    assert (done.returncode, "out.incomplete-1" in done.stderr) == (1, True)
    assert contents(tmp_path / "out") == earlier
    assert "file_unreadable" in (tmp_path / "out.incomplete-1" / "errors.csv").read_text()


@pytest.mark.parametrize(
    "command",
    [("conditions", "template", "--force", "."), ("generate", "ecal", "--force", "--out", "ecal_crystals.csv")],
)
def test_other_commands_also_write_aside(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ecal_crystals.csv").write_text("days of work")
    assert with_small_files(*command).returncode == 1
    assert names_in(tmp_path) == ["ecal_crystals.csv"]
    assert (tmp_path / "ecal_crystals.csv").read_text() == "days of work"


def test_rows_join_their_own_event_across_runs_and_files(server, client, generate, tmp_path):
    files = [generate("ecal", "--events", 2, "--occupancy", 0.1, "--run", run, "--seed", run) for run in (5, 6)]
    digis = client.submit("ecal", [*files, files[0]], tables="digis.s5")["digis"]
    keys = sorted(set(zip(*(digis[name].tolist() for name in ("entry", "run", "event")), strict=True)))
    assert keys == [(0, 5, 1), (1, 5, 2), (2, 6, 1), (3, 6, 2), (4, 5, 1), (5, 5, 2)]
    for out, order in (("one", files), ("other", files[::-1])):
        run_levee("submit", "ecal", *order, "--tables", "digis", "--server", server.address, "--out", tmp_path / out)
    run_levee("compare", tmp_path / "one", tmp_path / "other")


def test_compare_fails_without_an_expected_column(tmp_path):
    (tmp_path / "actual.csv").write_text("event,time\n1,2\n")
    (tmp_path / "expected.csv").write_text("event,time,energy\x1b\n1,2,3\n")
    compare = ["compare", tmp_path / "actual.csv", tmp_path / "expected.csv"]
    done = run_levee(*compare, check=False)
    assert (done.returncode, "missing: energy\\x1b" in done.stdout) == (1, True)
    run_levee(*compare, "--subset")
