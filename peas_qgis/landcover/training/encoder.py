"""The pretrained encoder: ResNet-18 from the Hugging Face hub, or from a folder."""

import hashlib
import os
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from ...errors import InputError
from ...runtime.folders import cache_folder
from ...runtime.progress import log
from ..networks import SlimUnet

REPOSITORY = "timm/resnet18.a1_in1k"
REVISION = "491b427b45c94c7fb0e78b5474cc919aff584bbf"  # pragma: allowlist secret
SHA256 = "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"  # pragma: allowlist secret
FILE = "model.safetensors"
REMEDY = (
    f"Set `encoder` to a folder with {FILE} from huggingface.co/{REPOSITORY}, or to none to train without it."
)


def load_encoder(network: SlimUnet, where: str) -> None:
    """Start the encoder from pretrained weights. Bands past the third start as the mean of the three."""
    if where == "none":
        return
    path = _download() if where == "hub" else Path(where).expanduser() / FILE
    encoder = network.encoder
    try:
        stored = load_file(path)
        weights = {name: stored[name] for name in encoder.state_dict()}
        stem, bands = weights["conv1.weight"], encoder.conv1.in_channels
        grey = stem.mean(1, keepdim=True).expand(-1, bands, -1, -1)
        weights["conv1.weight"] = (torch.cat([stem, grey[:, 3:]], 1) if bands >= 3 else grey) * 3 / bands
        encoder.load_state_dict(weights)
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is missing, or is not ResNet-18. {REMEDY}") from error


def _download() -> Path:
    folder = cache_folder("encoder") / REVISION
    path = folder / FILE
    if not path.exists() or hashlib.sha256(path.read_bytes()).hexdigest() != SHA256:
        log.info(f"Downloading the encoder {REPOSITORY} (47 MB), this once")
        os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download(
                REPOSITORY, FILE, revision=REVISION, local_dir=folder, force_download=True, token=False
            )
        except Exception as error:  # the hub's client raises the errors of several HTTP libraries
            raise InputError(
                f"The pretrained encoder could not be downloaded ({type(error).__name__}). {REMEDY}"
            ) from error
    return path
