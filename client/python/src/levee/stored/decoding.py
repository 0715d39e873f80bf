"""Makes an InputError of whatever goes wrong between a file's bytes and a column's values."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from levee.exceptions import InputError


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """On damaged bytes, zlib, zipfile, NumPy, PyArrow and Uproot raise exceptions of almost any type."""
    try:
        yield
    except (InputError, ImportError):
        raise
    except Exception as error:
        raise InputError(f"cannot read {path}: {str(error) or type(error).__name__}") from error


def converted(values: NDArray[Any], dtype: str, what: str) -> NDArray[Any]:
    """NumPy alone would cut off a fraction, and wrap a number that does not fit."""
    with np.errstate(invalid="ignore", over="ignore"):
        result = values.astype(dtype, copy=False)
    if result is not values and result.dtype.kind in "biu" and not np.array_equal(result, values):
        raise InputError(f"{what} has a value that does not fit its type, {result.dtype}")
    return result
