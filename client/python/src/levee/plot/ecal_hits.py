"""The occupancy, the spectrum and the times of ECAL's hits, which show the health of a run at a glance."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from levee.plot import ecal_geometry as geometry
from levee.plot.ecal import borders
from levee.plot.style import counted, each, footnote, new_figure
from levee.records import Status
from levee.result import Result, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OCCUPANCY_TABLES = ("rechits.detid", "rechits.energy")
SPECTRUM_TABLES = OCCUPANCY_TABLES
TIME_TABLES = (*SPECTRUM_TABLES, "rechits.time", "rechits.time_flags")
_ENERGY_EDGES = np.geomspace(0.01, 10_000, 91)  # The unit is GeV.
_TIME_EDGES = np.linspace(-25, 25, 201)  # The unit is ns, and the range is one bunch crossing either way.
_PARTS = {"Barrel": "#3f90da", "Endcaps": "#e76300"}


def _in_barrel(hits: Table) -> NDArray[np.bool_]:
    """A hit without a DetId lies in an endcap, whose map the conditions lack."""
    barrel: NDArray[np.bool_] = hits["detid"] >> 24 == 0x32
    return barrel


def _failed(result: Result) -> int:
    return int((result["events"]["status"] == Status.FAILED).sum())


def occupancy_map(results: Result | Iterable[Result], *, min_energy: float | None = None, label: str = "") -> Figure:
    """Draws how many hits each crystal has, which shows dead and hot channels.

    The results need `rechits.detid` and `rechits.energy`. With `min_energy`, only hits above so many GeV count. A
    crystal without any hit is white.
    """
    counts = np.zeros(geometry.SHAPE, np.int64)
    events = failed = unplaced = 0
    for result in each(results):
        hits = result["rechits"]
        detids = hits["detid"] if min_energy is None else hits["detid"][hits["energy"] > min_energy]
        np.add.at(counts, geometry.cells_of(detids[detids != 0]), 1)
        events, failed, unplaced = events + len(result), failed + _failed(result), unplaced + int((detids == 0).sum())

    endcaps = bool(counts[geometry.MINUS :].any())
    above = "" if min_energy is None else f" above {min_energy:g} GeV"
    title = f"ECAL occupancy: {counted(int(counts.sum()), 'hit')}{above} in {counted(events, 'event')}"
    with new_figure(14 if endcaps else 12, 6.4, title, label) as figure:
        from matplotlib import colors

        named = figure.subplot_mosaic(
            [["EB", "EE+"], ["EB", "EE-"]] if endcaps else [["EB"]], width_ratios=[4.1, 1][: 1 + endcaps]
        )
        scale = colors.LogNorm(1, max(int(counts.max()), 10))
        drawn: dict[str, Any] = {"norm": scale, "origin": "lower", "interpolation": "nearest", "gid": "occupancy"}
        barrel = np.ma.masked_equal(counts[geometry.BARREL], 0)
        image = named["EB"].imshow(barrel, extent=(0.5, 360.5, -85, 85), aspect="auto", **drawn)
        named["EB"].set(xlabel=r"i$\phi$", ylabel=r"i$\eta$")
        named["EB"].set_title("Barrel", loc="left")
        for name, panel, sign in (("EE-", geometry.MINUS, "\u2212"), ("EE+", geometry.PLUS, "+")) if endcaps else ():
            named[name].imshow(
                np.ma.masked_equal(counts[panel, :100, :100], 0), extent=(0.5, 100.5, 0.5, 100.5), **drawn
            )
            x, y = borders(geometry.crystals()[panel, :100, :100])
            named[name].plot(x + 0.5, y + 0.5, color="0.3", linewidth=0.5)
            named[name].set(xlabel="ix", ylabel="iy", xlim=(-3, 104), ylim=(-3, 104))
            named[name].set_title(f"Endcap {sign}", loc="left")
        figure.colorbar(image, ax=list(named.values()), label="Hits", pad=0.01, aspect=35)
        footnote(figure, "Not shown", {"failed events": failed, "endcap hits, for lack of the endcap map": unplaced})
    return figure


class _Histograms:
    """Sums one column of the hits, for the barrel and for the endcaps."""

    def __init__(self, edges: NDArray[np.float64]) -> None:
        self._edges = edges
        self._counts = {part: np.zeros(len(edges) - 1, np.int64) for part in _PARTS}
        self._outside = self._events = self._failed = 0

    def add(self, result: Result, column: str, chosen: NDArray[np.bool_]) -> None:
        values, barrel = result["rechits"][column][chosen], _in_barrel(result["rechits"])[chosen]
        self._outside += len(values)
        for part, own in zip(_PARTS, (barrel, ~barrel), strict=True):
            counts = np.histogram(values[own], self._edges)[0]
            self._counts[part] += counts
            self._outside -= int(counts.sum())
        self._events += len(result)
        self._failed += _failed(result)

    def draw(self, title: str, label: str, hidden: dict[str, int], **axis: str) -> Figure:
        with new_figure(10, 6, f"{title} in {counted(self._events, 'event')}", label) as figure:
            axes = figure.subplots()
            axes.set_ylim(0.5, 3 * max(1, *(int(counts.max()) for counts in self._counts.values())))
            axes.set(yscale="log", ylabel="Hits", xlim=self._edges[[0, -1]], **axis)
            for part, counts in self._counts.items():
                axes.stairs(
                    counts, self._edges, color=_PARTS[part], linewidth=1.6, gid=part, label=f"{part} ({counts.sum():,})"
                )
            axes.legend()
            footnote(
                figure, "Not shown", {"failed events": self._failed, **hidden, "hits beyond the axis": self._outside}
            )
        return figure


def energy_spectrum(results: Result | Iterable[Result], *, label: str = "") -> Figure:
    """Draws the spectrum of the hits' energies, for the barrel and for the endcaps.

    The results need `rechits.detid` and `rechits.energy`.
    """
    histograms = _Histograms(_ENERGY_EDGES)
    for result in each(results):
        histograms.add(result, "energy", np.ones(result["rechits"].rows, bool))
    return histograms.draw("ECAL hit energies", label, {}, xscale="log", xlabel="Energy [GeV]")


def time_plot(results: Result | Iterable[Result], *, min_energy: float = 1, label: str = "") -> Figure:
    """Draws the measured times of the hits above `min_energy` GeV, for the barrel and for the endcaps.

    The results need the columns `detid`, `energy`, `time` and `time_flags` of `rechits`. Hits whose time could not be
    measured are counted below the picture, and not drawn.
    """
    histograms = _Histograms(_TIME_EDGES)
    unmeasured = 0
    for result in each(results):
        hits = result["rechits"]
        strong, measured = hits["energy"] > min_energy, hits["time_flags"] & 1 == 0
        unmeasured += int((strong & ~measured).sum())
        histograms.add(result, "time", strong & measured)
    title = f"Times of ECAL hits above {min_energy:g} GeV"
    return histograms.draw(title, label, {"hits without a measured time": unmeasured}, xlabel="Time [ns]")
