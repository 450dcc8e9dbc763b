"""The kinds of NumPy array that models take and give, and small operations on them."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool]
Indices = NDArray[np.intp]
# Encoded features, a row for each flow. NaN marks a missing value.
Matrix = NDArray[np.float32]

# Its square still fits in 32 bits.
_LARGEST = 1e15


def finite(matrix: Matrix) -> Matrix:
    """For learners that take no NaN. A missing value is 0, the mean after standard scaling."""
    return np.asarray(np.nan_to_num(matrix.clip(-_LARGEST, _LARGEST), copy=False))


def check_width(matrix: Matrix, width: int) -> None:
    if matrix.shape[1] != width:
        raise ValueError(f"the weights are for {width} columns, not {matrix.shape[1]}")


def sample(count: int, most: int | None, seed: int | np.random.Generator) -> Indices:
    """The indices, in order, of at most `most` random rows out of `count`."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])
