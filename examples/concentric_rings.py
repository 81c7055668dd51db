"""Parts two rings that no linear map can, and draws kernel_pca.png."""

import matplotlib.pyplot as plt
import numpy as np

import eigenpipe as ep

rng = np.random.default_rng(0)
is_outer = np.arange(600) % 2 == 1
angle = rng.uniform(0, 2 * np.pi, 600)
X = np.where(is_outer, 1, 0.3)[:, np.newaxis] * np.column_stack([np.cos(angle), np.sin(angle)])
X += rng.normal(0, 0.05, X.shape)

stages = [ep.PCA(2), ep.KernelPCA(2, gamma=2)]
figure, axes = plt.subplots(1, 2, figsize=(6.4, 3.2), layout="constrained")
for axis, stage in zip(axes, stages, strict=True):
    scores = stage.fit_transform(X)
    match = abs(np.corrcoef(scores[:, 0], is_outer)[0, 1])
    print(f"{type(stage).__name__}: the first score's correlation with the ring is {match:.2f}")
    for ring in (is_outer, ~is_outer):
        axis.scatter(*scores[ring].T, s=6)
    axis.set(title=type(stage).__name__, xlabel="first score", ylabel="second score")
figure.savefig("kernel_pca.png")
