"""Compares dense and sparse components of a real table, and draws sparse_pca.png.

The table is the UCI wine data of Forina and others (CC BY 4.0), which scikit-learn bundles.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_wine

import eigenpipe as ep

wine = load_wine()
figure, axes = plt.subplots(1, 2, figsize=(7, 3.6), sharey=True, layout="constrained")
for axis, stage in zip(axes, [ep.PCA(3), ep.SparsePCA(3, alpha=0.4)], strict=True):
    pipe = ep.Pipeline([ep.Standardize(), stage]).fit(wine.data)
    title = f"{type(stage).__name__}: {pipe.explained_variance_ratio_.sum():.0%} of the variance"
    print(f"{title}, with {np.count_nonzero(pipe.components_)} entries")
    entries = np.ma.masked_equal(pipe.components_.T, 0)
    image = axis.imshow(entries, cmap="coolwarm", vmin=-0.8, vmax=0.8, aspect="auto")
    axis.set_title(title, fontsize=9)
    axis.set(xticks=range(3), xlabel="component")
axes[0].set_yticks(range(len(wine.feature_names)), wine.feature_names, fontsize=8)
figure.colorbar(image)
figure.savefig("sparse_pca.png")
