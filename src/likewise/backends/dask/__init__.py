"""Reading, searching, fitting and listing on a Dask cluster."""
