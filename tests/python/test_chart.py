"""The Helm chart: linted, rendered, checked against Kubernetes' schemas, and its pod's command line run here."""

import json
import re

import kubernetes_validate
import pytest
import yaml

import levee
from programs import Server, run_levee
from prometheus import RULE_FILES, Prometheus
from tools import DEPLOY, run_tool, wait_for

CHART = DEPLOY / "helm" / "levee"
# Operators define these, so Kubernetes' schemas do not have them.
CUSTOM_KINDS = {"ServiceMonitor", "PrometheusRule", "ScaledObject"}
PLAIN = {"allowPlaintext": True}
FULL = {
    "image": {"pullSecrets": [{"name": "registry"}]},
    "gpu": {"count": 2, "runtimeClassName": "nvidia"},
    "config": "lanes: 2\nheartbeat_timeout_ms: 60000\n",
    "conditions": {"default": {"persistentVolumeClaim": {"claimName": "a"}}, "next_run": {"configMap": {"name": "b"}}},
    "tls": {"secretName": "certificates", "verifyClients": True, "admins": ["localhost"]},
    "sharedMemory": {"hostPath": "/run/levee", "regions": 1, "regionMib": 16},
    "captures": True,
    "drain": {"graceSeconds": 1200},
    "monitoring": {"serviceMonitor": True, "rules": True, "labels": {"release": "prometheus"}},
    "autoscaling": {"enabled": True, "prometheusAddress": "http://prometheus:9090"},
    "nodeSelector": {"farm": "trigger"},
    "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
}
CPU = {"gpu": {"count": 0}}


@pytest.fixture
def helm(tmp_path):
    def run(*arguments, values, check=True):
        (tmp_path / "values.json").write_text(json.dumps(values))
        # With this empty configuration, helm knows of no cluster.
        (tmp_path / "kubeconfig").touch(0o600)
        files = ["--values", tmp_path / "values.json", "--kubeconfig", tmp_path / "kubeconfig"]
        return run_tool("helm", *arguments, *files, "--namespace", "farm", check=check)

    return run


@pytest.fixture
def render(helm):
    """render(values) gives the chart's objects by their kind."""

    def objects(values, chart=CHART):
        text = helm("template", "hlt", chart, values=values).stdout
        return {each["kind"]: each for each in yaml.safe_load_all(text) if each}

    return objects


def pod_of(objects):
    return objects["Deployment"]["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    ("values", "custom", "version"), [(PLAIN | CPU, set(), "1.25"), (FULL, CUSTOM_KINDS, "1.33")], ids=["cpu", "full"]
)
def test_it_passes_lint_and_the_schemas(helm, render, values, custom, version):
    helm("lint", "--strict", CHART, values=values)
    objects = render(values)
    assert objects.keys() == {"ConfigMap", "Deployment", "Service", "PodDisruptionBudget"} | custom
    for kind in objects.keys() - custom:
        kubernetes_validate.validate(objects[kind], version, strict=True)
    pod_of(objects)["containers"][0]["lifenessProbe"] = {}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(objects["Deployment"], version, strict=True)


def test_its_objects_fit_each_other(render):
    objects = render(FULL)
    pod, service, deployment = pod_of(objects), objects["Service"], objects["Deployment"]
    (container,) = pod["containers"]
    labels = deployment["spec"]["template"]["metadata"]["labels"]
    assert service["spec"]["selector"] == objects["PodDisruptionBudget"]["spec"]["selector"]["matchLabels"] == labels
    assert service["spec"]["clusterIP"] == "None"
    assert {port["targetPort"] for port in service["spec"]["ports"]} == {port["name"] for port in container["ports"]}
    assert {mount["name"] for mount in container["volumeMounts"]} == {volume["name"] for volume in pod["volumes"]}
    monitor = objects["ServiceMonitor"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert objects["ScaledObject"]["spec"]["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
    assert "replicas" not in deployment["spec"]

    config = objects["ConfigMap"]["data"]["config.textproto"]
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 2, "memory": "6Gi"}
    assert "devices: [0,1]\n" in config
    assert "max_connection_age_ms: 60000\n" in config
    drain = int(container["lifecycle"]["preStop"]["exec"]["command"][1])
    drain += int(re.search(r"^grace_ms: (\d+)$", config, re.MULTILINE)[1]) / 1000
    assert pod["terminationGracePeriodSeconds"] > drain + 5


def test_a_packaged_chart_has_the_rules(render, tmp_path):
    run_tool("helm", "package", CHART, "--destination", tmp_path)
    (package,) = tmp_path.glob("*.tgz")
    groups = [group for path in RULE_FILES for group in yaml.safe_load(path.read_text())["groups"]]
    assert render(FULL, package)["PrometheusRule"]["spec"]["groups"] == groups


@pytest.mark.parametrize(
    ("values", "missing"),
    [
        ({}, "allowPlaintext"),
        (PLAIN | {"tls": {"verifyClients": True}}, "tls.secretName"),
        ({"tls": {"secretName": "a", "admins": ["b"]}}, "tls.verifyClients"),
        (FULL | {"monitoring": {}}, "monitoring.serviceMonitor"),
        (FULL | {"autoscaling": {"enabled": True}}, "autoscaling.prometheusAddress"),
    ],
)
def test_it_names_a_missing_value(helm, values, missing):
    done = helm("template", CHART, values=values, check=False)
    assert done.returncode != 0
    assert missing in done.stderr


@pytest.fixture
def root(tmp_path_factory):
    """Stands for the pod's file system. Its name is short enough for a socket below it."""
    return tmp_path_factory.mktemp("pod")


@pytest.fixture
def start_pod(root):
    """Starts a server with the pod's arguments, on loopback and with its mounts below `root`."""
    started = []

    def start(objects):
        (container,) = pod_of(objects)["containers"]
        for mount in container["volumeMounts"]:
            (root / mount["mountPath"].lstrip("/")).mkdir(parents=True)
        for name, text in objects["ConfigMap"]["data"].items():
            (root / "etc/levee/config" / name).write_text(text)
        if (tls := root / "etc/levee/tls").exists():
            request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=localhost -addext subjectAltName=DNS:localhost"
            run_tool("openssl", *request.split(), "-keyout", tls / "tls.key", "-out", tls / "tls.crt")
            (tls / "ca.crt").write_bytes((tls / "tls.crt").read_bytes())
        arguments = [re.sub(r"(?<=[=:])/", f"{root}/", argument) for argument in container["args"]]
        arguments = [re.sub(r"0\.0\.0\.0:\d+", "127.0.0.1:0", argument) for argument in arguments]
        started.append(Server.with_exactly(root, arguments))
        return started[-1]

    yield start
    for server in started:
        server.stop()


def test_a_server_runs_as_the_pod_says(render, start_pod, root, generate):
    objects = render(FULL | CPU)
    server = start_pod(objects)
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        server.get(pod_of(objects)["containers"][0][probe]["httpGet"]["path"])

    tls = root / "etc/levee/tls"
    anonymous = ["--server", server.address, "--tls-ca", tls / "ca.crt", "--tls-server-name", "localhost"]
    admin = [*anonymous, "--tls-cert", tls / "tls.crt", "--tls-key", tls / "tls.key"]
    job = ["submit", "reduce", generate("reduce", "--events", 2), "--conditions", "next_run"]
    run_levee(*job, *admin)
    run_levee(*job, "--server", f"unix:{root}/run/levee/socket")
    run_levee("conditions", "retire", "next_run", *admin)
    assert run_levee("describe", *anonymous, check=False).returncode == 1


def test_autoscaling_sees_work_and_refusals(render, start_pod, tmp_path):
    config = "max_requests: 2 heartbeat_timeout_ms: 60000"
    objects = render(FULL | CPU | PLAIN | {"tls": {}, "sharedMemory": {}, "config": config})
    pod_of(objects)["containers"][0]["args"].append("--enable-fault-switches")
    server = start_pod(objects)
    signals = {trigger["name"]: trigger["metadata"] for trigger in objects["ScaledObject"]["spec"]["triggers"]}
    lanes, refused = signals["busy-lanes"], signals["refused-share"]
    work = f"({lanes['query']}) > 0 and ({signals['input-rate']['query']}) > 0"
    # The operator adds these labels.
    labels = {"namespace": "farm", "service": objects["Service"]["metadata"]["name"]}
    with (
        Prometheus(tmp_path, [server.metrics_address], labels) as prometheus,
        levee.Client(server.address, in_flight=4, batch_events=1, timeout=120) as crowd,
    ):
        prometheus.wait_for(f"({refused['query']}) == 0")

        def overloaded():
            crowd.submit("reduce", [b"LEVEE-FAULT sleep 100".ljust(24)] * 4, options={"dtype": "uint32"})
            return prometheus.query(f"({refused['query']}) > {refused['threshold']} and {work}")

        wait_for(overloaded, "all signals to rise")
