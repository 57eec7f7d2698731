"""Pretrained encoders: downloaded once at a pinned revision, or taken from a folder."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError
from ..runtime.folders import cache_folder, scratch_folder
from ..runtime.progress import log

FILE = "model.safetensors"


@dataclass(frozen=True)
class Pretrained:
    repository: str  # on the Hugging Face hub
    revision: str
    sha256: str
    megabytes: int

    @property
    def remedy(self) -> str:
        return (
            f"Copy {FILE} from huggingface.co/{self.repository} into a folder. Give that folder to 'Set up "
            "PEAS', or to the command peas fetch-encoder."
        )

    def fetch(self, folder: Path | None = None) -> Path:
        """Its file in the cache. If that is missing or damaged, it is copied from `folder` or downloaded."""
        path = cache_folder("encoder") / self.revision / FILE
        if folder and not self._is_at(folder / FILE):
            raise InputError(
                f"{folder / FILE} is missing, or is not that of huggingface.co/{self.repository}."
            )
        if not self._is_at(path):
            path.parent.mkdir(exist_ok=True)
            with scratch_folder(path.parent) as scratch:
                if folder:
                    shutil.copyfile(folder / FILE, scratch / FILE)
                else:
                    self._download(scratch)
                os.replace(scratch / FILE, path)
        return path

    def _is_at(self, path: Path) -> bool:
        return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256

    def _download(self, folder: Path) -> None:
        log.info(f"Downloading the encoder {self.repository} ({self.megabytes} MB), this once")
        os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
        from huggingface_hub import hf_hub_download

        try:
            hf_hub_download(self.repository, FILE, revision=self.revision, local_dir=folder, token=False)
        except Exception as error:  # The hub's client raises the errors of several HTTP libraries.
            raise InputError(
                f"The pretrained encoder could not be downloaded ({type(error).__name__}). {self.remedy}"
            ) from error


DINO = Pretrained(
    "timm/vit_small_patch14_reg4_dinov2.lvd142m",
    "c04b5193082a8d5b0c4856c7937384a48136c5de",  # pragma: allowlist secret
    "dca70548ecd7b03ffba6172c4db403014511b5ee6073f9fca72ba9e6e602a25d",  # pragma: allowlist secret
    megabytes=88,
)
RESNET = Pretrained(
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",  # pragma: allowlist secret
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",  # pragma: allowlist secret
    megabytes=47,
)
