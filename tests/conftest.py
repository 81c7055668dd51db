import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=2000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def reference_data():
    """The folder of real data sets with reference answers, which the repository does not hold."""
    folder = Path(os.environ.get("EIGENPIPE_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set EIGENPIPE_TEST_DATA to the folder of reference data")
    return folder


@pytest.fixture
def small_batches(monkeypatch):
    """Lazy sources are read 32 rows at a time."""
    monkeypatch.setattr("eigenpipe._inputs.lazy.BATCH_BYTES", 0)
    monkeypatch.setattr("eigenpipe._inputs.lazy.LEAST_ROWS", 32)
