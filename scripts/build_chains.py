"""Write the modeler chains in resources/chains. `make chains` runs it."""

import tempfile
from pathlib import Path
from typing import Any

from headless import ROOT, start_qgis
from qgis import core
from qgis.core import Qgis, QgsApplication, QgsProcessingModelAlgorithm
from qgis.core import QgsProcessingModelChildParameterSource as Link
from qgis.PyQt.QtCore import QPointF

# An input's label, the tool and parameter that it copies, and whether it is optional.
INPUTS = {
    "POINTS": ("Point cloud", "lidarlabels.POINTS", True),
    "POINTS_FOLDER": ("…or, in its place, a folder of LiDAR tiles", "lidarlabels.POINTS_FOLDER", True),
    "IMAGERY": ("Imagery", "detectcars.IMAGERY", False),
    "LIDAR_YEAR_IMAGERY": ("Imagery nearest in date to the LiDAR", "detectcars.IMAGERY", False),
    "EARLIER": ("Earlier imagery", "detectcars.IMAGERY", False),
    "LATER": ("Later imagery", "detectcars.IMAGERY", False),
    "MODEL": ("Land cover model", "maplandcover.MODEL", True),
    "LABELS": ("LiDAR labels of the earlier date", "maplandcover.LABELS", True),
    "ZONES": ("Zones", "summarisezones.ZONES", False),
    "CAPACITY_FIELD": ("Capacity field", "summarisezones.CAPACITY_FIELD", True),
    "ENCODER": ("Pretrained encoder", "trainlandcover.ENCODER", False),
    "STEPS": ("Steps in an epoch", "trainlandcover.STEPS", True),
}
LABEL = {"POINTS": "POINTS", "POINTS_FOLDER": "POINTS_FOLDER"}
TRAIN = {"LABELS": "label.OUTPUT", "ENCODER": "ENCODER", "STEPS": "STEPS"}
TRAINED = {"OUTPUT": "Land cover model", "REPORT": "Training report"}
COUNT = {"ZONES": "ZONES", "CARS": "detect.OUTPUT", "CAPACITY_FIELD": "CAPACITY_FIELD"}
REPORT = {"ZONES": "sum.OUTPUT", "MAP": "map.OUTPUT"}
# A script need not name these outputs.
TEMPORARY = ("Labels", "Trees", "Report")

# Its id, its tool, where its parameters come from (an input, STEP.OUTPUT or =TEXT), and its outputs.
Step = tuple[str, str, dict[str, str], dict[str, str]]
CHAINS: dict[str, tuple[str, list[Step]]] = {
    "LiDAR to land cover": (
        "Labels a LiDAR survey, trains a model on the labels, and maps the imagery with it.",
        [
            ("label", "lidarlabels", LABEL, {"OUTPUT": "Labels"}),
            ("train", "trainlandcover", {"IMAGERY": "IMAGERY", **TRAIN}, TRAINED),
            (
                "map",
                "maplandcover",
                {"IMAGERY": "IMAGERY", "MODEL": "train.OUTPUT"},
                {"OUTPUT": "Land cover"},
            ),
        ],
    ),
    "Canopy change by zone": (
        "Maps the earlier date, updates that map to the later date, and gives each zone's cover at both and "
        "the change between them. If you have LiDAR labels of the earlier date, their trees and buildings "
        "are kept.",
        [
            ("earlier", "maplandcover", {"IMAGERY": "EARLIER", "MODEL": "MODEL", "LABELS": "LABELS"}, {}),
            (
                "later",
                "updatemap",
                {"MAP": "earlier.OUTPUT", "BEFORE": "EARLIER", "AFTER": "LATER", "MODEL": "MODEL"},
                {},
            ),
            (
                "change",
                "mapchange",
                {"BEFORE": "earlier.OUTPUT", "AFTER": "later.OUTPUT"},
                {"OUTPUT": "Change"},
            ),
            (
                "before",
                "summarisezones",
                {"ZONES": "ZONES", "MAP": "earlier.OUTPUT", "PREFIX": "=before_"},
                {},
            ),
            (
                "after",
                "summarisezones",
                {"ZONES": "before.OUTPUT", "MAP": "later.OUTPUT", "PREFIX": "=after_"},
                {},
            ),
            (
                "sum",
                "summarisezones",
                {"ZONES": "after.OUTPUT", "MAP": "change.OUTPUT"},
                {"OUTPUT": "Change by zone"},
            ),
        ],
    ),
    "Car census by zone": (
        "Finds the cars in imagery, and counts them by colour in each zone.",
        [
            ("detect", "detectcars", {"IMAGERY": "IMAGERY"}, {"OUTPUT": "Cars"}),
            ("sum", "summarisezones", COUNT, {"OUTPUT": "Cars by zone"}),
        ],
    ),
    "City survey": (
        "From an old LiDAR survey and new imagery to land cover, trees, cars and a report by zone. The "
        "fields that start with survey_ are for the survey's year. They come from the LiDAR, which is more "
        "accurate than a model's map. Do not subtract them from the new map's: for change, use "
        "'Canopy change by zone'.",
        [
            ("label", "lidarlabels", LABEL, {"OUTPUT": "Labels"}),
            ("trees", "findtrees", LABEL, {"OUTPUT": "Trees"}),
            ("train", "trainlandcover", {"IMAGERY": "LIDAR_YEAR_IMAGERY", **TRAIN}, TRAINED),
            (
                "map",
                "maplandcover",
                {"IMAGERY": "IMAGERY", "MODEL": "train.OUTPUT"},
                {"OUTPUT": "Land cover"},
            ),
            ("detect", "detectcars", {"IMAGERY": "IMAGERY"}, {"OUTPUT": "Cars"}),
            (
                "survey",
                "summarisezones",
                {"ZONES": "ZONES", "MAP": "label.OUTPUT", "TREES": "trees.OUTPUT", "PREFIX": "=survey_"},
                {},
            ),
            (
                "sum",
                "summarisezones",
                {**COUNT, "ZONES": "survey.OUTPUT", "MAP": "map.OUTPUT"},
                {"OUTPUT": "Survey by zone"},
            ),
            ("report", "reportzones", REPORT, {"REPORT": "Report"}),
        ],
    ),
    "Orthophoto survey": (
        "From an orthophoto alone to land cover, buildings, planting space, cars and a report by zone. It "
        "needs no LiDAR and no training. The imagery must be of about 0.6 m or finer, to show the cars.",
        [
            ("detect", "detectcars", {"IMAGERY": "IMAGERY"}, {"OUTPUT": "Cars"}),
            ("map", "maplandcover", {"IMAGERY": "IMAGERY"}, {"OUTPUT": "Land cover"}),
            ("outline", "outlinebuildings", {"MAP": "map.OUTPUT"}, {"OUTPUT": "Buildings"}),
            ("plant", "findplantingspace", {"MAP": "map.OUTPUT"}, {"OUTPUT": "Planting space"}),
            (
                "space",
                "summarisezones",
                {"ZONES": "ZONES", "MAP": "plant.OUTPUT", "PREFIX": "=planting_"},
                {},
            ),
            (
                "sum",
                "summarisezones",
                {**COUNT, "ZONES": "space.OUTPUT", "MAP": "map.OUTPUT"},
                {"OUTPUT": "Survey by zone"},
            ),
            ("report", "reportzones", REPORT, {"REPORT": "Report"}),
        ],
    ),
}


def build(name: str, help: str, steps: list[Step]) -> QgsProcessingModelAlgorithm:
    model = QgsProcessingModelAlgorithm(name, "Chains")

    inputs = [key for key in INPUTS if any(key in links.values() for _, _, links, _ in steps)]
    for place, key in enumerate(inputs):
        component = core.QgsProcessingModelParameter(key)
        component.setPosition(QPointF(130, 50 + 85 * place))
        model.addModelParameter(_definition(key), component)
    model.setParameterOrder(inputs)
    model.setHelpContent(
        {"ALG_DESC": help, "SHORT_DESCRIPTION": help, **{key: _definition(key).help() for key in inputs}}
    )
    for place, (identifier, tool, links, outputs) in enumerate(steps):
        child = core.QgsProcessingModelChildAlgorithm(f"peas:{tool}")
        child.setChildId(identifier)
        child.setDescription(child.algorithm().displayName())
        child.setPosition(position := QPointF(470 + 50 * place, 50 + 104 * place))
        for parameter, origin in links.items():
            child.addParameterSources(parameter, [_link(origin)])
        child.setModelOutputs(
            {
                label: _output(identifier, key, label, position + QPointF(290, 20 + 45 * n))
                for n, (key, label) in enumerate(outputs.items())
            }
        )
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    return model


def _definition(key: str) -> Any:
    label, origin, optional = INPUTS[key]
    tool, parameter = origin.split(".")
    definition = (
        QgsApplication.processingRegistry()
        .algorithmById(f"peas:{tool}")
        .parameterDefinition(parameter)
        .clone()
    )
    definition.setName(key)
    definition.setDescription(label)
    flags = int(definition.flags()) & ~int(Qgis.ProcessingParameterFlag.Optional)
    definition.setFlags(
        Qgis.ProcessingParameterFlags(flags | optional * int(Qgis.ProcessingParameterFlag.Optional))
    )
    return definition


def _link(origin: str) -> Link:
    if origin.startswith("="):
        return Link.fromStaticValue(origin[1:])
    return Link.fromChildOutput(*origin.split(".")) if "." in origin else Link.fromModelParameter(origin)


def _output(step: str, key: str, label: str, position: QPointF) -> Any:
    output = core.QgsProcessingModelOutput(label, label)
    output.setChildId(step)
    output.setChildOutputName(key)
    output.setPosition(position)
    if label in TEMPORARY:
        output.setDefaultValue(core.QgsProcessing.TEMPORARY_OUTPUT)
    return output


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as profile:
        qgis = start_qgis(Path(profile))
        for title, (description, chain) in CHAINS.items():
            build(title, description, chain).toFile(
                str(ROOT / "resources" / "chains" / f"{title.lower().replace(' ', '_')}.model3")
            )
