# lidR's heights, tops and crowns for a folder of tiles: Rscript lidr.R FOLDER WORKERS.
# It uses lidR's quickest algorithms, reads only the dimensions that they need, and has no buffer round a tile.
suppressMessages(library(lidR))
arguments <- commandArgs(trailingOnly = TRUE)

find_crowns <- function(path) {
  set_lidr_threads(1)
  points <- readLAS(path, select = "xyzc")
  ground <- rasterize_terrain(points, 1, tin())
  surface <- rasterize_canopy(points, 0.5, p2r())
  height <- surface - terra::resample(ground, surface)
  tops <- locate_trees(height, lmf(ws = 4, hmin = 3))
  crowns <- dalponte2016(height, tops)()
  nrow(terra::as.polygons(crowns))
}

paths <- list.files(arguments[1], full.names = TRUE)
counts <- parallel::mclapply(paths, find_crowns, mc.cores = as.integer(arguments[2]))
cat(sum(as.integer(counts)), "\n")
