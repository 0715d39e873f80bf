"""Builds mock_nvidia.c, with which a worker of the CPU back end seems to have a GPU."""

from pathlib import Path

from tools import run_tool

UUID = "GPU-f0e1d2c3-b4a5-9687-7869-5a4b3c2d1e0f"


def with_mock_gpu(directory):
    """The settings for a Server. Files in `directory` steer the mock."""
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        run_tool(
            "cc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", directory / name, Path(__file__).with_suffix(".c")
        )
    environment = {"LD_PRELOAD": directory / "libcuda.so.1", "LD_LIBRARY_PATH": directory, "MOCK_NVIDIA_DIR": directory}
    return {"backend": "cpu", "environment": environment}
