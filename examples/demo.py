"""Fits a pipeline on the Wisconsin breast cancer table, saves it, reloads it and projects a row."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer

import eigenpipe as ep


def main() -> None:
    table = load_breast_cancer()
    pipe = ep.Pipeline([ep.Standardize(), ep.PCA(), ep.Kaiser(), ep.Whiten()]).fit(table.data)
    print(ep.describe(pipe, labels=table.feature_names, strongest=2))

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.safetensors")
        pipe.save(path)
        loaded = ep.load(path)
        print(f"\nSaved to {path.name} ({path.stat().st_size:,} bytes) and loaded again.")

    row = table.data[0]
    scores = loaded.transform(row)
    print("The first row projects to", np.array2string(scores, precision=3))
    print("Identical to the model before saving:", np.array_equal(scores, pipe.transform(row)))


if __name__ == "__main__":
    main()
