"""Opening a land cover model, and choosing the bands of imagery that it is shown."""

from pathlib import Path

from ..nets.modelfile import load_model
from ..raster.imagery.bands import RGB, USUAL, is_colour_infrared
from ..tools.source import Source
from .architecture import LandCoverArchitecture, LandCoverModel

STARTER = Path(__file__).with_name("starter.peas")


def open_model(source: Source | None) -> tuple[LandCoverModel, str]:
    """The user's model or else the starter, and its name for messages."""
    if source:
        return load_model(Path(source.path), LandCoverArchitecture), Path(source.path).name
    return load_model(STARTER, LandCoverArchitecture), "The starter model"


def dino_bands(names: list[str]) -> list[str]:
    """The four bands that a dino network learns from imagery with these: three to see, and near infrared."""
    if set(RGB) <= set(names):
        visible = RGB
    elif is_colour_infrared(names):
        visible = ["red", "green", "green"]
    else:
        visible = (names * 3)[:3]
    return [*visible, "nir" if "nir" in names else visible[0]]


def bands_for(model: LandCoverModel, names: list[str]) -> list[str]:
    """The bands to show a model. A dino network that learnt from four can do without blue, or infrared."""
    is_colour = set(RGB) <= set(names) or is_colour_infrared(names)
    is_flexible = model.architecture.network == "dino" and model.bands == USUAL
    return dino_bands(names) if is_flexible and is_colour else model.bands
