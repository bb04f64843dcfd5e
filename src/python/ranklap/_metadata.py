"""Defines ranklap.metadata."""

import numbers
import os

from . import _native


def metadata(key: str, value: str | float | os.PathLike[str]) -> None:
    """Adds a text, path, number or bool to every later report. A key's last value holds."""
    _native.set_metadata(key, _text_or_float(value))


def _text_or_float(value: object) -> str | float:
    if getattr(value, "shape", None) == () and hasattr(value, "item"):  # a NumPy scalar
        value = value.item()
    if isinstance(value, (str, os.PathLike)):
        return os.fsdecode(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        return float(value)
    raise TypeError(
        f"a metadata value must be a str, a path, a number or a bool, not {type(value)}"
    )
