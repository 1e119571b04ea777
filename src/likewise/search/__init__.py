"""Which rows are alike: `similarity`, `neighbors`, `Index` and `svd`."""

lazy from likewise.search.index import Index  # stored pickles name it here

__all__ = ["Index"]
