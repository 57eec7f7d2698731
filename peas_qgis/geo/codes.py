"""The standard class codes, and counting the cells of each code."""

import cv2
import numpy as np

OTHER, TREE, BUILDING, NODATA = 0, 1, 2, 255
STANDARD = {OTHER: "other", TREE: "tree", BUILDING: "building"}
FINER = ("low vegetation", "paved", "water", "bare soil")  # what a three-class map calls other


def count_codes(codes: np.ndarray) -> np.ndarray:
    """How many of a tile's cells have each code, NODATA included."""
    return cv2.calcHist([codes], [0], None, [NODATA + 1], [0, NODATA + 1]).ravel().astype(int)


def classes_of(building: np.ndarray, tree: np.ndarray) -> np.ndarray:
    return np.where(building, np.uint8(BUILDING), np.where(tree, np.uint8(TREE), np.uint8(OTHER)))
