"""Eigenfaces: recognises people by the nearest training image in a few principal components.

FOLDER holds one folder of images for each person, or images named as in the Yale Face Database:
subject01.happy or subject01happy.gif. Without it, scikit-learn's handwritten digits stand in.
"""

import argparse
import math
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from PIL import Image, UnidentifiedImageError
from sklearn.datasets import load_digits
from sklearn.metrics import pairwise_distances_argmin

import eigenpipe as ep
from eigenpipe import plot

#: Differences of lighting tend to end up in this many leading components.
LIGHTING = 3


def listing(folder: Path) -> list[Path]:
    """What is visible in a folder, in natural order: 2.pgm comes before 10.pgm."""

    def natural(path: Path) -> list[str | int]:
        parts = re.split(r"(\d+)", path.name)
        return [int(part) if at % 2 else part for at, part in enumerate(parts)]

    return sorted((path for path in folder.iterdir() if path.name[0] != "."), key=natural)


def read_images(folder: Path) -> dict[Path, np.ndarray]:
    """The grey levels of each image in a folder, whatever its extension."""
    images = {}
    for path in filter(Path.is_file, listing(folder)):
        try:
            with Image.open(path) as image:
                images[path] = np.asarray(image.convert("F"))
        except (OSError, ValueError) as error:
            named_as_image = Image.registered_extensions().get(path.suffix.lower()) in Image.OPEN
            if named_as_image or not isinstance(error, UnidentifiedImageError):
                raise ValueError(f"{path} cannot be read as an image: {error}") from error
            print(f"Skipping {path}: not an image.", file=sys.stderr)
    return images


def read_faces(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The images, n × height × width, and the person in each."""
    images = {}
    for person in filter(Path.is_dir, listing(folder)):
        images |= read_images(person)
    people = [path.parent.name for path in images]
    if not images:
        images = read_images(folder)
        people = [re.split(r"\.|(?<=\d)(?=\D)", path.name)[0] for path in images]
    if len(set(people)) < 2:
        raise ValueError(f"{folder} must hold images of at least 2 people, not {len(set(people))}.")
    height, width = Counter(image.shape for image in images.values()).most_common(1)[0][0]
    for path, image in images.items():
        if image.shape != (height, width):
            raise ValueError(
                f"{path} is {image.shape[1]} x {image.shape[0]} pixels, but most images are "
                f"{width} x {height}. All must have one size."
            )
    return np.stack(list(images.values())), np.array(people)


def first_of_each(people: np.ndarray, fraction: float) -> np.ndarray:
    """Marks the first `fraction` of each person's images, rounded up."""
    marked = np.zeros(len(people), bool)
    for person in np.unique(people):
        rows = np.flatnonzero(people == person)
        marked[rows[: math.ceil(round(fraction * len(rows), 9))]] = True
    if marked.all() or not marked.any():
        raise ValueError(f"--train {fraction} leaves no images for training, or none for testing.")
    return marked


def draw(model: ep.PCA, unseen: np.ndarray, shape: tuple[int, int]) -> None:
    figure = pyplot.figure(figsize=(8, 1.2 + 3.7 * shape[0] / shape[1]), layout="constrained")
    grid = figure.add_gridspec(4, 8)

    def show(cell, pixels, title=""):
        ax = figure.add_subplot(cell)
        ax.imshow(pixels.reshape(shape), cmap="gray", vmin=unseen.min(), vmax=unseen.max())
        ax.set_title(title, fontsize=9)
        ax.set_axis_off()

    show(grid[:2, :2], model.mean_, "mean")
    plot.component_images(model, shape, ax=figure.add_subplot(grid[:2, 2:]))
    counts = np.unique(np.geomspace(1, model.n_components_, 7).round().astype(int))
    for row, image in enumerate(unseen[[0, -1]], start=2):
        show(grid[row, 0], image, "test image" if row == 2 else "")
        for column, count in enumerate(counts, start=1):
            scores = model.transform(image)
            scores[count:] = 0
            show(grid[row, column], model.inverse_transform(scores), f"{count} kept" * (row == 2))


def run(folder: Path | None, components: int, fraction: float) -> None:
    if folder is None:
        digits = load_digits()
        images, people = digits.images, digits.target
    else:
        images, people = read_faces(folder)
    X, train = images.reshape(len(images), -1), first_of_each(people, fraction)
    known, unseen = X[train], X[~train]
    print(
        f"{len(X)} images of {images.shape[2]} x {images.shape[1]} pixels in "
        f"{len(set(people))} classes: {len(known)} to train, {len(unseen)} to test"
    )

    count = min(components, len(known) - 1, X.shape[1])
    pca = ep.PCA(count)
    models = {f"{count} components": pca, "whitened": ep.PCA(count, whiten=True)}
    if count > LIGHTING:
        models[f"DropLeading({LIGHTING})"] = ep.Pipeline([pca, ep.DropLeading(LIGHTING)])
    for name, model in models.items():
        gallery = model.fit_transform(known)
        nearest = pairwise_distances_argmin(model.transform(unseen), gallery)
        right = np.count_nonzero(people[train][nearest] == people[~train])
        print(f"{name:<16} {right} of {len(unseen)} recognised ({right / len(unseen):.1%})")
    draw(pca, unseen, images.shape[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, metavar="FOLDER")
    parser.add_argument("--components", type=int, default=40, help="how many to keep (40)")
    parser.add_argument(
        "--train", type=float, default=0.5, help="the fraction of each person's images to fit (0.5)"
    )
    parser.add_argument("--save", metavar="FILE", help="write the picture instead of showing it")
    options = parser.parse_args()
    if not 0 < options.train < 1:
        parser.error("--train must be between 0 and 1")
    try:
        run(options.folder, options.components, options.train)
    except (OSError, ValueError) as error:
        sys.exit(f"error: {error}")
    if options.save:
        pyplot.savefig(options.save)
    else:
        pyplot.show()


if __name__ == "__main__":
    main()
