"""What people would run otherwise, over a folder of imagery: python -m benchmarks.peers unet|sahi FOLDER.

The networks have random weights, which take the same time as trained ones. SAHI's then find nothing, so
it is spared its merging.
"""

import sys
from pathlib import Path

import rasterio
import torch

from peas_qgis.runtime.tiles import cores

from .harness import WORK

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def unet(paths: list[Path]) -> None:
    """A stock ResNet-34 U-Net in float32, channels last, on 512 px tiles that do not even overlap."""
    from segmentation_models_pytorch import Unet

    network = (
        Unet("resnet34", encoder_weights=None, in_channels=4, classes=3)
        .eval()
        .to(DEVICE, memory_format=torch.channels_last)
    )
    for path in paths:
        with (
            rasterio.open(path) as source,
            rasterio.open(WORK / "peer.tif", "w", **source.profile | {"count": 1}) as target,
            torch.inference_mode(),
        ):
            for top in range(0, source.height, 512):
                for left in range(0, source.width, 512):
                    window = ((top, top + 512), (left, left + 512))
                    tile = torch.from_numpy(source.read(window=window))[None].to(DEVICE) / 255
                    target.write(
                        network(tile.contiguous(memory_format=torch.channels_last))
                        .argmax(1)
                        .byte()
                        .cpu()
                        .numpy(),
                        window=window,
                    )


def sahi(paths: list[Path]) -> None:
    """SAHI with YOLO11n on 416 px tiles, batched, on all cores, and without its pass over the whole image."""
    from peas_qgis.cars import yolo  # noqa: F401, I001 (it switches Ultralytics' analytics off)
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction
    from ultralytics import YOLO

    detector = AutoDetectionModel.from_pretrained(
        "ultralytics", model=YOLO("yolo11n.yaml"), image_size=416, device=DEVICE
    )
    detector.model.predict(torch.zeros(1, 3, 416, 416), device=DEVICE)  # which sets a thread count of its own
    torch.set_num_threads(cores())
    for path in paths:
        with rasterio.open(path) as source:
            image = source.read([1, 2, 3]).transpose(1, 2, 0).copy()
        get_sliced_prediction(
            image,
            detector,
            416,
            416,
            perform_standard_pred=False,
            batch_size=4 if DEVICE == "cpu" else 64,
            verbose=0,
        )


if __name__ == "__main__":
    {"unet": unet, "sahi": sahi}[sys.argv[1]](sorted(Path(sys.argv[2]).glob("*.tif")))
