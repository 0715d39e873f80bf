"""One ECAL event's hits, with its clusters, superclusters and spikes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from levee.plot import ecal_geometry as geometry
from levee.plot.ecal import borders
from levee.plot.style import counted, footnote, new_figure
from levee.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TABLES = (
    *("rechits.detid", "rechits.energy", "cleaning.detid", "cluster_hits"),
    *("clusters.seed", "clusters.supercluster", "superclusters"),
)
_CLOSE_UPS = 3
_LEAST_ENERGY = 0.08  # No hit below this many GeV takes part in a cluster.
_RED = "#e8112d"
_NAMES = {geometry.BARREL: "Barrel", geometry.MINUS: "Endcap \u2212", geometry.PLUS: "Endcap +"}


class _Event:
    def __init__(self, result: Result) -> None:
        hits, clusters, members = result["rechits"], result["clusters"], result["cluster_hits"]
        placed = hits["detid"] != 0
        self.hits_without_place = int((~placed).sum())
        self.energy = np.zeros(geometry.SHAPE)
        self.energy[geometry.cells_of(hits["detid"][placed])] = hits["energy"][placed]
        self.seeds = geometry.cells_of(clusters["seed"])
        self.spikes = geometry.cells_of(result["cleaning"]["detid"])
        # A crystal is drawn in the supercluster of the cluster that has the most of it, which is written last.
        order = np.argsort(members["fraction"])
        leaders = clusters["supercluster"][np.searchsorted(clusters["seed"], members["seed"][order])]
        self.superclusters = np.zeros(geometry.SHAPE, np.int64)
        self.superclusters[geometry.cells_of(members["detid"][order])] = leaders


def cluster_display(result: Result, *, label: str = "") -> Figure:
    """Draws the hits and clusters of one ECAL event, with close-ups of its highest superclusters.

    The result needs the tables `rechits`, `cleaning`, `clusters`, `cluster_hits` and `superclusters`.
    """
    if len(result) != 1:
        raise ValueError(f"the result has {len(result)} events; choose one with of_events")
    event, found, events = _Event(result), result["superclusters"], result["events"]
    transverse = found["energy"] / np.cosh(found["eta"])
    highest = np.argsort(-transverse)[:_CLOSE_UPS]
    layout = [["EB"] * _CLOSE_UPS + ["EE+"], [*"ABC", "EE-"]]
    trigger = ", a calibration trigger" if events["calibration"][0] else ""
    with new_figure(
        15, 9, f"ECAL clusters in run {events['run'][0]}, event {events['event'][0]}{trigger}", label
    ) as figure:
        named = figure.subplot_mosaic(layout, height_ratios=[1.6, 1])
        panels = [named["EB"], named["EE-"], named["EE+"]]
        images = [_draw(axes, event, panel, marker_size=12) for panel, axes in enumerate(panels)]
        for panel, axes in enumerate(panels):
            axes.set_title(_NAMES[panel], loc="left")
        panels[0].plot([], [], color=_RED, label=counted(found.rows, "supercluster"))
        panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0, handlelength=1)

        for letter in "ABC"[len(highest) :]:
            named[letter].set_axis_off()
        for letter, row in zip("ABC", highest, strict=False):
            (panel,), (x,), (y,) = _places(geometry.cells_of(found["seed"][[row]]))
            panels[panel].annotate(letter, (x, y), (7, 7), textcoords="offset points", color=_RED, weight="bold")
            close = named[letter]
            _draw(close, event, panel, marker_size=60)
            half_width = 15.5 if panel == geometry.BARREL else 8.5
            close.set(xlim=(x - half_width, x + half_width), ylim=(y - 8.5, y + 8.5), aspect="equal")
            count = counted(int(found["n_clusters"][row]), "cluster")
            close.set_title(
                f"{letter}: {found['energy'][row]:.1f} GeV, $E_T$ {transverse[row]:.1f} GeV, {count}", loc="left"
            )
        figure.colorbar(images[0], ax=list(named.values()), label="Energy [GeV]", pad=0.01, aspect=45, extend="min")
        footnote(figure, "Not shown", {"endcap hits, for lack of the endcap map": event.hits_without_place})
    return figure


def _places(cells: geometry.Cells) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The panel of each cell, and its centre on that panel's axes."""
    panels, rows, columns = cells
    return panels, columns + 1, np.where(panels == geometry.BARREL, rows - 84.5, rows + 1)


def _draw(axes: Axes, event: _Event, panel: int, marker_size: float) -> Any:
    from matplotlib import colormaps, colors

    barrel = panel == geometry.BARREL
    part = (panel, slice(None), slice(None)) if barrel else (panel, slice(100), slice(100))
    # The barrel is drawn three times, side by side, so that a close-up can lie across the end of iphi.
    copies, left, bottom = (3, -359.5, -85) if barrel else (1, 0.5, 0.5)
    energy, groups = np.tile(event.energy[part], copies), np.tile(event.superclusters[part], copies)
    exists = np.tile(geometry.crystals()[part], copies)
    extent = (left, left + energy.shape[1], bottom, bottom + energy.shape[0])
    scale = colors.LogNorm(_LEAST_ENERGY, max(float(event.energy.max()), 10))
    shades = colors.ListedColormap(colormaps["YlGnBu"](np.linspace(0.1, 1, 64))).with_extremes(under="#fbfbf0")
    shown = np.ma.masked_array(np.maximum(energy, _LEAST_ENERGY / 2), ~exists)
    image = axes.imshow(shown, shades, scale, origin="lower", extent=extent, interpolation="nearest", aspect="auto")
    for cells, gid, color, width in ((exists, "structure", "0.3", 0.5), (groups, "superclusters", _RED, 1.2)):
        x, y = borders(cells)
        axes.plot(x + left, y + bottom, gid=gid, color=color, linewidth=width, solid_capstyle="projecting")

    def mark(cells: geometry.Cells, noun: str, **style: Any) -> None:
        panels, x, y = _places(cells)
        x = np.add.outer(x[panels == panel], [-360, 0, 360] if barrel else [0])
        axes.scatter(
            x, np.repeat(y[panels == panel], copies), gid=noun, label=counted(len(panels), noun), zorder=3, **style
        )

    mark(event.seeds, "cluster seed", s=marker_size, facecolors="none", edgecolors="#f08a00", linewidths=1)
    mark(event.spikes, "spike", s=3 * marker_size, marker="x", color="black", linewidths=1)
    if barrel:
        axes.set(xlabel=r"i$\phi$", ylabel=r"i$\eta$", xlim=(0.5, 360.5), ylim=(-85, 85))
        axes.xaxis.set_major_formatter(lambda x, _: f"{(x - 1) % 360 + 1:.0f}")
    else:
        axes.set(xlabel="ix", ylabel="iy", xlim=(-3, 104), ylim=(-3, 104), aspect="equal")
    return image
