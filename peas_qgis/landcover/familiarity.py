"""Telling users, before the work is done, that their imagery is unlike what a model has learnt from."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import shapely

from ..errors import InputError
from ..geo.grid import Grid
from ..geo.region import Region
from ..geo.spread import spread_tiles
from ..runtime.progress import log
from .prediction import Predictor, WindowPredictor
from .tones import recorded_places

SAMPLE_WINDOWS = 12
LEAST_SHOWN_SHARE = 0.7  # of a window that is judged, since a wide blank makes any imagery look strange
# The likeness of a window's tokens to the model's prototypes. Towns that the starter has never seen have
# 0.67 to 0.83. Street maps, shaded relief, cloud and imagery at a wrong scale have 0.5 to 0.64.
LEAST_LIKENESS = 0.65
STRANGE_SHARE = 1 / 3  # of the windows. A few strange ones, such as a quarry or a port, are normal.
FAR_M = 100_000  # A convolutional model knows only the roofs, soils and camera of its own town.


def warn_if_unfamiliar(predictor: Predictor, region: Region, model_name: str) -> None:
    if isinstance(predictor, WindowPredictor):
        if (share := _strange_share(predictor, region)) >= STRANGE_SHARE:
            log.warning(
                f"{model_name} has learnt from nothing like {share:.0%} of a sample of {predictor.imagery}, "
                "so the map may be wrong there. Check that it is a photograph from above, without cloud or "
                "snow, and that its CRS is right. If so, measure the map with 'Assess a map', or train a "
                "model on this imagery."
            )
    elif _is_far_from_training(predictor):
        log.warning(
            f"{model_name} has learnt only from imagery over {FAR_M // 1000} km from {predictor.imagery}, "
            "and its small network does poorly on imagery that is unlike that. Train a model here, or leave "
            "out `model` to use the starter model."
        )


def _strange_share(predictor: WindowPredictor, region: Region) -> float:
    """The sample is of the windows that mapping needs, and they are kept, so it costs almost nothing."""
    stride_px = predictor.model.architecture.stride_px
    cores = spread_tiles(Region(region.grid.padded(0, stride_px), region.outline), stride_px, SAMPLE_WINDOWS)
    images = {window: predictor.read(window) for window in map(predictor.window_of, cores)}
    shown = [window for window, image in images.items() if image.valid.mean() >= LEAST_SHOWN_SHARE]

    def is_strange(window: Grid) -> bool:
        likeness = predictor.run(window, images[window].pixels)[-1] / 255
        return bool(np.median(likeness[images[window].valid]) < LEAST_LIKENESS)

    with ThreadPoolExecutor(predictor.windows_at_once) as pool:
        return sum(pool.map(is_strange, shown)) / max(len(shown), 1)


def _is_far_from_training(predictor: Predictor) -> bool:
    tones = predictor.model.architecture.tones
    places = recorded_places(tones, predictor.model.resolution_m) if tones else []
    if not places:
        return False
    try:
        shown = predictor.imagery.mosaic.footprint_in(places[0].crs)
    except InputError:  # It is too far away to have a place in that CRS.
        return True
    return bool(shapely.distance(shown, [place.outline for place in places]).min() * places[0].unit_m > FAR_M)
