"""Take a block of rows, multiply, adjust, exclude, keep the best. Nothing here knows a label.

A `Product` is a matrix of scores that has not been computed. `driver` holds the one loop that ranks or fills any of
them, in blocks that the context spreads over threads within a memory budget. So a top-k search never holds the matrix.

- `sparse` is the product of sparse rows, and `pairwise` scores each pair on its own, with or without missing values.
- `dense` chooses by estimated cost among `pairwise`, `shortlisting` and `prefiltering`, which uses `prefilters`.
- `filling` writes a whole dense matrix, with the matrix products of `multiplying`.

Every dense ranking is exact. A fast method only decides which pairs are worth scoring, with a proven bound on its own
error, and one float64 routine scores them. So the result does not depend on the method, k, the threads or the device.

A back end replaces the `singledispatch` functions: `dense_top_k`, `prepare_targets`, `gemm_for` and `top_k_of_weights`.
"""
