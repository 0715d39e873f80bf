"""Lists the package's readers that fuzz.py can fuzz."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import fuzz_inputs
import fuzz_results
from levee import InputError


class Target(NamedTuple):
    """Both functions get a directory for their files."""

    read: Callable[[bytes, Path], None]
    seeds: Callable[[Path], list[bytes]]

    def accepts(self, data: bytes, directory: Path) -> bool:
        """A reader may refuse its input with an InputError. Any other exception is a finding."""
        try:
            self.read(data, directory)
        except InputError as refusal:
            if not str(refusal):
                raise AssertionError("a refusal gives no cause") from refusal
            return False
        return True


TARGETS = {
    "frd": Target(fuzz_inputs.read_frd, fuzz_inputs.frd_seeds),
    "hits": Target(fuzz_inputs.read_hits, fuzz_inputs.hit_seeds),
    "intervals": Target(fuzz_inputs.read_intervals, fuzz_inputs.interval_seeds),
    "lhe": Target(fuzz_inputs.read_lhe, fuzz_inputs.lhe_seeds),
    "npy": Target(fuzz_inputs.read_npy, fuzz_inputs.npy_seeds),
    "numbers": Target(fuzz_inputs.read_numbers, fuzz_inputs.number_seeds),
    "points": Target(fuzz_inputs.read_points, fuzz_inputs.point_seeds),
    "tpc-files": Target(fuzz_inputs.read_tpc_files, fuzz_inputs.tpc_seeds),
    "tpc-streams": Target(fuzz_inputs.read_streams, fuzz_inputs.stream_seeds),
    "folder": Target(fuzz_results.read_folder, fuzz_results.folder_seeds),
    "root": Target(fuzz_results.read_root, fuzz_results.root_seeds),
}
