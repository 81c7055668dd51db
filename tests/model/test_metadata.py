"""The user's own JSON in a model file."""

import pickle

import format_reference
import numpy as np
import pytest
from support import correlated

import eigenpipe as ep

X = correlated()
NOTES = {"z": [1, 2.5, None, True], "a": {"<b>": "µ\0\ud800"}, "id": 2**70, "tiny": 5e-324}


def test_metadata_come_back_as_they_were_and_last_until_a_refit(tmp_path):
    pipe = ep.Pipeline([ep.Standardize(), ep.PCA(2)]).fit(X)
    pipe.save(tmp_path / "model", metadata=NOTES)
    loaded = ep.load(tmp_path / "model")
    assert pipe.metadata_ == {}
    loaded.metadata_["z"].clear()
    for model in (loaded, ep.from_bytes(loaded.to_bytes()), pickle.loads(pickle.dumps(loaded))):
        assert list(model.metadata_.items()) == list(NOTES.items())
        np.testing.assert_array_equal(model.transform(X), pipe.transform(X))
    assert ep.from_bytes(loaded.to_bytes({})).metadata_ == {}
    assert loaded.fit(X).metadata_ == {}


def test_numpy_values_and_tuples_become_json():
    data = ep.Center().fit(X).to_bytes({"n": np.int64(3), "v": np.eye(1), "t": (np.True_,)})
    assert ep.from_bytes(data).metadata_ == {"n": 3, "v": [[1.0]], "t": [True]}


def test_what_json_cannot_hold_is_refused_and_the_old_file_stays(tmp_path):
    (path := tmp_path / "model").write_bytes(b"old")
    loop, shared = {}, [0] * 10
    loop["self"] = loop
    for _ in range(40):
        shared = [shared, shared]
    for metadata, words in [
        ([1], "must be a dict"),
        ({1: "a"}, "must be strings"),
        ({"loss": np.nan}, "'loss'.*no nan"),
        ({"when": np.datetime64("2020")}, "'when'.*not a JSON value"),
        (loop, "100 deep"),
        ({"shared": shared}, "values"),
        ({"text": "x" * 2**24}, "characters"),
    ]:
        with pytest.raises(ValueError, match=words):
            ep.Center().fit(X).save(path, metadata)
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize("stored", [7, "[]", "{", "[" * 10**5], ids=range(4))
def test_damaged_metadata_are_an_error(stored):
    entry, tensors = format_reference.read(ep.Center().fit(X).to_bytes())
    entry["content"]["description"]["metadata"] = stored
    with pytest.raises(ValueError, match="damaged"):
        ep.from_bytes(format_reference.write(entry, tensors)).metadata_.clear()
