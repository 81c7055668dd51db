"""What is stored holds no training row, and stays its owner's."""

import os
import pickle
import sys

import pytest
from support import correlated, on_posix

import eigenpipe as ep

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")
X = correlated(12, 40)


@pytest.mark.parametrize(
    "store",
    [
        lambda: pickle.dumps(ep.PCA(2).partial_fit(X[:5]).partial_fit(X[5:])),
        lambda: pickle.dumps(ep.Pipeline([ep.Impute(), ep.PCA(2)]).partial_fit(X)),
        lambda: pickle.dumps(ep.Summary.of(X)),
        lambda: ep.Summary.of(X).to_bytes(),
    ],
)
def test_no_row_is_stored(store):
    data = store()
    for rows in (X, X - X.mean(axis=0), X - X[0]):
        assert not [row for row in rows[1:] if row[:8].tobytes() in data]


@on_posix
def test_a_dangling_link_is_followed(tmp_path):
    (tmp_path / "current").symlink_to("version-2")
    ep.PCA(2).fit(X).save(tmp_path / "current")
    assert (tmp_path / "current").is_symlink()
    assert ep.load(tmp_path / "version-2").n_components_ == 2


@on_posix
def test_the_owner_is_kept(tmp_path):
    if os.geteuid() != 0:
        pytest.skip("only root can write another user's file")
    path = tmp_path / "model"
    path.touch(0o640)
    os.chown(path, 1234, 1235)
    ep.PCA(2).fit(X).save(path)
    found = path.stat()
    assert (found.st_uid, found.st_gid, found.st_mode & 0o777) == (1234, 1235, 0o640)
