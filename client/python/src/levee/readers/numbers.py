"""Numbers as people and spreadsheets write them. What could be read in two ways is refused."""

import math
import re
from decimal import Decimal

PADDING = " \t\xa0"
_MAX_CHARACTERS = 128
_NUMBER = re.compile(r"-?(?:(\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf|infinity|nan)", re.ASCII | re.IGNORECASE)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
# Whatever float() accepts of this, it reads as `real` would.
_PLAIN_WORDS = re.compile(r"(?:[-+0-9.]{1,100}(?:[eE][-+]?[0-9][0-9]?)? )*")


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:60] + "...")


def _with_plain_sign(text: str) -> str:
    return re.sub(r"^\+(?!-)", "", re.sub("^\u2212", "-", text))


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(_with_plain_sign(text).replace(",", ".")) is not None


class NumberParser:
    """Reads the numbers of one file, which has one decimal mark. Raises ValueError, with the text and its fault."""

    def __init__(self, *, comma_is_usual: bool = False) -> None:
        self._comma_is_usual = comma_is_usual
        self._mark = ""
        self._settled = False  # Whether a number has shown that the mark is no thousands separator.

    def real(self, text: str) -> float:
        return float(self._respell(text, integer=False))

    def plain_reals(self, words: list[str]) -> list[float] | None:
        """A short cut for the usual spelling. None means that `real` has to look at each."""
        if self._settled and self._mark == "." and _PLAIN_WORDS.fullmatch(" ".join(words) + " "):
            try:
                return list(map(float, words))
            except ValueError:
                pass
        return None

    def integer(self, text: str, least: int, most: int) -> int:
        value = int(text) if len(text) < 20 and text.isascii() and text.isdigit() else self._whole_number(text)
        if not least <= value <= most:
            raise ValueError(f"{quoted(text)} is not between {least} and {most}")
        return value

    def _whole_number(self, text: str) -> int:
        spelled = self._respell(text, integer=True)
        value = Decimal(spelled) if len(spelled.lower().partition("e")[2]) < 6 else Decimal("nan")
        if not value.is_finite() or value != value.to_integral_value():
            raise ValueError(f"{quoted(text)} is not a whole number")
        if int(value.as_tuple().exponent) > 0:
            raise ValueError(f"{quoted(text)} may have lost digits to its exponent; write the integer in full")
        return int(value)

    def _respell(self, text: str, *, integer: bool) -> str:
        if not text:
            raise ValueError("the cell is empty, but a number is needed")
        if len(text) > _MAX_CHARACTERS:
            raise ValueError(f"{quoted(text)} is longer than the {_MAX_CHARACTERS} characters that a number may have")
        signed = _with_plain_sign(text) if text[0] in "+\u2212" else text
        plain = signed.replace(",", ".")
        number = _NUMBER.fullmatch(plain)
        if not number:
            hint = "; write numbers without thousands separators" if plain.count(".") > 1 else ""
            raise ValueError(f"{quoted(text)} is not a number{hint}")
        if "." in plain:
            self._check_mark(signed, integer)
        if number[1] and (math.isinf(value := float(plain)) or (value == 0 and number[1].strip("0."))):
            raise ValueError(f"{quoted(text)} is out of range")
        return plain

    def _check_mark(self, text: str, integer: bool) -> None:
        mark = "," if "," in text else "."
        if self._mark not in ("", mark):
            raise ValueError(f"{quoted(text)} has another decimal mark than earlier numbers; use one mark throughout")
        self._mark = mark
        self._settled = self._settled or not _THOUSANDS.fullmatch(text)
        if not self._settled and (integer if self._comma_is_usual else mark == ","):
            raise ValueError(
                f"{quoted(text)} could have a decimal mark or a thousands separator; write fractions with a point "
                "and integers as digits"
            )
