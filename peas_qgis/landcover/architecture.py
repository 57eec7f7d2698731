"""What a land cover model's file says of its network."""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict, get_args

from ..errors import InputError
from ..nets.modelfile import MOST_WIDTH, Architecture, Model, Sizes

Network = Literal["plain", "slim", "dino"]
WINDOW_PX, TOKEN_PX = 256, 8  # The dino network sees windows of just this size, as tokens of this size.
BLOCK_CHANNELS = 384  # of a token, in each block of its encoder
MOST_MEMBERS, MOST_PROTOTYPES = 101, 1024
MOST_PLACES, LARGEST_PLACE_PX = 24, 256  # of the training ground whose tones are recorded


class Tones(TypedDict):
    """Each band's histogram at a few places of the training ground."""

    crs: str
    lattice: list[Any]  # metres in a unit of the CRS, the cell size in that unit, and the origin
    places: list[list[Any]]  # the column, row, width and height of each, and its histograms


@dataclass(frozen=True, kw_only=True)
class LandCoverArchitecture(Architecture):
    task = "land cover"

    network: Network
    width: int | None = None  # the channels of the plain network's first level
    members: int = 1  # the networks whose predictions are averaged
    prototypes: int = 0  # the typical tokens of the imagery that a dino network has learnt from
    tones: Tones | None = None
    is_eight_bit: bool = False  # whether its activations are limited, so that a CPU can run it in 8 bits
    mirrors_edges: bool = False  # whether it is shown mirrored imagery beyond the edge, rather than grey
    margin_px: int = 112
    stride_px: int = 32
    pixel_mean: float = 114
    pixel_std: float = 58

    def __post_init__(self) -> None:
        if self.network not in get_args(Network):
            raise InputError(f"`model` has a network that PEAS does not know, '{self.network}'. Update PEAS.")
        if self.network == "dino" and self.stride_px + 2 * self.margin_px != WINDOW_PX:
            raise ValueError("A stride and its margins must make one window.")

    def sizes(self) -> Sizes:
        places = self.tones["places"] if self.tones else []
        sides_px = [side for _, _, width, height, _ in places for side in (width, height)]
        return super().sizes() | {
            "width": (1 if self.width is None else self.width, 1, MOST_WIDTH),
            "members": (self.members, 1, MOST_MEMBERS),
            "prototypes": (self.prototypes, int(self.network == "dino"), MOST_PROTOTYPES),
            "side of a place": (max(sides_px, default=1), 1, LARGEST_PLACE_PX),
            "places": (len(places), 0, MOST_PLACES),
        }


LandCoverModel = Model[LandCoverArchitecture]
DINO_ARCHITECTURE = LandCoverArchitecture(network="dino", margin_px=8, stride_px=240)
SLIM_ARCHITECTURE = LandCoverArchitecture(network="slim", is_eight_bit=True, mirrors_edges=True)
