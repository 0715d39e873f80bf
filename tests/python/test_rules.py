"""Prometheus's rules on made-up series, and their runbook."""

import re

import yaml

from programs import ROOT
from prometheus import RULE_FILES
from tools import run_tool

CASES = ROOT / "tests" / "prometheus" / "alerts.yml"
RULES = [rule for path in RULE_FILES for group in yaml.safe_load(path.read_text())["groups"] for rule in group["rules"]]
ALERTS = {rule["alert"]: rule for rule in RULES if "alert" in rule}


def test_promtool_accepts_the_rules():
    run_tool("promtool", "check", "rules", "--lint-fatal", *RULE_FILES)


def test_alerts_fire_and_stay_silent():
    run_tool("promtool", "test", "rules", CASES)


def test_every_alert_has_a_firing_and_a_silent_case():
    cases = [case for test in yaml.safe_load(CASES.read_text())["tests"] for case in test["alert_rule_test"]]
    covered = {(case["alertname"], "exp_alerts" in case) for case in cases}
    assert covered == {(name, fires) for name in ALERTS for fires in (True, False)}


def test_every_alert_has_a_runbook_entry():
    entries = re.findall(r"^### (\w+)$", (ROOT / "docs/operate/runbook.md").read_text(), re.MULTILINE)
    assert sorted(entries) == sorted(ALERTS)
    for name, alert in ALERTS.items():
        assert alert["annotations"]["runbook"] == f"docs/operate/runbook.md#{name.lower()}"


def test_rules_use_only_metrics_that_a_server_has(server):
    exported = set(re.findall(r"^levee_\w+", server.get("/metrics"), re.MULTILINE))
    used = {name for rule in RULES for name in re.findall(r"\blevee_\w+", rule["expr"])}
    assert used
    assert used <= exported
