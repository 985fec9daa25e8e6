"""The models: hosted, local, on a Dask cluster, a user's function, and `gold`."""
