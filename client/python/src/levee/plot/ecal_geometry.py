"""Where ECAL's crystals and towers lie, as kernels/ecal/ids.h has it.

A map is three panels, each with a cell for a crystal: the barrel by (ieta, iphi), and the endcaps by (iy, ix).
"""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levee.readers.csv_table import CsvTable
from levee.readers.input_file import InputFile

BARREL, MINUS, PLUS = range(3)
SHAPE = (3, 170, 360)  # An endcap uses 100 by 100 of its panel.
Cells = tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]

# An endcap is four mirrored quadrants. Counted from the beam, a column has crystals from its hole up to its rim.
_HOLE = [11, 11, 11, 11, 11, 10, 10, 9, 8, 7, 5] + [0] * 39
_RIM = np.repeat([50, 47, 45, 42, 37, 35, 30, 25, 15, 10], [10, 5, 10, 5, 5, 2, 5, 3, 2, 3])


def crystals() -> NDArray[np.bool_]:
    """Which cells are crystals."""
    exists = np.zeros(SHAPE, bool)
    exists[BARREL] = True
    from_beam = np.r_[49:-1:-1, 0:50]
    exists[MINUS:, :100, :100] = (from_beam[:, None] >= np.take(_HOLE, from_beam)) & (
        from_beam[:, None] < _RIM[from_beam]
    )
    return exists


def cells_of(detids: NDArray[Any]) -> Cells:
    """Of DetIds other than 0."""
    ids = detids.astype(np.int64)
    barrel = ids >> 24 == 0x32
    ieta = ids >> 9 & 0x7F
    panel = np.where(barrel, BARREL, MINUS + (ids >> 14 & 1))
    row = np.where(barrel, np.where(ids >> 16 & 1, 84 + ieta, 85 - ieta), (ids & 0x7F) - 1)
    return panel, row, np.where(barrel, ids & 0x1FF, ids >> 7 & 0x7F) - 1


def tower_code(dcc: Any, tower: Any) -> Any:
    """The upper bits of an electronics id."""
    return dcc << 7 | tower


def barrel_towers() -> NDArray[np.int64]:
    """The code of the tower of each cell. In the endcaps it is 0, since their wiring is not built in."""
    row, phi = np.indices(SHAPE[1:])
    plus = row >= 85
    along = np.where(plus, row - 85, 84 - row)
    across = np.where(plus, 19 - phi % 20, phi % 20)
    towers = np.zeros(SHAPE, np.int64)
    towers[BARREL] = tower_code(np.where(plus, 28, 10) + phi // 20, along // 5 * 4 + across // 5 + 1)
    return towers


def add_endcap_towers(towers: NDArray[np.int64], path: str | os.PathLike[str]) -> None:
    """From a file like ecal_endcap_map.csv of the conditions."""
    ranges = {"dcc": (1, 54), "tower": (1, 68), "ix": (1, 100), "iy": (1, 100), "iz": (-1, 1)}
    with InputFile(os.fspath(path)) as file:
        table = CsvTable(file, ranges)
        for cells in table.rows():
            dcc, tower, ix, iy, iz = (table.integer(cells, name, *bounds) for name, bounds in ranges.items())
            towers[PLUS if iz > 0 else MINUS, iy - 1, ix - 1] = tower_code(dcc, tower)
