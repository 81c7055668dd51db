"""From a table with missing values and skewed columns to a service for single records.

Run it with `python examples/tabular_service.py`. It needs pandas and scikit-learn.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import eigenpipe as ep


def main() -> None:
    # The Breast Cancer Wisconsin (Diagnostic) data of Wolberg, Street and Mangasarian.
    table, diagnosis = load_breast_cancer(return_X_y=True, as_frame=True)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.05)
    train, test, known, unknown = train_test_split(table, diagnosis, random_state=0)

    features = ep.Pipeline([ep.Impute(), ep.Log1p(), ep.Standardize(), ep.PCA(0.95), ep.Whiten()])
    model = make_pipeline(features, LogisticRegression()).fit(train, known)
    print(f"{features.n_features_in_} columns became {features.n_components_} features")
    print(f"accuracy on new rows: {model.score(test, unknown):.3f}")

    with tempfile.TemporaryDirectory() as folder:
        features.save(Path(folder) / "features.safetensors")
        served = ep.load(Path(folder) / "features.safetensors")

    # A request has keys in any order, null for a missing value, and fields that are new.
    request = json.loads(test.iloc[0, ::-1].to_json(double_precision=15)) | {"request id": "a41"}
    vector = served.transform(request)
    print(f"one record: {vector[:3].round(3)} ...")
    print(f"same as in training: {np.allclose(vector, features.transform(test)[0])}")


if __name__ == "__main__":
    main()
