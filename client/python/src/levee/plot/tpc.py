"""The TPC event display."""

from __future__ import annotations

import textwrap
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from levee.plot import tpc_geometry as geometry
from levee.plot.style import counted, footnote, new_figure
from levee.records import Status
from levee.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TABLES = ("clusters", "tracks", "track_clusters")
_MOST_CLUSTERS = 1_000_000  # More make a solid blot, and slowly.
_INNER, _OUTER = geometry.ROW_X[0] - 1.5, geometry.ROW_X[-1] + 1.5


def tpc_display(
    result: Result,
    index: int = 0,
    *,
    time_bins: tuple[float, float] = (0, np.inf),
    field_tesla: float | None = None,
    label: str = "",
) -> Figure:
    """Draws the TPC frame at `index`, seen along the beam and in time.

    The result needs the tables `clusters`, `tracks` and `track_clusters`.
    `time_bins` chooses the clusters, and the tracks that have one of them. Clusters are drawn as measured. Without
    `field_tesla`, the field is the one that leads the tracks to their outermost clusters.
    """
    frame = result["events"].of_events(index)
    clusters, tracks, links = (result[name].of_events(index) for name in TABLES)
    errors = [error for error in result.of_events(index).errors if error.severity != "warning" and not error.recovered]
    time = clusters["time_packed"] / 64
    shown = (time >= time_bins[0]) & (time <= time_bins[1])
    if shown.sum() > _MOST_CLUSTERS:
        end = np.partition(time[shown], _MOST_CLUSTERS)[_MOST_CLUSTERS]
        raise ValueError(
            f"a display takes {_MOST_CLUSTERS:,} clusters, not {shown.sum():,}; "
            f"choose fewer time bins, such as {time_bins[0]:.0f} to {np.ceil(end) - 1:.0f}"
        )
    place = geometry.cluster_places(clusters)
    radius = np.where(clusters["sector"] < geometry.SECTORS_PER_SIDE, 1, -1) * np.abs(place)

    chosen = np.unique(links["track"][shown[links["cluster"]]])
    outermost = links["cluster"][np.searchsorted(links["track"], chosen)]
    fits = {name: values[np.searchsorted(tracks["track"], chosen)] for name, values in tracks.items()}
    pt = 1 / np.maximum(np.abs(fits["q_over_pt"]), 1e-6)
    on_track = shown[links["cluster"]]
    hits, hit_pt = links["cluster"][on_track], pt[np.searchsorted(chosen, links["track"][on_track])]

    title = f"TPC frame {frame['event'][0]}: {counted(int(shown.sum()), 'cluster')}, {counted(len(chosen), 'track')}"
    with new_figure(14, 6.8, title, label) as figure:
        from matplotlib import collections, colormaps, colors, ticker

        front, side = figure.subplots(1, 2, width_ratios=[1, 1.1])
        shades = colors.ListedColormap(colormaps["turbo"](np.linspace(0.05, 0.97, 128)))
        by_pt: dict[str, Any] = {"cmap": shades, "norm": colors.LogNorm(0.08, 3)}
        fineness = float(np.clip(np.sqrt(20_000 / max(shown.sum(), 1)), 0.25, 1))
        dots: dict[str, Any] = {"linewidths": 0, "rasterized": True}
        front.scatter(place.real[shown], place.imag[shown], 5 * fineness**2, "0.68", gid="clusters", **dots)
        arcs = geometry.track_arcs(fits, place[outermost], field_tesla)
        lines = collections.LineCollection(list(np.dstack([arcs.real, arcs.imag])), array=pt, gid="tracks", **by_pt)
        lines.set_linewidth(1.1 * fineness)
        front.add_collection(lines)
        _draw_sectors(front, {error.sector for error in errors if error.sector >= 0})
        front.set(xlabel="x [cm]", ylabel="y [cm]", xlim=(-280, 280), ylim=(-280, 280), aspect="equal")
        front.set_title("Along the beam: clusters of both sides, and fitted tracks", loc="left")

        side.scatter(time[shown], radius[shown], 5 * fineness**2, "0.68", **dots)
        side.scatter(time[hits], radius[hits], 2.5 * fineness**2, hit_pt, **dots, **by_pt)
        side.axhspan(-_INNER, _INNER, color="0.95", linewidth=0)
        side.text(0.5, 0.5, "Inside the first row", transform=side.transAxes, ha="center", va="center", color="0.5")
        for height, name in ((265, "Side A"), (-265, "Side C")):
            side.text(0.02, height, name, transform=side.get_yaxis_transform(), va="center")
        side.set(xlabel="Time bin", ylabel="Radius [cm]", ylim=(-280, 280))
        side.yaxis.set_major_formatter(lambda value, _: f"{abs(value):.0f}")
        side.set_title("In time: clusters, coloured where they lie on a track", loc="left")
        bar = figure.colorbar(lines, ax=side, label=r"$p_\mathrm{T}$ [GeV/c]", pad=0.015, aspect=35, extend="both")
        bar.set_ticks([0.1, 0.2, 0.5, 1, 2])
        bar.formatter = ticker.FormatStrFormatter("%g")
        footnote(figure, f"Status {Status(frame['status'][0]).name.lower()}", Counter(e.kind for e in errors))
    return figure


def _draw_sectors(axes: Axes, damaged: set[int]) -> None:
    edge = 1 + 1j * np.tan(np.radians(10))
    corners = np.array([_INNER * edge, _OUTER * edge, _OUTER * np.conj(edge), _INNER * np.conj(edge), _INNER * edge])
    for sector in range(geometry.SECTORS_PER_SIDE):
        turn = np.exp(1j * geometry.sector_angle(sector))
        axes.plot((corners * turn).real, (corners * turn).imag, color="0.8", linewidth=0.6, zorder=0)
        both = (sector, sector + geometry.SECTORS_PER_SIDE)
        at = (_OUTER + 17) * turn
        tilt = np.degrees(np.angle(turn)) % 180 - 90
        axes.text(at.real, at.imag, "{}/{}".format(*both), ha="center", va="center", size=9, color="0.4", rotation=tilt)
        if damaged.intersection(both):
            axes.fill((corners * turn).real, (corners * turn).imag, color="#e8112d", alpha=0.12, zorder=0)
    if damaged:
        listed = textwrap.fill(", ".join(map(str, sorted(damaged))), 20)
        axes.text(0, 0, f"Damaged sectors:\n{listed}", ha="center", va="center", color="#e8112d", size=10)
