"""Runs each fuzzer of the package on its seeds, which needs no Atheris."""

import pytest

from fuzz_targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_no_seed_is_a_finding_and_some_are_valid_files(name, tmp_path):
    target = TARGETS[name]
    accepted = [seed for seed in target.seeds(tmp_path) if target.accepts(seed, tmp_path)]
    assert accepted
