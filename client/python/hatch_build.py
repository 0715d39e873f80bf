"""Compiles Levee's schema into the package, with the protoc that grpcio-tools carries."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SchemaHook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        package = root / "src" / "levee"
        # A source distribution has its own copy.
        proto = root / "proto" if (root / "proto").exists() else root.parent.parent / "proto"
        with tempfile.TemporaryDirectory() as scratch:
            outputs = [f"--descriptor_set_out={package / '_wire.binpb'}", f"--pyi_out={scratch}"]
            schemas = ["levee/v1/levee.proto", "levee/v1/error_kind.proto"]
            protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *schemas]
            subprocess.run(protoc, cwd=proto, check=True)
            stub = Path(scratch, "levee/v1/levee_pb2.pyi").read_text()
        (package / "_wire.pyi").write_text("# mypy: ignore-errors\n" + stub + "\nERROR_KINDS: dict[str, int]\n")
        build_data["artifacts"] += ["src/levee/_wire.binpb", "src/levee/_wire.pyi"]
