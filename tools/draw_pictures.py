"""Redraws the manual's pictures, from its own examples and from the example programs."""

import os
import re
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", "docs/tutorial.md", "docs/interpretation.md"]
#: Each program, with the name of its picture unless it chooses that itself.
PROGRAMS = {
    "eigenfaces": "eigendigits.png",
    "denoising_and_compression": "denoising_and_compression.png",
    "monitoring": "monitoring.png",
    "scaling_matters": "scaling_matters.png",
    "unmix_signals": None,
    "sparse_loadings": None,
    "concentric_rings": None,
}


def main() -> None:
    matplotlib.use("agg")
    matplotlib.rcParams["savefig.dpi"] = 180
    os.chdir(folder := tempfile.mkdtemp())
    for page in PAGES:
        blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.S | re.M)
        exec("\n".join(blocks), {})
    for program, picture in PROGRAMS.items():
        sys.argv = [program, *(["--save", picture] if picture else [])]
        runpy.run_path(str(ROOT / "examples" / f"{program}.py"), run_name="__main__")
    for path in Path().glob("*.png"):
        # A palette makes the file a third of the size.
        Image.open(path).convert("RGB").quantize().save(ROOT / "docs/images" / path, optimize=True)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
