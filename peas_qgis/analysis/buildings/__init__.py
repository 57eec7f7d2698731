"""Footprints from a class raster, their heights, and how they differ from a register."""
