"""Containers without labels: the sparse matrix, ragged top-k lists and blocks of rows."""
