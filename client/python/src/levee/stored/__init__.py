"""Reads back the results that the command or this package has written."""

import os
from collections.abc import Sequence
from pathlib import Path

from levee.exceptions import InputError
from levee.result import Result
from levee.stored.assembly import assemble
from levee.stored.folder import read_folder
from levee.stored.root import read_root


def read_results(path: str | os.PathLike[str], tables: str | Sequence[str] = ()) -> Result:
    """Reads a folder of results in any format, or a ROOT file of `write_root`, into memory.

    `tables` names the products to read, and without it all are read. `events` and `errors` always come. The result is
    like the one that the job gave, except that its error records have no `meaning`, `loss` and `advice`, and that its
    `interval_hashes` are empty if several intervals served the job. InputError is raised if the files are not those of
    one job, or do not have the rows that their manifest announces.
    """
    wanted = {name.strip() for name in (tables.split(",") if isinstance(tables, str) else tables) if name}
    place = Path(path)
    if not place.exists():
        raise InputError(f"{place} does not exist")
    try:
        stored = read_folder(place, wanted) if place.is_dir() else read_root(place, wanted)
        if absent := wanted - stored.tables.keys():
            raise InputError(f"{place} has no table {min(absent)}")
        return assemble(stored, str(place))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(
            f"{place} is damaged, or is not as Levee wrote it ({type(error).__name__}: {error})"
        ) from error
