"""The same table of 178 wines under PCA: raw, standardized, and with importance weights."""

import argparse

from matplotlib import pyplot
from sklearn.datasets import load_wine

import eigenpipe as ep
from eigenpipe import plot

IMPORTANCE = {"color_intensity": 3.0, "hue": 3.0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", metavar="FILE", help="write the picture instead of showing it")
    options = parser.parse_args()
    wine = load_wine()
    X, columns, cultivars = wine.data, wine.feature_names, wine.target_names[wine.target]
    weights = {columns.index(name): weight for name, weight in IMPORTANCE.items()}
    scalings = {
        "raw": [],
        "standardized": [ep.Standardize()],
        "colour and hue weighted 3": [ep.Standardize(), ep.Scale(weights)],
    }

    panels = pyplot.subplots(1, 3, figsize=(10, 3.4), layout="constrained")[1]
    for (name, stages), ax in zip(scalings.items(), panels, strict=True):
        model = ep.Pipeline([*stages, ep.PCA(2)]).fit(X)
        print(f"== {name}\n{ep.describe(model, labels=columns, strongest=2)}\n")
        plot.scores(model, X, cultivars, ax=ax).set_title(name)
    if options.save:
        pyplot.savefig(options.save)
    else:
        pyplot.show()


if __name__ == "__main__":
    main()
