"""Grids, units, and the reading and writing of rasters and vectors."""
