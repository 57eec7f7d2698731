"""Figures for each district or street, and the report that presents them."""
