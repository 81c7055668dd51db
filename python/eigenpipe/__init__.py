"""Exact, fast PCA pipelines that deploy anywhere."""

import os as _os
from importlib import import_module as _import_module

from . import _core
from ._core import __version__ as __version__
from ._core import get_num_threads, set_num_threads
from ._errors import NotFittedError
from .loading import from_bytes, from_config, load
from .pipeline import Pipeline
from .report import describe
from .stage import Selector, Stage
from .stages.minka import MinkaMLE
from .stages.nonlinear import Impute, Log1p, Normalize
from .stages.pca import PCA
from .stages.scaling import Center, MinMaxScale, RobustScale, Scale, Standardize
from .stages.selectors import CumulativeVariance, DropLeading, Kaiser, MinEigenvalue, TopK
from .stages.whiten import Whiten
from .steps import Affine, FillGaps, KernelMap, SignedLog, Step, UnitLength
from .summary import Summary

_core.set_library_folder(_os.path.dirname(_os.path.abspath(__file__)))


def __getattr__(name: str) -> object:
    """Imports `diagnostics` and `plot` when they are first used."""
    if name not in ("diagnostics", "plot"):
        raise AttributeError(f"module 'eigenpipe' has no attribute {name!r}")
    return _import_module(f"eigenpipe.{name}")


__all__ = [
    "PCA",
    "Affine",
    "Center",
    "CumulativeVariance",
    "DropLeading",
    "FillGaps",
    "Impute",
    "Kaiser",
    "KernelMap",
    "Log1p",
    "MinEigenvalue",
    "MinMaxScale",
    "MinkaMLE",
    "Normalize",
    "NotFittedError",
    "Pipeline",
    "RobustScale",
    "Scale",
    "Selector",
    "SignedLog",
    "Stage",
    "Standardize",
    "Step",
    "Summary",
    "TopK",
    "UnitLength",
    "Whiten",
    "describe",
    "from_bytes",
    "from_config",
    "get_num_threads",
    "load",
    "set_num_threads",
]
from ._names_diagnose import *  # noqa
from ._names_solvers import *  # noqa
from ._names_deploy import *  # noqa
