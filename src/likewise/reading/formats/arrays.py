"""Files that hold a matrix without labels."""

import io
from pathlib import Path

import numpy as np
lazy from scipy import sparse
lazy from scipy.io import mmread

from likewise.aliases import Array
from likewise.errors import LikewiseError, listing
from likewise.reading.formats.text import File


def read_npy(file: File) -> Array:
    """Return NumPy's array, mapped if it lies uncompressed on a disk."""
    if isinstance(file.content, Path) and file.name.lower().endswith(".npy"):
        return np.load(str(file.content), mmap_mode="r")
    return np.load(file.whole())


def read_npz(file: File) -> Array | sparse.sparray:
    """Return SciPy's sparse matrix, or the one array in NumPy's archive."""
    content = file.whole()
    with np.load(content) as arrays:
        if "format" in arrays and "shape" in arrays:
            return sparse.load_npz(io.BytesIO(content.getvalue()))
        if len(arrays) != 1:
            raise LikewiseError(
                f"{file.name} holds the arrays {listing(arrays)}. Save the one to read with numpy.save."
            )
        return next(iter(arrays.values()))


def read_matrix_market(file: File) -> Array | sparse.sparray:
    """Return the dense or sparse matrix in a Matrix Market file."""
    return mmread(file.whole(), spmatrix=False)
