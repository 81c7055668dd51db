"""Exact, fast PCA pipelines that deploy anywhere."""

import os as _os
import typing as _typing
from importlib import import_module as _import_module

from . import _core, _threads
from ._core import __version__ as __version__
from ._errors import NotFittedError
from ._model.lookup import Lookup
from ._threads import get_num_threads, set_num_threads
from .columns import Columns
from .loading import from_bytes, from_config, load
from .pipeline import Pipeline
from .stage import Selector, Stage
from .stages.clipping import Clip, Winsorize
from .stages.codes import Quantize, Rotate
from .stages.famd import FAMD
from .stages.ica import ICA
from .stages.impute import Impute
from .stages.indicator import MissingIndicator
from .stages.iterative import ConvergenceWarning
from .stages.kernel_pca import KernelPCA
from .stages.minka import MinkaMLE
from .stages.noise_rules import GavishDonoho, ParallelAnalysis
from .stages.nonlinear import Log1p, Normalize
from .stages.one_hot import OneHot
from .stages.pca import PCA
from .stages.power import PowerTransform
from .stages.quantile import QuantileTransform
from .stages.scaling import Center, MinMaxScale, RobustScale, Scale, Standardize
from .stages.selectors import CumulativeVariance, DropLeading, Kaiser, MinEigenvalue, TopK
from .stages.sparse_pca import SparsePCA
from .stages.varimax import Promax, Varimax
from .stages.whiten import Whiten
from .steps import (
    Affine,
    Bounds,
    Codes,
    FillGaps,
    IsMissing,
    KernelMap,
    NormalScores,
    Piecewise,
    RegressionFill,
    RowZScores,
    SignedLog,
    Step,
    UnitLength,
    UnitMax,
    UnitSum,
    YeoJohnson,
)
from .summary import MergeableSummary, Summary

_core.set_library_folder(_os.path.dirname(_os.path.abspath(__file__)))
_threads.register_with_threadpoolctl()


if _typing.TYPE_CHECKING:
    from . import diagnostics as diagnostics
    from . import plot as plot
    from ._model.report import describe
    from .stages.from_sklearn import from_sklearn
else:
    _LAZY = {"describe": "_model.report", "from_sklearn": "stages.from_sklearn"}

    def __getattr__(name: str) -> object:
        """Imports what a service does not need when it is first used."""
        if name in ("diagnostics", "plot"):
            return _import_module(f"eigenpipe.{name}")
        if name not in _LAZY:
            raise AttributeError(f"module 'eigenpipe' has no attribute {name!r}")
        return getattr(_import_module(f"eigenpipe.{_LAZY[name]}"), name)


__all__ = [
    "FAMD",
    "ICA",
    "PCA",
    "Affine",
    "Bounds",
    "Center",
    "Clip",
    "Codes",
    "Columns",
    "ConvergenceWarning",
    "CumulativeVariance",
    "DropLeading",
    "FillGaps",
    "GavishDonoho",
    "Impute",
    "IsMissing",
    "Kaiser",
    "KernelMap",
    "KernelPCA",
    "Log1p",
    "Lookup",
    "MergeableSummary",
    "MinEigenvalue",
    "MinMaxScale",
    "MinkaMLE",
    "MissingIndicator",
    "NormalScores",
    "Normalize",
    "NotFittedError",
    "OneHot",
    "ParallelAnalysis",
    "Piecewise",
    "Pipeline",
    "PowerTransform",
    "Promax",
    "QuantileTransform",
    "Quantize",
    "RegressionFill",
    "RobustScale",
    "Rotate",
    "RowZScores",
    "Scale",
    "Selector",
    "SignedLog",
    "SparsePCA",
    "Stage",
    "Standardize",
    "Step",
    "Summary",
    "TopK",
    "UnitLength",
    "UnitMax",
    "UnitSum",
    "Varimax",
    "Whiten",
    "Winsorize",
    "YeoJohnson",
    "describe",
    "from_bytes",
    "from_config",
    "from_sklearn",
    "get_num_threads",
    "load",
    "set_num_threads",
]

# Pickles name a class by its module, and only this one is sure to stay.
for _public in map(globals().get, __all__):
    if isinstance(_public, type):
        _public.__module__ = __name__
