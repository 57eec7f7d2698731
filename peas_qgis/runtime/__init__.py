"""Running a tool: its outputs, scratch folders, caches, tiles and cluster."""
