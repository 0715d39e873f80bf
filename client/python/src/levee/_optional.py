"""Imports the packages that only some features need."""

import importlib
from types import ModuleType


def optional_module(name: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {name}: install levee-client with its extra [{extra}], or run: pip install {name}", name=name
        ) from error
