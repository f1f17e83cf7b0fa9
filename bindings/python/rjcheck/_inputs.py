"""From what a caller may pass to the few forms that the native session takes."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import SupportsIndex

File = str | bytes | bytearray | memoryview | os.PathLike[str]
"""The contents of a file, or its path."""
Code = File | Iterable[SupportsIndex]
"""Assembly, machine code as bytes or as 32-bit words, or a file of either."""
Names = str | Iterable[str]
"""One string with commas, or several."""


def file(given: File) -> str | bytes | Path:
    if isinstance(given, str):
        return given
    if isinstance(given, (bytes, bytearray, memoryview)):
        return bytes(given)
    if isinstance(given, os.PathLike):
        # The command takes `-` for standard input, but here it is a file like any other.
        return Path(given).absolute() if Path(given) == Path("-") else Path(given)
    raise ValueError(f"expected text, bytes or a path, not {type(given).__name__}")


def files(given: File | Iterable[File]) -> list[str | bytes | Path]:
    if isinstance(given, (str, bytes, bytearray, memoryview, os.PathLike)) or not isinstance(given, Iterable):
        return [file(given)]
    return [file(one) for one in given]


def code(given: Code) -> str | bytes | Path | list[int]:
    if isinstance(given, str):
        # No instruction is a file name with a dot or a slash, such as `b0.s`.
        return Path(given) if ("." in given or "/" in given) and os.path.isfile(given) else given
    if isinstance(given, (bytes, bytearray, memoryview, os.PathLike)):
        return file(given)
    try:
        words = [operator.index(word) for word in given]
    except TypeError as error:
        raise ValueError(f"expected text, bytes, a path or a list of words: {error}") from None
    for number, word in enumerate(words):
        if not 0 <= word < 1 << 32:
            raise ValueError(f"word {number} is {word:#x}, which is not an unsigned 32-bit number")
    return words


def names(given: Names) -> list[str]:
    items = [given] if isinstance(given, str) else given
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def settings(given: Names | Mapping[str, str | int]) -> list[str]:
    """Each as `NAME=VALUE`."""
    return [f"{name}={value}" for name, value in given.items()] if isinstance(given, Mapping) else names(given)
