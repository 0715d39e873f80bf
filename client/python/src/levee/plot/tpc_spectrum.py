"""The transverse momenta of TPC tracks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from levee.plot.style import counted, each, footnote, new_figure
from levee.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("track_physics",)
_EDGES = np.geomspace(0.05, 50, 46)  # The unit is GeV/c.
_CHARGES = {1: ("Positive", "#bd1f01"), -1: ("Negative", "#3f90da")}


def pt_spectrum(results: Result | Iterable[Result], *, max_dca: float = 3, label: str = "") -> Figure:
    """Draws the transverse momenta of the tracks that pass within `max_dca` cm of the beam line, for each charge.

    The results need the table `track_physics`. The later legs of curling particles are left out, so that each particle
    counts once. The spectrum is not corrected for efficiency.
    """
    counts = {charge: np.zeros(len(_EDGES) - 1, np.int64) for charge in _CHARGES}
    left_out: Counter[str] = Counter()
    for result in each(results):
        tracks = result["track_physics"]
        shown = np.ones(tracks.rows, bool)
        for reason, unfit in (
            ("later legs of curlers", tracks["later_leg"] != 0),
            ("without a field, and so without a momentum", tracks["charge"] == 0),
            (f"more than {max_dca:g} cm from the beam line", np.abs(tracks["dca"]) > max_dca),
            ("beyond the axis", (tracks["pt"] < _EDGES[0]) | (tracks["pt"] > _EDGES[-1])),
        ):
            left_out[reason] += int((shown & unfit).sum())
            shown &= ~unfit
        for charge, sums in counts.items():
            sums += np.histogram(tracks["pt"][shown & (tracks["charge"] == charge)], _EDGES)[0]

    total = sum(int(sums.sum()) for sums in counts.values())
    with new_figure(10, 6, f"TPC transverse momenta: {counted(total, 'track')}", label) as figure:
        axes = figure.subplots()
        axes.set_ylim(0.5, 3 * max(1, *(int(sums.max()) for sums in counts.values())))
        axes.set(xscale="log", yscale="log", xlim=_EDGES[[0, -1]], xlabel=r"$p_\mathrm{T}$ [GeV/c]", ylabel="Tracks")
        for charge, (name, colour) in _CHARGES.items():
            axes.stairs(
                counts[charge],
                _EDGES,
                color=colour,
                linewidth=1.6,
                gid=name,
                label=f"{name} ({counts[charge].sum():,})",
            )
        axes.legend()
        footnote(figure, "Tracks that are not shown", left_out)
    return figure
