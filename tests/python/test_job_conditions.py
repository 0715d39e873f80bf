"""A job has one set of conditions, and real data never gets the built-in constants unasked."""

import numpy as np
import pytest

import levee
from programs import BACKEND, run_levee


def write_scale(directory, gev_per_count):
    directory.mkdir(exist_ok=True)
    (directory / "ecal_global.csv").write_text(f"subdet,name,index,value\nEB,adc_to_gev,0,{gev_per_count}\n")
    return directory


@pytest.fixture
def same_events(generate, tmp_path):
    (tmp_path / "same.raw").write_bytes(generate("ecal", "--events", 1, "--occupancy", 0.1).read_bytes()[32:] * 60)
    return tmp_path / "same.raw"


def energies_from_both_clients(addresses, path, conditions=""):
    flags = ["--tables", "sums", "--batch-kib", 1, "--format", "npz", "--out", path.with_name("out")]
    run_levee(
        "submit", "ecal", path, "--server", addresses, *flags, *(["--conditions", conditions] if conditions else [])
    )
    yield np.load(path.with_name("out") / "sums.npz")["max_energy"]
    with levee.Client(addresses, batch_events=1) as client:
        yield client.submit("ecal", path, tables="sums", conditions=conditions)["sums"]["max_energy"]


def test_the_first_answer_pins_the_set_on_every_server(server, start_server, same_events, tmp_path):
    other = start_server("--conditions", write_scale(tmp_path / "set", 5))
    for energies in energies_from_both_clients(f"{server.address},{other.address}", same_events):
        assert (len(energies), len(set(energies))) == (60, 1)


def test_a_server_without_the_set_is_passed_over(server, start_server, same_events, tmp_path):
    other = start_server("--conditions", f"mine={write_scale(tmp_path / 'set', 5)}")
    for energies in energies_from_both_clients(f"{server.address},{other.address}", same_events, "mine"):
        assert len(energies) == 60


def test_an_edited_directory_is_not_taken_for_the_loaded_set(start_server, same_events, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    server = start_server("--conditions", f"mine={write_scale(tmp_path / 'mine', 5)}")
    job = ["submit", "ecal", same_events, "--server", server.address, "--conditions", "mine"]
    run_levee(*job)
    write_scale(tmp_path / "mine", 6)
    done = run_levee(*job, check=False)
    assert (done.returncode, "has the contents of mine" in done.stderr) == (1, True)


def test_python_takes_a_directory_as_the_command_does(start_server, server, same_events, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    other = start_server("--conditions", f"mine={write_scale(tmp_path / 'mine', 5)}")
    addresses = f"{server.address},{other.address}"

    def outcomes(name):
        done = run_levee("submit", "ecal", same_events, "--server", addresses, "--conditions", name, check=False)
        with levee.Client(addresses) as client:
            try:
                return done.returncode, client.submit("ecal", same_events, tables="sums", conditions=name).conditions
            except levee.LeveeError as error:
                return done.returncode, str(error)

    assert outcomes("mine") == outcomes(write_scale(tmp_path / "copy", 5)) == (0, "mine")
    (tmp_path / "copy" / "ECAL crystals.csv.gz").touch()
    write_scale(tmp_path / "mine", 6)
    (tmp_path / "default").mkdir()
    assert outcomes("default") == (0, "default")
    (tmp_path / "default" / "notes").touch()
    for name, cause in (("mine", "has the contents of mine"), ("copy", "would not be read"), ("default", "holds none")):
        status, message = outcomes(name)
        assert (status, cause in message) == (1, True)


def test_the_cause_of_a_failed_job_is_an_error_that_fails_events(server, client, generate):
    real = generate("ecal", "--events", 2, "--run", 380000, "--damage", "crystal_range", "--damaged-fraction", 1)
    done = run_levee("submit", "ecal", real, "--server", server.address, "--tables", "sums", check=False)
    (problem,) = client.submit("ecal", real, tables="sums").problems
    assert problem.startswith("every event failed, most with no_conditions")
    assert problem in done.stderr


def test_check_names_a_table_that_no_pipeline_reads(tmp_path):
    (write_scale(tmp_path, 5) / "crystals.csv").write_text("detid\n")
    assert "crystals.csv" in run_levee("conditions", "check", tmp_path).stdout


def test_real_data_needs_a_set_but_its_summary_does_not(server, generate, tmp_path):
    real = generate("ecal", "--events", 4, "--run", 380000, "--damage", "tower_sync", "--damaged-fraction", 0.25)
    summary = run_levee("submit", "ecal", real, "--server", server.address)
    assert "3 ok, 0 recovered, 1 degraded" in summary.stdout
    assert "levee conditions template" in summary.stderr

    done = run_levee("submit", "ecal", real, "--server", server.address, "--out", tmp_path / "out", check=False)
    assert (done.returncode, "no_conditions" in done.stderr) == (1, True)
    assert len((tmp_path / "out" / "rechits.csv").read_text().splitlines()) == 1

    run_levee("conditions", "template", tmp_path / "set")
    chosen = run_levee("submit", "ecal", real, "--local", "--backend", BACKEND, "--conditions", tmp_path / "set")
    assert "3 ok, 0 recovered, 1 degraded" in chosen.stdout
    assert "rechits" in chosen.stdout


def test_a_set_name_in_latin_1_gets_the_usual_refusal(server, tmp_path):
    done = run_levee("conditions", "load", "caf\udce9", tmp_path, "--server", server.unix_address, check=False)
    assert (done.returncode, len(done.stderr.splitlines()), "name" in done.stderr) == (1, 1, True)


def test_an_option_in_latin_1_is_refused_by_name(server, generate):
    job = ["submit", "matrix-element", generate("matrix-element", "--events", 3), "--server", server.address]
    done = run_levee(*job, "--option", "card=caf\udce9", check=False)
    assert (done.returncode, done.stderr.count("\n"), "option card" in done.stderr) == (2, 1, True)
