"""The fast recipe: a dino model labels the user's imagery, and the slim network learns from that."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from torch import nn

from ...geo.codes import NODATA
from ...raster.imagery.reading import BLANK
from ...runtime.progress import advance, stage
from ..architecture import WINDOW_PX
from ..networks import Fusion
from .blocks import Blocks, Patch
from .recipes import Recipe
from .trainer import Runner, Trainer

EPOCHS = 70
MOST_BLOCKS = 256  # that the teacher labels


def distil(
    teach: Callable[[np.ndarray], np.ndarray],
    blocks: Blocks,
    bands: list[int],
    student: nn.Module,
    runner: Runner,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Fusion:
    """`teach` gives the probabilities for a window's pixels, of which the student sees these `bands`.

    The blocks are overwritten. The teacher labels all their imagery, even where the user did not.
    """
    chosen = blocks.few(MOST_BLOCKS)
    taught = replace(chosen, side_px=WINDOW_PX)
    with stage(0, 0.25):
        for number, block in enumerate(chosen):
            pixels = block.centre(WINDOW_PX).pixels
            labels = np.where((pixels == BLANK).all(axis=2), NODATA, teach(pixels).argmax(axis=2))
            taught.store(number, Patch(pixels[..., bands], labels.astype(np.uint8)))
            advance((number + 1) / len(taught))
    with stage(0.25, 1):
        Trainer(student, runner, recipe, taught, rng).anneal(EPOCHS)
    return Fusion([student])
