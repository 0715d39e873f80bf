"""Where the TPC's clusters and tracks lie, in cm, as kernels/tpc/geometry.h has it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

SECTORS_PER_SIDE = 18
_CURVATURE_PER_TESLA = -0.00299792458  # The curvature is in 1/cm, for q/pT = 1 c/GeV.

# Each entry has the number of rows, x of the first, their pitch, and the width of a pad.
_REGIONS = (
    (17, 85.225, 0.75, 0.416),
    (15, 97.975, 0.75, 0.420),
    (16, 109.225, 0.75, 0.420),
    (15, 121.225, 0.75, 0.436),
    (18, 135.2, 1.0, 0.600),
    (16, 153.2, 1.0, 0.600),
    (16, 171.4, 1.2, 0.608),
    (14, 190.6, 1.2, 0.588),
    (13, 209.65, 1.5, 0.604),
    (12, 229.15, 1.5, 0.607),
)
ROW_X = np.concatenate([first + pitch * np.arange(rows) for rows, first, pitch, _ in _REGIONS])
_PAD_WIDTH = np.concatenate([np.full(rows, width) for rows, _, _, width in _REGIONS])
# fmt: off
_PADS = np.array([
    66, 66, 66, 68, 68, 68, 70, 70, 70, 72, 72, 72, 74, 74, 74, 74, 76, 76, 76, 76, 78, 78, 78, 80, 80, 80, 82, 82,
    82, 84, 84, 84, 86, 86, 86, 88, 88, 88, 90, 90, 90, 90, 92, 92, 92, 94, 94, 94, 92, 92, 92, 94, 94, 94, 96, 96,
    96, 98, 98, 98, 100, 100, 100, 76, 76, 76, 76, 78, 78, 78, 80, 80, 80, 80, 82, 82, 82, 84, 84, 84, 84, 86, 86,
    86, 88, 88, 88, 90, 90, 90, 90, 92, 92, 92, 94, 94, 94, 94, 96, 96, 96, 98, 98, 98, 100, 100, 102, 102, 102, 104,
    104, 104, 106, 110, 110, 112, 112, 112, 114, 114, 114, 116, 116, 116, 118, 118, 118, 118, 118, 120, 120, 122,
    122, 124, 124, 124, 126, 126, 128, 128, 128, 130, 130, 132, 132, 132, 134, 134, 136, 136, 138, 138,
])
# fmt: on


def sector_angle(sector: Any) -> Any:
    return np.radians(10.0 + 20.0 * (sector % SECTORS_PER_SIDE))


def cluster_places(clusters: Mapping[str, NDArray[Any]]) -> NDArray[np.complex128]:
    """As x + iy in the global frame."""
    sector, row = clusters["sector"], clusters["row"]
    side = np.where(sector < SECTORS_PER_SIDE, 1, -1)
    y = side * (clusters["pad_packed"] / 64 - (_PADS[row] - 1) / 2) * _PAD_WIDTH[row]
    places: NDArray[np.complex128] = (ROW_X[row] + 1j * y) * np.exp(1j * sector_angle(sector))
    return places


def _field_of(curvature_per_tesla: NDArray[np.float64], chords: NDArray[np.complex128]) -> float:
    """The median field that bends each track to the end of its chord, which is given in the frame of its direction."""
    bent = (curvature_per_tesla != 0) & (chords != 0)
    curvature = 2 * chords[bent].imag / np.abs(chords[bent]) ** 2
    return float(np.median(curvature / curvature_per_tesla[bent])) if bent.any() else 0


def track_arcs(
    tracks: Mapping[str, NDArray[Any]], ends: NDArray[np.complex128], field_tesla: float | None
) -> NDArray[np.complex128]:
    """Points on the circle of each track's fit, from its innermost cluster until it is level with its end."""
    turn = np.exp(1j * tracks["alpha"].astype(float))
    start = (tracks["x"] + 1j * tracks["y"]) * turn
    direction = np.exp(1j * np.arcsin(np.clip(tracks["sin_phi"].astype(float), -1, 1))) * turn
    curvature = _CURVATURE_PER_TESLA * tracks["q_over_pt"].astype(float)
    curvature *= _field_of(curvature, (ends - start) / direction) if field_tesla is None else field_tesla
    curvature[np.abs(curvature) < 1e-7] = 1e-7
    radius = 1j * direction / curvature  # The radius points from the start to the centre.
    sense = np.sign(curvature)
    angle = sense * (sense * np.angle((ends - start - radius) / -radius) % (2 * np.pi))
    angle[np.abs(angle) > 1.9 * np.pi] = 0  # The end lies just behind the start.
    steps = np.linspace(0, 1, 40)
    arcs: NDArray[np.complex128] = start[:, None] + radius[:, None] * (1 - np.exp(1j * angle[:, None] * steps))
    return arcs
