"""How far TPC clusters lie from their tracks, before and after the correction of distortions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from levee.plot.style import counted, each, footnote, new_figure
from levee.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLES = ("track_residuals",)
_X_EDGES = np.linspace(70, 262, 65)
_BIN_CM = 0.01
_BINS_EACH_WAY = 3000
_EDGES = _BIN_CM * np.arange(-_BINS_EACH_WAY, _BINS_EACH_WAY + 1)
_DRAWN_BINS_EACH_WAY = 50
_PANELS = {
    "measured_dy": "y before the correction",
    "dy": "y after the correction",
    "measured_dz": "z before the correction",
    "dz": "z after the correction",
}


def _quantiles(counts: NDArray[np.float64], *shares: float) -> NDArray[np.float64]:
    """The residuals below which these shares of a panel's clusters lie."""
    below = np.concatenate([[0], np.cumsum(counts.sum(axis=0))])
    return np.interp(np.array(shares) * below[-1], below, _EDGES) if below[-1] else np.zeros(len(shares))


def residual_plot(results: Result | Iterable[Result], *, label: str = "") -> Figure:
    """Draws how far clusters lie from their tracks, before and after the correction of distortions.

    The results need the table `track_residuals`.
    """
    counts = {column: np.zeros((len(_X_EDGES) - 1, len(_EDGES) - 1)) for column in _PANELS}
    clusters = uncorrected = 0
    for result in each(results):
        if not len(result):
            continue
        table = result["track_residuals"]
        clusters += table.rows
        uncorrected += int(((table["dy"] == table["measured_dy"]) & (table["dz"] == table["measured_dz"])).sum())
        for column, sums in counts.items():
            sums += np.histogram2d(table["x"], table[column], (_X_EDGES, _EDGES))[0]

    with new_figure(13, 8, f"TPC residuals: {counted(clusters, 'cluster')} on tracks", label) as figure:
        from matplotlib import colors

        for pair, columns in zip(figure.subplots(2, 2), (("measured_dy", "dy"), ("measured_dz", "dz")), strict=True):
            # Both panels of a coordinate get the range that holds nearly all of its uncorrected residuals.
            reach = np.abs(_quantiles(counts[columns[0]], 0.002, 0.998)).max()
            merged = max(int(np.ceil(reach / (_BIN_CM * _DRAWN_BINS_EACH_WAY))), 1)
            first, last = (_BINS_EACH_WAY + sign * merged * _DRAWN_BINS_EACH_WAY for sign in (-1, 1))
            drawn = [counts[name][:, first:last].reshape(len(_X_EDGES) - 1, -1, merged).sum(axis=2) for name in columns]
            scale = colors.LogNorm(1, max(np.max(drawn), 10))
            for axes, column, cells in zip(pair, columns, drawn, strict=True):
                edges, filled = _EDGES[first : last + 1 : merged], np.ma.masked_equal(cells.T, 0)
                mesh = axes.pcolormesh(_X_EDGES, edges, filled, norm=scale, rasterized=True, gid=column)
                low, high = _quantiles(counts[column], 0.16, 0.84)
                axes.set_title(f"{_PANELS[column]}: width {(high - low) / 2:.2f} cm", loc="left")
                axes.set(xlabel="Corrected x [cm]", ylabel="Cluster less track [cm]")
            figure.colorbar(mesh, ax=pair, label="Clusters", pad=0.015, aspect=25)
        if uncorrected == clusters:
            footnote(figure, "The tracks were made without a correction map", {"uncorrected clusters": clusters})
    return figure
