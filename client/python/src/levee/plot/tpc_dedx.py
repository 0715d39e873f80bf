"""The energy loss of TPC tracks against their momentum."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from levee.plot.style import counted, each, footnote, new_figure
from levee.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("track_dedx", "track_physics")
_MOMENTUM_EDGES = np.geomspace(0.05, 20, 241)  # The unit is GeV/c.
_DEDX_EDGES = np.geomspace(0.5, 30, 181)
# Each species has its mass in GeV, and the momentum at which its name stands.
_SPECIES = {"e": (0.000511, 0.06), r"$\pi$": (0.13957, 0.06), "K": (0.49368, 0.17), "p": (0.93827, 0.33)}


def expected_dedx(beta_gamma: NDArray[np.float64]) -> NDArray[np.float64]:
    """The ALEPH form of the Bethe-Bloch curve with the constants of ALICE's O2, as a truncated mean sees it.

    The typical charge of a sample grows as its ionisation to the power 1.25, just as it does with its length.
    """
    b = (beta_gamma**2 / (1 + beta_gamma**2)) ** (2.05873 / 2)
    ionisation = 0.0820172 * (9.94795 - b - np.log(8.97292e-5 + beta_gamma**-1.65272)) / b
    expected: NDArray[np.float64] = ionisation**1.25
    return expected


def dedx_plot(results: Result | Iterable[Result], *, label: str = "") -> Figure:
    """Draws dE/dx against momentum for the tracks of all frames.

    The results need the tables `track_dedx` and `track_physics`.
    """
    counts = np.zeros((len(_MOMENTUM_EDGES) - 1, len(_DEDX_EDGES) - 1))
    left_out: Counter[str] = Counter()
    for result in each(results):
        if not len(result):
            continue
        physics, dedx = result["track_physics"], result["track_dedx"]["dedx"]
        momentum = physics["pt"] * np.cosh(physics["eta"])
        shown = np.ones(len(dedx), bool)
        for reason, unfit in (
            ("later legs of curlers", physics["later_leg"] != 0),
            ("without a field, and so without a momentum", physics["charge"] == 0),
            ("with too few samples", dedx == 0),
        ):
            left_out[reason] += int((shown & unfit).sum())
            shown &= ~unfit
        inside = np.histogram2d(momentum[shown], dedx[shown], (_MOMENTUM_EDGES, _DEDX_EDGES))[0]
        left_out["beyond the axes"] += int(shown.sum() - inside.sum())
        counts += inside

    with new_figure(10, 7, f"TPC energy loss: {counted(int(counts.sum()), 'track')}", label) as figure:
        from matplotlib import colors

        axes = figure.subplots()
        scale = colors.LogNorm(1, max(counts.max(), 10))
        cells = np.ma.masked_equal(counts.T, 0)
        mesh = axes.pcolormesh(_MOMENTUM_EDGES, _DEDX_EDGES, cells, norm=scale, rasterized=True, gid="tracks")
        for name, (mass, named_at) in _SPECIES.items():
            axes.plot(_MOMENTUM_EDGES, expected_dedx(_MOMENTUM_EDGES / mass), color="#e8112d", linewidth=0.7)
            place = named_at, float(expected_dedx(np.array(named_at / mass)))
            axes.annotate(name, place, (6, 6), textcoords="offset points", color="#e8112d", size=14)
        axes.set(xscale="log", yscale="log", xlim=_MOMENTUM_EDGES[[0, -1]], ylim=_DEDX_EDGES[[0, -1]])
        axes.set(xlabel="p [GeV/c]", ylabel="dE/dx, relative to a pion at its minimum")
        for axis, ticks in ((axes.xaxis, (0.1, 0.2, 0.5, 1, 2, 5, 10)), (axes.yaxis, (0.5, 1, 2, 5, 10, 20))):
            axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
        figure.colorbar(mesh, ax=axes, label="Tracks", pad=0.015, aspect=35)
        footnote(figure, "Tracks that are not shown", left_out)
    return figure
