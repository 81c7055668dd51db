"""Denoises and compresses scikit-learn's handwritten digits with PCA, beside a cosine basis."""

import argparse

import numpy as np
from matplotlib import pyplot
from scipy.fft import dctn, idctn
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits

import eigenpipe as ep

SIDE = 8
NOISE = 4.0
COUNTS = [1, 2, 4, 8, 12, 16, 24, 32, 40, 48]


def rms(errors: np.ndarray) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def through_bytes(values: np.ndarray) -> tuple[np.ndarray, int]:
    """The values after rounding to one byte each, and their size with the step between levels."""
    step = np.abs(values).max() / 127
    codes = np.round(values / step).astype(np.int8)
    return codes * step, codes.nbytes + step.nbytes


def compress_pca(X: np.ndarray, count: int) -> tuple[np.ndarray, int]:
    """The rows as they come back, and the bytes of their scores and of the whole model file."""
    model = ep.PCA(count).fit(X)
    file = model.to_bytes()
    scores, size = through_bytes(model.transform(X))
    return ep.from_bytes(file).inverse_transform(scores), size + len(file)


def compress_dct(X: np.ndarray, budget: int) -> tuple[np.ndarray, int]:
    """The same for the cosine waves that vary most, as many as fit in `budget` bytes."""
    waves = dctn(X.reshape(-1, SIDE, SIDE), axes=(1, 2), norm="ortho").reshape(X.shape)
    mean = waves.mean(axis=0).astype(np.float32)
    # A wave costs a byte in each row and one to name it. The basis itself costs nothing.
    count = (budget - mean.nbytes - 8) // (len(X) + 1)
    kept = np.argsort(-waves.var(axis=0))[:count].astype(np.uint8)
    values, size = through_bytes((waves - mean)[:, kept])
    restored = np.zeros_like(waves) + mean
    restored[:, kept] += values
    images = idctn(restored.reshape(-1, SIDE, SIDE), axes=(1, 2), norm="ortho")
    return images.reshape(X.shape), size + mean.nbytes + kept.nbytes


def denoising(clean: np.ndarray, curve_ax, images_ax) -> None:
    noisy = clean + np.random.default_rng(0).normal(scale=NOISE, size=clean.shape)

    def filtered(model: ep.Stage) -> np.ndarray:
        return model.inverse_transform(model.fit_transform(noisy))

    counts = np.arange(1, clean.shape[1] + 1)
    errors = [rms(filtered(ep.PCA(count)) - clean) for count in counts]
    rule = ep.Pipeline([ep.PCA(), ep.GavishDonoho()])
    denoised = filtered(rule)
    print("Denoising: RMS error against the clean images, on grey levels from 0 to 16")
    print(f"  noisy images                 {rms(noisy - clean):.2f}")
    print(f"  GavishDonoho, {rule.n_components_:2} components  {rms(denoised - clean):.2f}")
    print(f"  in hindsight, {np.argmin(errors) + 1:2} components  {min(errors):.2f}")

    curve_ax.plot(counts, errors, label="PCA of the noisy images")
    curve_ax.axhline(rms(noisy - clean), color="grey", linestyle=":", label="no filter")
    curve_ax.plot(rule.n_components_, rms(denoised - clean), "o", label="GavishDonoho")
    curve_ax.set(title="Denoising", xlabel="components kept", ylabel="RMS error", ylim=(0, None))
    curve_ax.legend(fontsize="small", loc="lower right")
    strips = [np.hstack(rows[:6].reshape(-1, SIDE, SIDE)) for rows in (clean, noisy, denoised)]
    spaced = [np.pad(strip, 1) for strip in strips]
    images_ax.imshow(np.vstack(spaced), cmap="gray_r", vmin=0, vmax=16)
    images_ax.set_xticks([])
    images_ax.set_yticks((SIDE + 2) * (np.arange(3) + 0.45), ["clean", "noisy", "denoised"])


def compression(X: np.ndarray, error_ax, distance_ax) -> None:
    distances = pdist(X[:500])
    print(f"\nCompression of {X.size:,} bytes, one a pixel; sizes include the model")
    print("  components  PCA bytes  PCA error  DCT bytes  DCT error  distance kept (5%, 50%, 95%)")
    results = []
    for count in COUNTS:
        by_pca, pca_size = compress_pca(X, count)
        by_dct, dct_size = compress_dct(X, pca_size)
        pca_error, dct_error = rms(by_pca - X), rms(by_dct - X)
        kept = np.percentile(pdist(by_pca[:500]) / distances, [5, 50, 95])
        results.append([pca_size, pca_error, dct_size, dct_error, *kept])
        print(
            f"  {count:10}  {pca_size:9,}  {pca_error:9.2f}  {dct_size:9,}  {dct_error:9.2f} ",
            *(f"{ratio:4.0%}" for ratio in kept),
        )

    pca_size, pca_error, dct_size, dct_error, low, median, high = np.transpose(results)
    error_ax.plot(pca_size / 1000, pca_error, "o-", markersize=4, label="PCA")
    error_ax.plot(dct_size / 1000, dct_error, "s-", markersize=4, label="DCT")
    error_ax.axvline(X.size / 1000, color="grey", linestyle=":", label="uncompressed")
    error_ax.set(title="Compression", xlabel="kB, model included", ylabel="RMS error")
    error_ax.legend(fontsize="small", loc="upper center")
    distance_ax.plot(COUNTS, median, "o-", markersize=4, label="median pair")
    distance_ax.fill_between(COUNTS, low, high, alpha=0.25, label="90% of pairs")
    distance_ax.set(title="Distances between rows", xlabel="components kept", ylabel="ratio kept")
    distance_ax.legend(fontsize="small")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", metavar="FILE", help="write the picture instead of showing it")
    options = parser.parse_args()
    X = load_digits().data
    top, bottom = pyplot.subplots(2, 2, figsize=(8, 6), layout="constrained")[1]
    denoising(X, *top)
    compression(X, *bottom)
    if options.save:
        pyplot.savefig(options.save)
    else:
        pyplot.show()


if __name__ == "__main__":
    main()
