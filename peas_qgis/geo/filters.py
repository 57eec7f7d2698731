"""Neighbourhood filters on masks and surfaces. Radii are in cells."""

from functools import cache

import cv2
import numpy as np


@cache
def disc(radius: float) -> np.ndarray:
    offsets = np.arange(-int(radius), int(radius) + 1)
    return (np.hypot(*np.meshgrid(offsets, offsets)) <= radius).astype(np.uint8)


def dilate(mask: np.ndarray, radius: float) -> np.ndarray:
    return cv2.dilate(mask.view(np.uint8), disc(radius)).view(bool)


def erode(mask: np.ndarray, radius: float) -> np.ndarray:
    return cv2.erode(mask.view(np.uint8), disc(radius)).view(bool)


def closing(mask: np.ndarray, radius: float) -> np.ndarray:
    return erode(dilate(mask, radius), radius)


def opening(mask: np.ndarray, radius: float) -> np.ndarray:
    return dilate(erode(mask, radius), radius)


def total(values: np.ndarray, radius: int) -> np.ndarray:
    """The sum over a square."""
    return cv2.boxFilter(values.astype(np.float32), -1, (2 * radius + 1,) * 2, normalize=False)


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(values.astype(np.float32, copy=False), (0, 0), sigma)


def larger_than(mask: np.ndarray, cells: float) -> np.ndarray:
    """The mask without its patches of fewer cells."""
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return mask & (statistics[:, cv2.CC_STAT_AREA] >= cells)[patches]


def wider_than(mask: np.ndarray, side_px: int) -> np.ndarray:
    """The parts of the mask into which a square of this side fits."""
    square = np.ones((side_px, side_px), np.uint8)
    corners = cv2.erode(mask.view(np.uint8), square, anchor=(0, 0))
    return cv2.dilate(corners, square, anchor=(side_px - 1, side_px - 1)).view(bool)


def nearest(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, the distance to the nearest cell of the mask, and that cell's flat index."""
    distance, numbers = cv2.distanceTransformWithLabels(
        (~mask).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return distance, np.append(0, np.flatnonzero(mask))[numbers]


def interpolate(surface: np.ndarray) -> np.ndarray:
    """The surface with its NaNs filled as a stretched membrane would, from coarse to fine."""
    holes = np.isnan(surface)
    if holes.all() or not holes.any():
        return surface
    even = np.pad(surface, [(0, n % 2) for n in surface.shape], "edge")
    half = (even.shape[1] // 2, even.shape[0] // 2)
    sums, weights = (
        cv2.resize(a, half, interpolation=cv2.INTER_AREA)
        for a in (np.nan_to_num(even), np.float32(~np.isnan(even)))
    )
    coarse = interpolate(np.where(weights > 0, sums / np.maximum(weights, 0.25), np.float32("nan")))
    guess = cv2.resize(coarse, even.shape[::-1])[: surface.shape[0], : surface.shape[1]]
    for _ in range(12):
        guess = cv2.blur(np.where(holes, guess, surface), (3, 3))
    return np.where(holes, guess, surface)


def without_gaps(height: np.ndarray) -> np.ndarray:
    """Heights with zero for nodata. A single missing cell takes its neighbour's, or it would be a pit."""
    present = ~np.isnan(height)
    pinholes = closing(present, 1) & ~present
    if pinholes.any():
        height = np.where(pinholes, height.ravel()[nearest(present)[1]], height)
    return np.nan_to_num(height)


def mirror_into_gaps(pixels: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Pixels (row, column, band) whose gaps mirror the valid ones about the nearest edge."""
    if valid.all():
        return pixels
    left, top, width, height = cv2.boundingRect(valid.view(np.uint8))
    if (
        np.count_nonzero(valid) == width * height
    ):  # This is the usual case, and takes a hundredth of the time.
        bottom, right = top + height, left + width
        borders = top, len(valid) - bottom, left, valid.shape[1] - right
        mirrored = cv2.copyMakeBorder(pixels[top:bottom, left:right], *borders, cv2.BORDER_REFLECT_101)
        return mirrored.reshape(pixels.shape)
    gaps = np.argwhere(~valid)
    edges = np.column_stack(np.divmod(nearest(valid)[1][~valid], valid.shape[1]))
    mirrored = (2 * edges - gaps).clip(0, np.subtract(valid.shape, 1))
    sources = np.where(valid[*mirrored.T, None], mirrored, edges)
    filled = pixels.copy()
    filled[*gaps.T] = pixels[*sources.T]
    return filled
