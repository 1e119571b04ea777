"""The SVD's products on a cluster."""
