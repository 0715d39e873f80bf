"""A real Prometheus with the rules of deploy/prometheus."""

import json
import math
import re
import subprocess
import urllib.error
import urllib.parse
import urllib.request

from tools import DEPLOY, find_tool, wait_for

RULE_FILES = [DEPLOY / "prometheus" / "recording.yml", DEPLOY / "prometheus" / "alerts.yml"]


class Prometheus:
    """Scrapes the addresses in `targets` as the job "levee", and gives their series the `labels`."""

    def __init__(self, directory, targets, labels=None):
        config = {
            "global": {"scrape_interval": "2s", "evaluation_interval": "1s"},
            "rule_files": list(map(str, RULE_FILES)),
            "scrape_configs": [{"job_name": "levee", "static_configs": [{"targets": targets, "labels": labels or {}}]}],
        }
        (directory / "prometheus.yml").write_text(json.dumps(config))
        self.log = directory / "prometheus.log"
        self.command = [find_tool("prometheus"), "--web.listen-address=127.0.0.1:0"]
        self.command += [f"--config.file={directory}/prometheus.yml", f"--storage.tsdb.path={directory}/data"]

    def __enter__(self):
        with self.log.open("w") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        try:
            self.address = wait_for(self._address_once_ready, "Prometheus to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def _address_once_ready(self):
        log = self.log.read_text()
        assert self.process.poll() is None, log
        listening = re.search(r'msg="Listening on".* address=(\S+)\s', log)
        return "Server is ready" in log and listening and listening[1]

    def api(self, path, **parameters):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        try:
            with direct.open(url, timeout=60) as page:
                return json.load(page)["data"]
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{parameters}: {error.read().decode()}") from None

    def query(self, expression):
        """The labels of each series that has a finite value now."""
        result = self.api("query", query=expression)["result"]
        return [series["metric"] for series in result if math.isfinite(float(series["value"][1]))]

    def wait_for(self, expression):
        return wait_for(lambda: self.query(expression), f"data from {expression}")
