"""The maps of a report, as pictures with a scale bar. The template writes their legends."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from rasterio.crs import CRS

from ..geo.codes import NODATA, count_codes
from ..geo.grid import Grid
from .scales import NO_DATA, Colour, Scale, as_hex
from .styles import class_colours

PAGE_PX, TALLEST_PX, DOTS_PER_INCH = 1400, 860, 200
MARGIN_SHARE, FOOT_PX = 0.02, 56  # The scale bar stands in the foot, below the ground that is shown.
MOST_NUMBERED, MOST_OUTLINED = 60, 3000  # zones
MOST_LEGEND_CLASSES = 14
INK = "#333333"


class MapPicture(NamedTuple):
    axes: Axes
    title: str
    legend: list[tuple[str, Colour]]
    is_numbered: bool = False


@dataclass(frozen=True)
class Frame:
    grid: Grid  # A cell is a pixel of the picture.

    @classmethod
    def around(cls, bounds: np.ndarray, crs: CRS, unit_m: float, across: int) -> "Frame":
        """For one of so many maps side by side."""
        west, south, east, north = bounds
        width_px = PAGE_PX // across
        cell = (1 + 2 * MARGIN_SHARE) * max((east - west) / width_px, (north - south) / TALLEST_PX)
        height_px = math.ceil((north - south) / cell + 2 * MARGIN_SHARE * TALLEST_PX)
        corner = (west + east - cell * width_px) / 2, (south + north + cell * height_px) / 2
        return cls(Grid(crs, unit_m, cell, corner, width=width_px, height=height_px))

    def new_axes(self) -> Axes:
        """Their coordinates are the grid's cells."""
        height_px, width_px = self.grid.height + FOOT_PX, self.grid.width
        figure = Figure(figsize=(width_px / DOTS_PER_INCH, height_px / DOTS_PER_INCH), dpi=DOTS_PER_INCH)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width_px), ylim=(height_px, 0))
        axes.set_axis_off()
        self._draw_scale_bar(axes)
        return axes

    def paths(self, shapes: np.ndarray) -> list[Path]:
        in_cells = shapely.orient_polygons(
            shapely.simplify(shapely.transform(shapes, self.grid.to_cells), 0.3)
        )
        return [_as_path(shape) for shape in in_cells]

    def _draw_scale_bar(self, axes: Axes) -> None:
        most_m = self.grid.width * self.grid.cell_m / 3
        power = 10 ** math.floor(math.log10(most_m))
        length_m = max(step * power for step in (1, 2, 5) if step * power <= most_m)
        left, row = 20, self.grid.height + FOOT_PX / 2
        right = left + length_m / self.grid.cell_m
        axes.plot([left, left, right, right], [row - 8, row + 4, row + 4, row - 8], color=INK, linewidth=1)
        text = f"{length_m / 1000:g} km" if length_m >= 1000 else f"{length_m:g} m"
        axes.text(right + 12, row, text, va="center", fontsize=8, color=INK)
        axes.text(self.grid.width - 20, row, "↑ N", va="center", ha="right", fontsize=8, color=INK)


def zone_map(
    frame: Frame, shapes: np.ndarray, values: np.ndarray, scale: Scale, ranks: np.ndarray
) -> MapPicture:
    """Polygons or lines in the scale's colours. A few of them are numbered with their ranks."""
    axes, is_known = frame.new_axes(), ~np.isnan(values)
    colours = np.array(scale.colours_of(values[is_known])).reshape(-1, 4)[:, :3] / 255
    known, unknown, grey = frame.paths(shapes[is_known]), frame.paths(shapes[~is_known]), as_hex(NO_DATA)
    if shapely.area(shapes).any():
        edge = {"edgecolors": INK, "linewidths": 0.4 if len(shapes) <= MOST_OUTLINED else 0}
        _draw(axes, unknown, facecolors="none", edgecolors=grey, linewidths=0.4, hatch="////")
        _draw(axes, known, facecolors=colours, **edge)
    else:
        width = 3 if len(shapes) <= MOST_NUMBERED else 1.2
        _draw(axes, unknown, facecolors="none", edgecolors=grey, linewidths=1, linestyles="dotted")
        _draw(axes, known, facecolors="none", edgecolors=INK, linewidths=1.25 * width)
        _draw(axes, known, facecolors="none", edgecolors=colours, linewidths=width)
    is_numbered = len(shapes) <= MOST_NUMBERED
    if is_numbered:
        _number(axes, frame, shapes[is_known], ranks[is_known])
    legend = list(zip(scale.labels, scale.colours, strict=True))
    return MapPicture(axes, scale.title, legend + [("No data", NO_DATA)] * bool(unknown), is_numbered)


def class_map(frame: Frame, codes: np.ndarray, names: dict[int, str], shapes: np.ndarray) -> MapPicture:
    """A class raster on the frame's grid, under the zones' outlines."""
    axes, colours = frame.new_axes(), class_colours(names)
    palette = np.full((NODATA + 1, 3), 255, np.uint8)
    for code, colour in colours.items():
        palette[code] = colour[:3]
    axes.imshow(palette[codes], extent=(0, frame.grid.width, frame.grid.height, 0), interpolation="none")
    if len(shapes) <= MOST_OUTLINED:
        _draw(axes, frame.paths(shapes), facecolors="none", edgecolors="black", linewidths=0.5)
    counts = count_codes(codes)
    commonest = sorted((code for code in names if counts[code]), key=lambda code: -counts[code])
    legend = [
        (names[code][:1].upper() + names[code][1:], colours[code])
        for code in sorted(commonest[:MOST_LEGEND_CLASSES])
    ]
    return MapPicture(axes, "The map's classes", legend)


def _draw(axes: Axes, paths: list[Path], **style: Any) -> None:
    axes.add_collection(PathCollection(paths, **style), autolim=False)


def _number(axes: Axes, frame: Frame, shapes: np.ndarray, ranks: np.ndarray) -> None:
    badge = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0}
    for shape, rank in zip(shapes, ranks, strict=True):
        if not shape.is_empty:
            middle = shape.point_on_surface() if shape.area else shape.interpolate(0.4, normalized=True)
            column, row = frame.grid.to_cells(np.array(middle.coords[0]))
            axes.text(column, row, str(rank), ha="center", va="center", fontsize=7, bbox=badge)


def _as_path(shape: shapely.Geometry) -> Path:
    parts = shapely.get_parts(shape)
    lines = shapely.get_rings(parts) if shape.area else parts
    points, owners = shapely.get_coordinates(lines, return_index=True)
    return Path(points, np.where(np.diff(owners, prepend=-1), Path.MOVETO, Path.LINETO))
