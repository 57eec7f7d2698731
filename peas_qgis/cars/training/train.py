"""`train-detector`: adapt a detector to the user's imagery and labels."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch

from ...errors import InputError
from ...geo.region import no_overlap
from ...nets.device import choose_training_device
from ...raster.imagery.opening import ImageryInput
from ...raster.imagery.reading import visible
from ...runtime.progress import log, stage
from ...runtime.workspace import Workspace
from ...tools.cars import TrainDetector
from ...vector.area import AreaOfInterest
from ..architecture import Meaning
from ..detector import load_detector_model
from .dataset import choose_target, read_dataset
from .report import write_detector_report
from .rounds import SoftLabelLoop
from .user_labels import read_user_labels


def train_detector(params: TrainDetector, workspace: Workspace) -> TrainDetector.Result:
    start = load_detector_model(params.model)
    rng = np.random.default_rng(params.seed)
    torch.manual_seed(params.seed)
    aoi = AreaOfInterest(params.area, params.extent)
    with stage(0, 0.05):
        imagery = ImageryInput(params.imagery, params.bands, aoi, workspace.scratch).open()
        imagery = visible(imagery, "The detector")
        labels = read_user_labels(params.labels, params.class_field, imagery.grid)
        target = choose_target(labels, start, len(imagery.names) == 3, params.object_size, params.resolution)
        region, checked = imagery.region(aoi, target.resolution_m), None
        if params.labels and not region.holds(labels.centres).any():
            raise no_overlap(params.labels, "the area" if params.area else imagery)
        if params.labels and params.area:
            # The area is then the ground that the user checked, and training uses the whole extent.
            region, checked = imagery.region(replace(aoi, area=None), target.resolution_m), region
        elif params.labels and target.meaning is Meaning.OWN and not target.is_known_to(start):
            raise InputError(
                "To learn classes of your own, also give the `area` in which you labelled them all."
            )
        dataset = read_dataset(imagery, labels, target, region, checked, start, rng)

    loop = SoftLabelLoop(dataset, start, params.recipe == "paper", choose_training_device(params.device), rng)
    for begin, end in pairwise(np.linspace(0.05, 0.98, params.rounds + 1).tolist()):
        with stage(begin, end):
            loop.run_round(params.steps)
    chosen = loop.best_round()
    if chosen == 0:
        log.warning(
            "No round beat the first detector on the held-out ground, so that is the one that is saved."
            + ("" if params.area else " Give the `area` that you checked, so that a gain can be measured.")
        )
    best = loop.rounds[chosen]
    best.model.save(params.output, workspace.provenance)
    if params.report:
        write_detector_report(params.report, dataset, loop.rounds, chosen, workspace.provenance)

    result: TrainDetector.Result = {"cars": best.count, "round": chosen}
    place_f1, class_f1 = best.scores.f1
    if dataset.has_truth:
        return result | {"f1": place_f1, "class_f1": class_f1, "start_f1": loop.rounds[0].scores.f1[0]}
    return result | {"f1": None, "class_f1": None, "start_f1": None, "agreement": place_f1}
