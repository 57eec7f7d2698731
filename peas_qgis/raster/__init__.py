"""Reading and writing rasters: files and mosaics of any kind, and imagery, heights and classes."""
