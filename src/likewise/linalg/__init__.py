"""The SVD, Lanczos, alternating least squares and inverses, on bare matrices."""
