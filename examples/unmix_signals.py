"""Unmixes three signals that three sensors each hear a blend of, and draws ica.png."""

import matplotlib.pyplot as plt
import numpy as np

import eigenpipe as ep

rng = np.random.default_rng(0)
time = np.linspace(0, 10, 2000)
sources = np.column_stack([np.sin(3 * time), 2 * (time % 1.3) - 1.3, rng.laplace(0, 0.5, 2000)])
heard = sources @ rng.uniform(0.3, 1.5, (3, 3))
found = ep.ICA().fit_transform(heard)
print("best |correlation|:", np.abs(np.corrcoef(sources.T, found.T)[:3, 3:]).max(axis=1).round(3))

panels = {"sensors": heard, "PCA": ep.PCA(whiten=True).fit_transform(heard), "ICA": found}
figure, axes = plt.subplots(3, 3, figsize=(8, 3.2), layout="constrained")
for column, (title, signals) in zip(axes.T, panels.items(), strict=True):
    column[0].set_title(title)
    for axis, signal in zip(column, signals.T, strict=True):
        axis.plot(time, signal, linewidth=0.6)
        axis.set(xticks=[], yticks=[])
figure.savefig("ica.png")
