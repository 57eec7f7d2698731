"""Orthophotos and satellite images: their bands, their blank ground, and tile services."""
