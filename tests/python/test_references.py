"""The manual's lists of metrics, errors and log lines against the code, in both directions."""

import json
import re
import subprocess
import sys
from collections import defaultdict

from mock_nvidia import with_mock_gpu
from programs import ROOT, run_levee
from tools import wait_for


def quoted(text):
    return re.findall(r"`([\w.]+)`", text)


def tables_of(page):
    """Each table as its heading's cells and its rows' cells."""
    for table in re.findall(r"(?:^\|.*\n)+", (ROOT / "docs" / page).read_text(), re.MULTILINE):
        heading, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
        yield heading, rows


def first_column(page, heading):
    (rows,) = (rows for cells, rows in tables_of(page) if cells == heading)
    return {name for row in rows for name in quoted(row[0])}


def sources(folder):
    return {path: path.read_text() for path in (ROOT / folder).rglob("*") if path.suffix in (".cc", ".h")}


def documented_metrics():
    """By name: the type, and for each label its values, or None if the page does not list them."""
    metrics = {}
    for heading, rows in tables_of("reference/metrics.md"):
        if not heading[0].startswith("`"):
            continue
        prefix, *common = quoted(heading[0])
        for names, kind, labels, _ in rows:
            own = {quoted(labels)[0]: set(quoted(labels)[1:]) or None} if labels else {}
            metrics |= {prefix + name: (kind, dict.fromkeys(common) | own) for name in quoted(names)}
    return metrics


def test_the_metrics_are_those_of_the_manual(start_server, tmp_path):
    server = start_server(**with_mock_gpu(tmp_path))
    wait_for(lambda: server.metric("levee_gpu_"), "a reading of the GPU")
    text = server.get("/metrics")
    types = dict(re.findall(r"^# TYPE (\w+) (\w+)$", text, re.MULTILINE))
    documented = documented_metrics()
    assert types == {name: kind for name, (kind, _) in documented.items()}
    for name, (kind, labels) in documented.items():
        values = defaultdict(set)
        for series in re.findall(rf"^{name}{'_sum' * (kind == 'histogram')}{{(.*)}}", text, re.MULTILINE):
            for label, value in re.findall(r'(\w+)="([^"]*)"', series):
                values[label].add(value)
        assert {label: labels.get(label) and seen for label, seen in values.items()} == labels, name


def test_a_records_columns_are_those_of_the_manual(server):
    tables = json.loads(run_levee("describe", "--json", "--server", server.address).stdout)["common_tables"]
    (columns,) = ({column["name"] for column in table["columns"]} for table in tables if table["name"] == "errors")
    assert first_column("reference/errors.md", ["Column", "Meaning"]) == columns - {"event"}


def test_the_generated_files_are_up_to_date():
    checked = subprocess.run([sys.executable, ROOT / "cmake/generate.py", "--check"], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr


def test_the_logs_events_are_those_of_the_manual():
    events = re.findall(r'\bLog\(Level::\w+,\s*"(\w+)"', "".join(sources("server").values()))
    assert first_column("operate/operations.md", ["`event`", "When"]) == set(events)


def test_the_server_names_no_detector():
    for path, text in sources("server").items():
        words = {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", text)}
        assert not words & {"ecal", "tpc", "fed", "sector", "tower", "crystal", "detid", "digis"}, path
