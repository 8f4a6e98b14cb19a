"""Work on Dask arrays, for kernels and operators alike."""
