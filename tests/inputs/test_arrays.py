"""Every form of NumPy array gives the answer of a plain one."""

import numpy as np
import pytest
from support import correlated

import eigenpipe as ep


def unaligned(X):
    shifted = np.zeros(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    shifted[:] = X
    return shifted


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMS = {
    "fortran": np.asfortranarray,
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(X.dtype.newbyteorder(">")),
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "every other": lambda X: np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3],
    "some columns": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "fortran rows": lambda X: np.asfortranarray(np.vstack([X, X]))[: len(X)],
    "read-only": read_only,
    "masked": lambda X: np.ma.array(X, mask=np.zeros(X.shape, bool)),
}
DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]


@pytest.mark.parametrize("shape", [(603, 11), (21, 530), (50, 3)])
@pytest.mark.parametrize("dtype", DTYPES)
def test_dtypes_and_layouts(dtype, shape):
    values = correlated(*shape) * 4
    X = (
        values > np.median(values, axis=0)
        if dtype == "?"
        else abs(values)
        if "u" in dtype
        else values
    ).astype(dtype)
    floats = np.result_type(X.dtype, np.float32)
    plain = ep.PCA(3).fit(X.astype(floats))
    expected = plain.transform(X.astype(floats))
    for name, form in FORMS.items():
        given = form(X)
        pca = ep.PCA(3).fit(given)
        np.testing.assert_allclose(pca.components_, plain.components_, atol=1e-5, err_msg=name)
        assert plain.transform(given).dtype == floats
        np.testing.assert_array_equal(plain.transform(given), expected, err_msg=name)
        np.testing.assert_array_equal(plain.transform(given[7]), expected[7], err_msg=name)
        np.testing.assert_array_equal(given, X)


def test_every_float16_converts_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    column = values[np.isfinite(values)][:, None]
    np.testing.assert_array_equal(ep.Scale([1]).fit_transform(column), column.astype(np.float32))


def test_lists_long_doubles_and_memory_maps(tmp_path):
    X = correlated()
    np.save(tmp_path / "rows.npy", X)
    expected = ep.PCA(2).fit_transform(X)
    for given in (
        X.tolist(),
        X.astype(np.longdouble),
        X.astype(object),
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
    ):
        scores = ep.PCA(2).fit_transform(given)
        assert type(scores) is np.ndarray
        np.testing.assert_array_equal(scores, expected, strict=True)


def test_zero_rows_and_one_row():
    X = correlated()
    pca = ep.PCA(2).fit(X)
    assert pca.transform(X[:0]).shape == (0, 2)
    assert pca.transform(X[:1]).shape == (1, 2)
    assert pca.transform(X[0].tolist()).shape == (2,)
    assert pca.inverse_transform(np.zeros(2)).shape == (6,)


def test_out_is_filled_and_returned():
    X = correlated(5000)
    pca = ep.PCA(2).fit(X)
    expected = pca.transform(X)
    for out in (
        np.empty((5000, 2)),
        np.empty((5000, 2), order="F"),
        np.empty((5000, 5))[:, 1:3],
        unaligned(expected * 0),
    ):
        assert pca.transform(X, out=out) is out
        np.testing.assert_array_equal(out, expected)
    row = np.empty(2)
    assert pca.transform(X[3], out=row) is row
    np.testing.assert_array_equal(row, expected[3])
    beside = np.hstack([X, expected * 0])
    np.testing.assert_array_equal(pca.transform(beside[:, :6], out=beside[:, 6:]), expected)


def test_a_bad_out_is_refused_and_nothing_changes():
    X = correlated()
    model, original = ep.PCA().fit(X), X.copy()
    for out, cause in [
        (np.empty((200, 5)), "shape"),
        (np.empty(1200), "shape"),
        (np.empty((200, 6), np.float32), "dtype"),
        (np.empty((200, 6), ">f8"), "dtype"),
        (read_only(X), "read-only"),
        (X, "overlaps"),
        (X[::-1], "overlaps"),
        (X.tolist(), "NumPy array"),
    ]:
        with pytest.raises(ValueError, match=cause):
            model.transform(X, out=out)
    np.testing.assert_array_equal(X, original)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, bool])
@pytest.mark.parametrize("shape", [(1537, 41), (2051, 333)])
def test_products_of_bytes_are_exact(dtype, shape):
    rng = np.random.default_rng(0)
    X = rng.choice(np.array([0, 1, 127, 128, 255], np.uint8), shape).astype(dtype)
    np.testing.assert_allclose(ep.Summary.of(X).covariance, np.cov(X.T), rtol=0, atol=1e-10)
