"""The nearest target of each pixel of a raster."""
