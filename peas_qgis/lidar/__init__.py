"""Labels and statistics from point clouds and height rasters."""
