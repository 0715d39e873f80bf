"""A server's configuration and conditions, as people save them."""

import json

import pytest

from programs import run_levee

CONFIG = "# Mine\nlanes: 1\nmax_request_events: 12000\n"


def describe(path):
    return run_levee("describe", "--json", "--local", "--backend", "cpu", "--config", path, check=False)


@pytest.mark.parametrize("text", ["\ufeff" + CONFIG, CONFIG.replace("\n", "\r\n"), CONFIG.replace("\n", "\r")])
def test_a_configuration_with_any_line_ends(tmp_path, text):
    (tmp_path / "config").write_bytes(text.encode())
    assert int(json.loads(describe(tmp_path / "config").stdout)["limits"]["max_request_events"]) == 12000


def test_a_configuration_in_utf16_is_refused_as_such(tmp_path):
    (tmp_path / "config").write_bytes(CONFIG.encode("utf-16"))
    assert "UTF-16" in describe(tmp_path / "config").stderr


@pytest.mark.parametrize(
    "name", ["Known_Faults.CSV", "known_faults.csv.txt", "known_faults.xlsx", "known-faults (1).csv"]
)
def test_a_misnamed_file_of_conditions_is_refused_unless_the_right_one_is_there(tmp_path, name):
    (tmp_path / "tpc_pad_gains.csv").write_text("sector,row,pad,gain\n")
    (tmp_path / name).write_text("kind,fed\n")
    done = run_levee("conditions", "check", tmp_path, check=False)
    assert (done.returncode, f"{name} would not be read" in done.stderr) == (1, True)
    (tmp_path / "known_faults.csv").write_text("kind,fed\n")
    run_levee("conditions", "check", tmp_path)
