"""Write dist/peas.zip, for "Install from ZIP" and plugins.qgis.org."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

ROOT = Path(__file__).resolve().parents[1]
CONTENTS = [
    "__init__.py",
    "metadata.txt",
    "LICENSE",
    "README.md",
    "CHANGELOG.md",
    "docs",
    "peas_qgis",
    "processing_algorithms",
    "resources",
]


def build(target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    with ZipFile(target, "w", ZIP_DEFLATED) as archive:
        for entry in CONTENTS:
            for path in [ROOT / entry, *sorted((ROOT / entry).rglob("*"))]:
                if path.is_file() and "__pycache__" not in path.parts:
                    archive.write(path, Path("peas", path.relative_to(ROOT)))


if __name__ == "__main__":
    build(ROOT / "dist" / "peas.zip")
