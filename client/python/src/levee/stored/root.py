"""Reads a ROOT file that `write_root` has written."""

import json
from pathlib import Path

import numpy as np

from levee._optional import optional_module
from levee.exceptions import InputError
from levee.stored.assembly import Stored
from levee.stored.decoding import decoding


def is_root_file(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"root"


def read_root(path: Path, wanted: set[str]) -> Stored:
    if not is_root_file(path):
        raise InputError(f"{path} is neither a folder of results nor a ROOT file")
    uproot, ak = optional_module("uproot", "root"), optional_module("awkward", "root")
    stored = Stored({"events": {}})
    # Given a name, uproot would take a colon in it for the start of an object's path.
    with decoding(path), path.open("rb") as opened, uproot.open(opened) as file:
        if "Events" not in file or "Errors" not in file:
            raise InputError(f"{path} lacks the tree Events or Errors, so levee.write_root did not write it")
        if "Manifest" in file:
            stored.manifest = json.loads(file["Manifest"]["json"].array(library="np")[0])
        errors = {branch.name: branch.array(library="np") for branch in file["Errors"].branches}
        stored.tables["errors"] = {name: errors[name] for name in ("kind", "severity", "stage")} | errors
        branches = file["Events"].branches
        counters = {branch.count_branch.name for branch in branches if branch.count_branch is not None}
        for branch in branches:
            if branch.count_branch is None:
                if branch.name not in counters:
                    stored.tables["events"][branch.name] = branch.array(library="np")
            elif (table := branch.count_branch.name.removeprefix("n")) in wanted or not wanted:
                lists = branch.array()
                stored.counts[table] = np.asarray(ak.num(lists))
                column = branch.name.removeprefix(f"{table}_")
                stored.tables.setdefault(table, {})[column] = np.asarray(ak.flatten(lists))
    return stored
