"""A real HAProxy with deploy/haproxy/haproxy.cfg, in which only the addresses are changed."""

import csv
import socket
import subprocess

from tools import DEPLOY, find_tool, wait_for


def port_of(address):
    return address.rsplit(":", 1)[1]


class Haproxy:
    """Stands in front of `servers`, which are given by their names in the configuration."""

    def __init__(self, directory, servers):
        self.admin = directory / "admin"
        self.log = directory / "haproxy.log"
        with socket.create_server(("127.0.0.1", 0)) as listener, self.log.open("w") as log:
            self.address = f"127.0.0.1:{listener.getsockname()[1]}"
            changes = {"/run/haproxy/admin.sock": str(self.admin), "bind :7400": f"bind fd@{listener.fileno()}"}
            for name, server in servers.items():
                changes[f"{name}.example:7400 port 7401"] = f"{server.address} port {port_of(server.metrics_address)}"
            config = (DEPLOY / "haproxy" / "haproxy.cfg").read_text()
            for old, new in changes.items():
                assert old in config
                config = config.replace(old, new)
            (directory / "haproxy.cfg").write_text(config)
            # Without -n it sizes its tables by the limit on open files, which may be a billion.
            command = [find_tool("haproxy"), "-db", "-n", "200", "-f", directory / "haproxy.cfg"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, pass_fds=[listener.fileno()])

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def _ask(self, command):
        """The answer, or nothing while HAProxy starts."""
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(60)
            if connection.connect_ex(str(self.admin)):
                return ""
            connection.sendall(f"{command}\n".encode())
            with connection.makefile() as answer:
                return answer.read()

    def wait_until(self, name, status):
        def reached():
            rows = csv.DictReader(self._ask("show stat").splitlines())
            return any((row["svname"], row["status"]) == (name, status) for row in rows)

        wait_for(reached, f"{name} to be {status}")

    def move(self, name, server):
        """A restarted server has new ports here, since another process might have taken the old ones."""
        self._ask(f"set server levee/{name} addr 127.0.0.1 port {port_of(server.address)}")
        self._ask(f"set server levee/{name} check-port {port_of(server.metrics_address)}")
