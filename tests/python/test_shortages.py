"""A command that runs out of memory names the file that took it."""

import struct
import subprocess

import numpy as np

from programs import BIN

GIB = 1 << 30


def with_little_memory(*arguments):
    command = ["prlimit", f"--as={GIB // 4}", BIN / "levee", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 1, done.stderr
    return done.stderr


def test_decompress_names_the_file_and_the_memory(tmp_path):
    with (tmp_path / "large.bin").open("wb") as file:
        file.write(struct.pack("<4sHHIIQQ", b"LVTC", 1, 0, 1 << 29, GIB, 0, 0))
        file.truncate(GIB)
    message = with_little_memory("decompress", tmp_path / "large.bin")
    assert "large.bin, at byte 0: there is not enough memory" in message
    assert "GiB" in message


def test_a_reader_names_its_file(tmp_path):
    with (tmp_path / "large.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": True, "shape": (1024, GIB >> 10)})
        file.truncate(file.tell() + GIB)
    message = with_little_memory("extract", "reduce", tmp_path / "large.npy", "--event", 0, "--out", tmp_path / "one")
    assert f"not enough memory to read {tmp_path}/large.npy" in message
