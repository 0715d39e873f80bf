"""The places of ECAL's crystals, which their DetIds encode."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

COORDINATES = ("ieta", "iphi", "ix", "iy", "iz")
# A table names its crystals in the first of these columns that it has.
CRYSTAL_COLUMNS = ("detid", "seed")
_BARREL, _ENDCAP = 0x32, 0x34


def crystal_coordinates(detid: ArrayLike) -> dict[str, NDArray[np.int16]]:
    """Returns the arrays `ieta`, `iphi`, `ix`, `iy` and `iz` for an array of ECAL DetIds.

    A barrel crystal has an `ieta` from -85 to 85 without 0, and an `iphi` from 1 to 360. An endcap crystal has `ix` and
    `iy` from 1 to 100, and an `iz` of -1 or 1. A coordinate that does not apply is 0, and so are all five for the DetId
    0, which an endcap channel has when the conditions lack their map.
    """
    ids = np.asarray(detid).astype(np.int64)
    barrel, endcap = ids >> 24 == _BARREL, ids >> 24 == _ENDCAP
    if not (known := barrel | endcap | (ids == 0)).all():
        raise ValueError(f"{ids[~known].flat[0]} is no DetId of ECAL's barrel or endcaps")

    def field(first_bit: int, bits: int) -> NDArray[Any]:
        return (ids >> first_bit & (1 << bits) - 1).astype(np.int16)

    return {
        "ieta": barrel * (2 * field(16, 1) - 1) * field(9, 7),
        "iphi": barrel * field(0, 9),
        "ix": endcap * field(7, 7),
        "iy": endcap * field(0, 7),
        "iz": endcap * (2 * field(14, 1) - 1),
    }
