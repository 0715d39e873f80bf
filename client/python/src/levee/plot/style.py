"""What the pictures have in common."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from levee._optional import optional_module
from levee.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHANGES = {
    # By name, since "sans-serif" would be looked up when the figure is saved, outside the style.
    "font.family": ["TeX Gyre Heros", "DejaVu Sans"],
    "mathtext.fontset": "stixsans",
    "font.size": 12,
    "axes.labelsize": 13,
    "axes.titlesize": 13,
    "axes.linewidth": 1,
    "xtick.labelsize": 11,
    "ytick.labelsize": 11,
    "legend.fontsize": 11,
    **{f"{axis}tick.{kind}.size": size for axis in "xy" for kind, size in (("major", 5), ("minor", 2.5))},
}


@contextmanager
def new_figure(width: float, height: float, title: str, label: str) -> Iterator[Figure]:
    """Draw inside the block, where the style holds. It needs no display, and leaves pyplot alone."""
    style = optional_module("matplotlib.style", "plot")
    with style.context([optional_module("mplhep", "plot").style.CMS, _CHANGES]):
        figure: Figure = optional_module("matplotlib.figure", "plot").Figure((width, height), layout="constrained")
        figure.suptitle(title, x=0.01, ha="left", weight="bold", size=16)
        figure.text(0.99, 1 - 0.08 / height, label, ha="right", va="top", style="italic", size=14, parse_math=False)
        yield figure
        figure.draw_without_rendering()  # Ticks are made late, and take the style of that moment.


def footnote(figure: Figure, heading: str, counts: Mapping[str, int]) -> None:
    """A line under the picture with those of the counts that are not 0."""
    if notes := [f"{what}: {count:,}" for what, count in counts.items() if count]:
        text = textwrap.fill(f"{heading} \u2013 {'; '.join(notes)}", 170)
        figure.supxlabel(text, x=0.01, ha="left", size=11, color="0.35")


def each(results: Result | Iterable[Result]) -> Iterable[Result]:
    return [results] if isinstance(results, Result) else results


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
