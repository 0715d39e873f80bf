"""The ECAL energy map, with damaged towers marked."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from levee.plot import ecal_geometry as geometry
from levee.plot.style import counted, each, footnote, new_figure
from levee.records import Status
from levee.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TABLES = ("rechits.detid", "rechits.energy", "rechits.electronics_id")
_FED_BEFORE_FIRST = 600
_LAST_TOWER = 68  # The two after it are monitoring boxes, which have no crystals.
_TOWER_LINE: dict[str, Any] = {"color": "#e8112d", "linewidth": 1.8}
_FED_LINE: dict[str, Any] = {"color": "#f08a00", "linewidth": 1.4}


class EnergyMap:
    """Sums results in constant memory."""

    def __init__(self) -> None:
        self.energy = np.zeros(geometry.SHAPE)
        self.towers = geometry.barrel_towers()
        self.damaged_towers: set[int] = set()
        self.damaged_dccs: set[int] = set()  # With an error that names no tower.
        self.events = self.failed = self.hits_without_place = self.dropped_errors = 0
        self.last_event = ""

    def add(self, result: Result) -> None:
        hits = result["rechits"]
        placed = hits["detid"] != 0
        cells = geometry.cells_of(hits["detid"][placed])
        np.add.at(self.energy, cells, hits["energy"][placed])
        endcap = cells[0] != geometry.BARREL
        self.towers[tuple(index[endcap] for index in cells)] = hits["electronics_id"][placed][endcap] >> 6
        self.hits_without_place += int((~placed).sum())
        self.events += len(result)
        if len(result):
            self.last_event = f"run {result['events']['run'][-1]}, event {result['events']['event'][-1]}"
        self.failed += int((result["events"]["status"] == Status.FAILED).sum())
        self.dropped_errors += result.dropped_errors.total()
        for error in result.errors:
            if error.severity != "error" or error.recovered or error.fed <= _FED_BEFORE_FIRST:
                continue
            if 1 <= error.tower <= _LAST_TOWER:
                self.damaged_towers.add(geometry.tower_code(error.fed - _FED_BEFORE_FIRST, error.tower))
            else:
                self.damaged_dccs.add(error.fed - _FED_BEFORE_FIRST)

    def hidden(self) -> dict[str, int]:
        """What the picture cannot show."""
        known = np.unique(self.towers)
        lost = len(self.damaged_towers - set(known.tolist())) + len(self.damaged_dccs - set((known >> 7).tolist()))
        return {
            "failed events": self.failed,
            "endcap hits, for lack of the endcap map": self.hits_without_place,
            "damaged endcap towers or FEDs of unknown place": lost,
            "errors beyond their event's log": self.dropped_errors,
        }


def ecal_map(
    results: Result | Iterable[Result], *, label: str = "", endcap_map: str | os.PathLike[str] | None = None
) -> Figure:
    """Draws the energy of each crystal, summed over the events, and outlines damaged towers.

    The results need the columns `detid`, `energy` and `electronics_id` of `rechits`.
    An endcap tower is drawn around the crystals in which it had hits, unless `endcap_map` names the file of the wiring.
    """
    sums = EnergyMap()
    if endcap_map is not None:
        geometry.add_endcap_towers(sums.towers, endcap_map)
    for result in each(results):
        sums.add(result)

    endcaps = bool(sums.towers[geometry.MINUS :].any())
    title = f"ECAL energy in {sums.last_event if sums.events == 1 else counted(sums.events, 'event')}"
    with new_figure(14 if endcaps else 12, 6.4, title, label) as figure:
        if endcaps:
            named = figure.subplot_mosaic([["EB", "EE+"], ["EB", "EE-"]], width_ratios=[4.1, 1])
            panels = [named["EB"], named["EE-"], named["EE+"]]
        else:
            panels = [figure.subplots()]
        images = [_draw_panel(axes, sums, panel) for panel, axes in enumerate(panels)]
        figure.colorbar(images[0], ax=panels, label="Energy [GeV]", pad=0.01, aspect=35, extend="min")
        panels[0].fill([], [], fill=False, label=f"Damaged tower ({len(sums.damaged_towers)})", **_TOWER_LINE)
        panels[0].fill([], [], fill=False, label=f"FED with other damage ({len(sums.damaged_dccs)})", **_FED_LINE)
        panels[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2, borderaxespad=0, handlelength=0.8)
        footnote(figure, "Not shown", sums.hidden())
    return figure


def _draw_panel(axes: Axes, sums: EnergyMap, panel: int) -> Any:
    from matplotlib import colormaps, colors

    barrel = panel == geometry.BARREL
    part = (panel, slice(None), slice(None)) if barrel else (panel, slice(100), slice(100))
    left, bottom = (0.5, -85) if barrel else (0.5, 0.5)
    energy, towers, exists = sums.energy[part], sums.towers[part], geometry.crystals()[part]
    extent = (left, left + energy.shape[1], bottom, bottom + energy.shape[0])

    # Noise would hide the showers, so the scale starts at the typical crystal.
    positive = sums.energy[sums.energy > 0]
    least = float(np.median(positive)) if positive.size else 0.1
    scale = colors.LogNorm(least, max(float(positive.max(initial=0)), 10 * least))
    shades = colors.ListedColormap(colormaps["YlGnBu"](np.linspace(0.1, 1, 64))).with_extremes(under="#fbfbf0")
    shown = np.ma.masked_array(np.maximum(energy, least / 2), ~exists)
    image = axes.imshow(shown, shades, scale, origin="lower", extent=extent, interpolation="nearest", aspect="auto")

    def outline(groups: NDArray[Any], gid: str, **style: Any) -> None:
        x, y = borders(groups)
        axes.plot(x + left, y + bottom, gid=gid, solid_capstyle="projecting", clip_on=False, zorder=3, **style)

    dccs = towers >> 7
    outline(dccs if barrel else exists, "structure", color="0.75" if barrel else "0.3", linewidth=0.5)
    outline(np.where(np.isin(dccs, list(sums.damaged_dccs)), dccs, 0), "damaged_feds", **_FED_LINE)
    outline(np.where(np.isin(towers, list(sums.damaged_towers)), towers, 0), "damaged_towers", **_TOWER_LINE)
    if barrel:
        axes.set(xlabel=r"i$\phi$", ylabel=r"i$\eta$", xlim=extent[:2], ylim=(-94, 94))
        axes.set_title("Barrel", loc="left")
        axes.tick_params(which="both", top=False, right=False, direction="out")
        axes.set_xticks([1, *range(40, 361, 40)])
        axes.minorticks_off()
        for row, height in ((-1, 89.2), (0, -90)):
            for phi in range(10, 360, 20):
                fed = str(_FED_BEFORE_FIRST + dccs[row, phi])
                axes.text(phi + 0.5, height, fed, ha="center", va="center", size=10, color="0.35")
    else:
        axes.set(xlabel="ix", ylabel="iy", xlim=(-3, 104), ylim=(-3, 104), aspect="equal")
        axes.set_title("Endcap +" if panel == geometry.PLUS else "Endcap \u2212", loc="left")
    return image


def borders(groups: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The edges between cells of different value, as x and y of one line with gaps. Outside, the value is 0."""
    padded = np.pad(groups, 1)
    rows, columns = np.nonzero(padded[1:-1, 1:] != padded[1:-1, :-1])
    upright = np.array([[columns, columns, columns * np.nan], [rows, rows + 1, rows * np.nan]])
    rows, columns = np.nonzero(padded[1:, 1:-1] != padded[:-1, 1:-1])
    level = np.array([[columns, columns + 1, columns * np.nan], [rows, rows, rows * np.nan]])
    x, y = np.concatenate([upright, level], axis=2)
    return x.T.ravel(), y.T.ravel()
