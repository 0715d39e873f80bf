"""Fuzzes one of the package's readers with Atheris. See docs/develop/fuzzing.md.

Usage: fuzz.py NAME CORPUS [libFuzzer's flags]    starts from the seeds and from that directory, and adds to it
       fuzz.py NAME FILE                          repeats one input
"""

import logging
import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["levee"]):
    from fuzz_targets import TARGETS


def main() -> None:
    if len(sys.argv) < 3 or sys.argv[1] not in TARGETS:
        sys.exit(f"{__doc__}\nThe names are: {' '.join(TARGETS)}")
    target, corpus = TARGETS[sys.argv[1]], Path(sys.argv[2])
    logging.getLogger("levee").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        if not corpus.is_file():
            corpus.mkdir(parents=True, exist_ok=True)
            for number, seed in enumerate(target.seeds(Path(scratch))):
                (corpus / f"seed-{number}").write_bytes(seed)
        atheris.Setup([sys.argv[0], *sys.argv[2:]], lambda data: target.accepts(data, Path(scratch)))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
