"""Kernels trust their input, so whatever a file can hold checks its parts when it is made."""

import dataclasses

import numpy as np
from numpy.typing import DTypeLike

from likewise.aliases import Array
from likewise.arrays.csr import CsrMatrix
from likewise.errors import LikewiseError


@dataclasses.dataclass(eq=False)
class Stored:
    """A dataclass that never changes, so that threads share it and what is derived from it may be cached."""

    def __getstate__(self) -> dict[str, object]:
        """Return its fields alone. What is cached beside them may suit only this CPU."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def require(condition: object, fault: str) -> None:
    if not condition:
        raise LikewiseError(f"The model is inconsistent: {fault}.")


def require_array(array: object, *shape: int | None, dtype: DTypeLike = np.float32) -> None:
    """Raise unless it is an array of this type and shape, in which None stands for any length."""
    require(isinstance(array, np.ndarray) and array.dtype == dtype, "an array has the wrong type")
    assert isinstance(array, np.ndarray)
    require(array.ndim == len(shape), "an array has the wrong shape")
    require(all(want in (None, size) for want, size in zip(shape, array.shape, strict=True)), "an array's length")


def require_offsets(offsets: Array, total: int) -> None:
    """Raise unless these are the ascending ends of ragged rows that hold `total` entries."""
    require_array(offsets, None, dtype=np.int64)
    require(len(offsets) and offsets[0] == 0 and offsets[-1] == total, "bad row pointers")
    require((offsets[1:] >= offsets[:-1]).all(), "bad row pointers")


def require_canonical(matrix: CsrMatrix) -> None:
    """Raise unless every row's column numbers ascend and lie within the matrix."""
    indptr, indices, data, width = matrix
    require_array(indices, None, dtype=np.uint32)
    require_offsets(indptr, len(indices))
    require(0 <= width < 2**31 and data.shape == indices.shape and data.dtype.kind == "f", "a bad matrix")
    rises = np.append(indices[1:] > indices[:-1], True)
    rises[indptr[indptr > 0] - 1] = True
    require(rises.all() and (not len(indices) or indices.max() < width), "bad column numbers")
