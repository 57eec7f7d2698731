"""The rules that label trees and buildings, from points or from a height raster."""
