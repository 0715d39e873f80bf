"""Error counts by FED or sector."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from levee.plot.style import counted, each, footnote, new_figure
from levee.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_UNITS = {"fed": ("FED", range(601, 655)), "sector": ("sector", range(36))}
_PARTS = {
    "fed": {"Endcap \u2212": 601, "Barrel \u2212": 610, "Barrel +": 628, "Endcap +": 646},
    "sector": {"Side A": 0, "Side C": 18},
}
# Petroff's sequence of ten, which holds up for colour-blind readers. Its grey is kept for the rest.
_COLOURS = ("#3f90da", "#ffa90e", "#bd1f01", "#832db6", "#a96b59", "#e76300", "#b9ac70", "#92dadd", "#717581")
_GREY = "#c4cccb"


def error_counts(results: Result | Iterable[Result], by: str = "fed", *, label: str = "") -> Figure:
    """Draws a bar of error records for each FED or sector, stacked by kind. `by` is "fed" or "sector"."""
    if by not in _UNITS:
        raise ValueError(f"errors are counted by fed or sector, not by {by!r}")
    name, units = _UNITS[by]
    counts: defaultdict[str, Counter[int]] = defaultdict(Counter)
    events = elsewhere = dropped = 0
    for result in each(results):
        events += len(result)
        dropped += result.dropped_errors.total()
        for error in result.errors:
            if getattr(error, by) in units:
                counts[error.kind][getattr(error, by)] += 1
            else:
                elsewhere += 1

    kinds = sorted(counts, key=lambda kind: (-counts[kind].total(), kind))
    stacks = [(kind, counts[kind], colour) for kind, colour in zip(kinds, _COLOURS, strict=False)]
    if rest := kinds[len(_COLOURS) :]:
        stacks.append((counted(len(rest), "other kind"), sum((counts[kind] for kind in rest), Counter()), _GREY))
    total = sum(stack.total() for stack in counts.values())
    with new_figure(12, 5, f"{counted(total, 'error')} by {name} in {counted(events, 'event')}", label) as figure:
        axes = figure.subplots()
        height = np.zeros(len(units))
        for kind, stack, colour in stacks:
            values = [stack[unit] for unit in units]
            axes.bar(units, values, 0.85, height, color=colour, label=f"{kind} ({stack.total():,})")
            height = height + values
        starts = _PARTS[by]
        for (part, start), end in zip(starts.items(), [*list(starts.values())[1:], units.stop], strict=True):
            axes.axvline(start - 0.5, color="0.7", linewidth=0.8, linestyle="--")
            axes.text((start + end - 1) / 2, 0.96, part, transform=axes.get_xaxis_transform(), ha="center", va="top")
        axes.set(xlabel=name[0].upper() + name[1:], ylabel="Errors", ylim=(0, 1.18 * max(height.max(), 1)))
        axes.set_xlim(units.start - 0.5, units.stop - 0.5)
        axes.set_xticks(units, map(str, units), size=9, rotation=90 if by == "fed" else 0)
        axes.locator_params(axis="y", integer=True)
        axes.minorticks_off()
        axes.tick_params(axis="x", length=0)
        if stacks:
            axes.legend(loc="upper left", bbox_to_anchor=(1.005, 1), borderaxespad=0, handlelength=1)
        hidden = {f"errors that name no {name}": elsewhere, "errors beyond their event's log": dropped}
        footnote(figure, "Not shown", hidden)
    return figure
