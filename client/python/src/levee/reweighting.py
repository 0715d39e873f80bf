"""Reweights points from one parameter card to others, by the ratio of their matrix elements."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from levee.client import Client
from levee.exceptions import InputError
from levee.readers.lhe_header import card_option
from levee.records import ErrorRecord

Card = str | os.PathLike[str]


@dataclass(frozen=True)
class Reweighting:
    """This is the outcome of `reweight`.

    Attributes:
        weights: The array has a row for each point and a column for each card. A weight that is not known is NaN.
        errors: The first list has the error records under the old card, and each new card has a further list.
        notices: These are the servers' remarks, such as on entries of a card that are not used.
    """

    weights: NDArray[np.float64]
    errors: list[list[ErrorRecord]]
    notices: list[str]


def _option_of(card: Card) -> str:
    option = card_option(Path(card).read_text("utf-8-sig", "surrogateescape"))
    if not option:
        raise InputError(f"{card} has no line that starts with BLOCK or DECAY, so it is not an SLHA card")
    return option


def reweight(
    client: Client,
    points: NDArray[np.float64],
    cards: Card | Sequence[Card],
    *,
    weights: ArrayLike = 1.0,
    old_card: Card | None = None,
    conditions: str | os.PathLike[str] = "",
    options: Mapping[str, object] | None = None,
) -> Reweighting:
    """Multiplies `weights` by the ratio for each of `cards`, which are files, in the partons' centre of mass.

    `points` come from `levee.points`. They were made with `old_card`, or else with the card of the conditions. A card
    that changes the mass of an external particle raises InputError, unless the option `on_shell` is `rescale`.
    """
    paths = [cards] if isinstance(cards, str | os.PathLike) else list(cards)
    common = {"frame": "partons", **(options or {})}
    if old_card is not None:
        common["lhe_card"] = _option_of(old_card)
    values, errors = [], []
    notices: dict[str, None] = {}
    for path, card in [("", ""), *((path, _option_of(path)) for path in paths)]:
        result = client.submit("matrix-element", points, options=common | {"new_card": card}, conditions=conditions)
        if changed := [error.value for error in result.errors if error.kind == "mass_changed"]:
            raise InputError(
                f"{path} changes the mass of the external particle {changed[0]}; "
                "set the option on_shell to rescale to move the momenta onto the new mass shells"
            )
        values.append(result["matrix_elements"]["me2"] if len(points) else np.empty(0))
        errors.append(list(result.errors))
        notices |= {f"{path}: {text}" if path else text: None for text in result.notices if text not in notices}
    old, *new = values
    ratios = np.reshape(new, (len(paths), len(old))) / np.where(old == 0, np.nan, old)
    if zeros := np.count_nonzero(old == 0):
        notices[f"{zeros} points have no weights, since their matrix element with the old card is 0"] = None
    return Reweighting((ratios * np.asarray(weights, np.float64)).T, errors, list(notices))
