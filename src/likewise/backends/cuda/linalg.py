"""The SVD's products and the matrix inverse on a CUDA device."""
