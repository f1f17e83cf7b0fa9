"""NumPy arrays as the bytes that the emulator takes and gives. Only a run loads this, and NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Argument = NDArray[Any] | np.generic | bytes | None

INPUTS = 4
OUTPUTS = 16


def _little(array: NDArray[Any]) -> bytes:
    return array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()


def pack_rows(given: ArrayLike) -> bytes:
    rows = np.asarray(given)
    if rows.ndim == 1:
        rows = rows[:, None]
    if rows.ndim != 2 or not 1 <= rows.shape[1] <= INPUTS or not len(rows):
        raise ValueError(f"rows: expected at least one row of 1 to {INPUTS} values, not the shape {rows.shape}")
    if rows.dtype.kind == "f" and rows.dtype.itemsize == 4:
        rows = rows.astype(np.float32).view(np.uint32)
    elif rows.dtype.kind not in "iu":
        raise ValueError(f"rows: expected integers or float32, not {rows.dtype}")
    elif int(rows.min()) < -(1 << 31) or int(rows.max()) >= 1 << 32:
        raise ValueError("rows: a value does not fit 32 bits")
    return _little(np.pad(rows.astype(np.uint32), ((0, 0), (0, INPUTS - rows.shape[1]))))


def result_type(outs: int, dtype: DTypeLike) -> np.dtype[Any]:
    if not 1 <= outs <= OUTPUTS:
        raise ValueError(f"outs: {outs} is not between 1 and {OUTPUTS}")
    if np.dtype(dtype).itemsize != 4:
        raise ValueError(f"dtype: a register has 4 bytes, and {np.dtype(dtype)} does not")
    return np.dtype(dtype)


def unpack(data: bytes, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    return np.frombuffer(data, dtype.newbyteorder("<")).astype(dtype).reshape(shape)


def pack_argument(number: int, given: Argument) -> tuple[bytes, bool]:
    """Its bytes, and whether it is a buffer."""
    if given is None:
        return bytes(8), False
    if isinstance(given, bytes):
        return given, False
    if isinstance(given, (np.ndarray, np.generic)) and not given.dtype.hasobject:
        return _little(np.asarray(given)), isinstance(given, np.ndarray)
    raise ValueError(f"argument {number}: expected an array, bytes, None, or a number with its type, as np.int32(64)")


def unpack_argument(given: Argument, data: bytes) -> Any:
    return unpack(data, given.dtype, given.shape) if isinstance(given, np.ndarray) else given
