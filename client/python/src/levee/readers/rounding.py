"""Momenta that are printed with few digits miss the default tolerance by rounding alone."""

import re

from levee.readers.reading import Reading

_DIGITS_ALLOWED_FOR = range(6, 10)
_MANTISSA = re.compile(r".?[^eEdD+-]*")


def _significant_digits(number: str) -> int:
    mantissa = _MANTISSA.findall(number)[0]
    return len(re.sub("[^0-9]", "", mantissa).lstrip("0"))


class RoundingAllowance:
    """Sets the option tolerance from the digits that a file prints, unless the caller has set it."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._fewest_digits = 0 if "tolerance" in reading.options else _DIGITS_ALLOWED_FOR.stop

    def take(self, components: list[str]) -> None:
        """Takes those of all the momenta of one event."""
        digits = 0
        for component in components:
            digits = max(digits, _significant_digits(component))
            if digits >= self._fewest_digits:
                return
        if digits in _DIGITS_ALLOWED_FOR:
            self._fewest_digits = digits
            self._reading.options = self._reading.options | {"tolerance": f"2e-{digits - 1}"}
