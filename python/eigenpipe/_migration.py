"""Opens what 0.1.0 stored: its model files, its configurations and its pickles.

This is the only module that knows the old names. It answers to them for `pickle`.
"""

import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np

from . import _core
from ._fit.state import State
from ._fit.stream import Stream
from ._model import file
from ._model.config import Foreign
from ._model.fitted import Fit, FittedStep, Training
from ._params import Parameters, Snapshot, defaults
from ._types import Array
from .stages import nonlinear
from .stages.impute import Impute
from .stages.nonlinear import Normalize
from .stages.pca import PCA
from .stages.scaling import MinMaxScale, Standardize
from .stages.whiten import Whiten

_OF_PCA = (
    "explained_variance",
    "spectrum",
    "ranks",
    "column_variance",
    "total_variance",
    "noise_variance",
)
#: What format 1 kept of the last stage of each kind, unless a PCA had taken the name.
_OF_STAGE = {
    "ICA": ("components", "mixing", "explained_variance", "total_variance", "n_iter", "converged"),
    "SparsePCA": ("components", "explained_variance", "total_variance", "n_iter", "converged"),
    "KernelPCA": ("eigenvalues", "explained_variance", "total_variance"),
}
_OF_PLUGIN = ("components", "mixing", "explained_variance", "total_variance")


def _leaves(
    stage: Any, path: tuple[int, ...], depth: int = 0
) -> Iterator[tuple[Any, tuple[int, ...]]]:
    """The stages that learnt a step. Unlike a plan, this imports no plugin."""
    if (members := stage._members()) is not None:
        for index, member in enumerate(members):
            yield from _leaves(member, (*path, index), depth + 1)
    elif isinstance(stage, Foreign):
        yield stage, path
    elif stage.role != "selector":
        for part in stage.expand():
            yield from [(part, path)] if part is stage else _leaves(part, path, depth + 1)


def _owners(stage: Any, count: int) -> list[tuple[Any, tuple[int, ...] | None]]:
    """The stage and path of each step. Steps past the last stage were appended by `align_to`."""
    try:
        leaves = list(_leaves(stage, ()))
    except Exception:
        # Parameters that have become invalid must not lock a model away.
        leaves = []
    if len(leaves) > count:
        # A plugin that is not at hand may have been a selector.
        leaves = [leaf for leaf in leaves if not isinstance(leaf[0], Foreign)]
    if not 0 < len(leaves) <= count:
        return [(None, None)] * count
    return [*leaves, *[(None, leaves[-1][1])] * (count - len(leaves))]


def _with_old_centring(stage: Any) -> Any:
    """In 0.1.0 `PCA(standardize=True)` centred, whatever `center` said."""
    for member in (stage._members() if isinstance(stage, Parameters) else None) or ():
        _with_old_centring(member)
    if isinstance(stage, PCA) and stage.standardize:
        stage.center = True
    return stage


def _from_step(stage: Any, step: _core.Step) -> dict[str, Array]:
    """The attributes that format 1 did not store, as far as the step tells them."""
    center, scale = step.part("center"), step.part("scale")
    if isinstance(stage, MinMaxScale) and scale is not None:
        return {
            "range": np.array([stage.low, stage.high], float),
            "data_range": (stage.high - stage.low) / scale,
        }
    is_mean = type(stage).__name__ in ("Center", "Standardize", "PCA", "Whiten", "ICA", "SparsePCA")
    return {"mean": center} if is_mean and center is not None else {}


def _from_format_1(
    contents: file.Contents, stage: Any, count: int, pca: int | None, prefix: str | None
) -> Fit:
    model, left = contents.model, dict(contents.attributes)
    steps = model.steps
    mixing = [at for at, step in enumerate(steps) if step.makes_new_columns]
    if pca is not None and pca not in mixing:
        raise file.damaged("the position of its PCA")
    if len(prefix or "") > file.MAX_NAME or (prefix is None and model.n_outputs != model.n_inputs):
        raise file.damaged("its name for the output columns")
    taken = {name: left.pop(name) for name in _OF_PCA if name in left and pca is not None}
    is_rotated = left.pop("loadings", None) is not None
    fitted: list[FittedStep] = []
    for at, (owner, path) in reversed(list(enumerate(_owners(stage, len(steps))))):
        step, name, role = steps[at], type(owner).__name__, getattr(owner, "role", None)
        attributes = _from_step(owner, step)
        if at in mixing and (at == mixing[-1] or owner is None):
            name = name if name.lower() == prefix else prefix or "x"
        if at == pca:
            role, attributes = "pca", attributes | taken
        elif role == "pca" or not step.is_affine or at not in mixing:
            # Nothing was kept of an earlier PCA but its axes.
            role = "pca" if role == "pca" and step.is_affine and at < (pca or 0) else None
        elif owner is None and (path is not None or is_rotated):
            role = "rotation"
        if at in mixing and at != pca and role is None:
            names = _OF_STAGE.get(type(owner).__name__, _OF_PLUGIN)
            attributes |= {key: left.pop(key) for key in names if key in left}
            if "components" in _OF_STAGE.get(type(owner).__name__, ()) and step.is_affine:
                attributes["components"] = step.parts()["matrix"].T
        fitted.insert(0, FittedStep(step, name, path, role, attributes))
    training = Training(count, count)
    return file.checked(
        Fit(model.n_inputs, fitted, contents.labels, training, left, model.needs_f64)
    )


def to_fit(contents: file.Contents, stage: Any) -> Fit:
    """The fit in a file of any format. `stage` is what its configuration describes, or None."""
    match contents.description:
        case {
            "config": _,
            "n_samples": int(count),
            "pca": int() | None as pca,
            "prefix": str() | None as prefix,
        } if len(contents.description) == 4:
            return _from_format_1(contents, _with_old_centring(stage), count, pca, prefix)
    return file.to_fit(contents)


class UnitVariance:
    """What `from_sklearn` made of `StandardScaler(with_mean=False)`."""

    def __new__(cls, ddof: int = 1) -> Any:
        return Standardize(ddof, center=False)


#: The stages that configurations may name, and that have other names now.
RENAMED: dict[str, Any] = {
    "eigenpipe.UnitVariance": UnitVariance,
    "eigenpipe.RangeScale": MinMaxScale,
}


class _OldStream:
    labels = tally = fill = None
    width = count = 0
    means: dict[int, tuple[Array, Array]]


def _state(
    config: Snapshot | None,
    fitted: file.Contents | None,
    old: _OldStream | None,
    direct: bool,
    reference: tuple[file.Contents, bool] | None,
    streaming: bool,
) -> State:
    stage, stream = None if config is None else _with_old_centring(config.restore()), None
    if old is not None:
        stream = Stream(None)
        stream.labels, stream.width, stream.count = old.labels, old.width, old.count
        stream.moments, stream.fill = old.tally, old.fill
        stream.means = {at: _core.Observed(*seen) for at, seen in old.means.items()}
    return State(
        None if stage is None else stage._snapshot(),
        fitted and to_fit(fitted, stage),
        stream,
        direct,
        reference and (to_fit(reference[0], None), reference[1]),
        streaming,
    )


def _answer_to(name: str, **members: object) -> None:
    module = sys.modules[f"eigenpipe.{name}"] = ModuleType(f"eigenpipe.{name}")
    vars(module).update(members)


_answer_to("_state", State=_state)
_answer_to("_fitted", _unpickle=file.read)
_answer_to("_parameters", Snapshot=Snapshot)
_answer_to("_streaming", Stream=_OldStream)
_answer_to("conversion", UnitVariance=UnitVariance, RangeScale=MinMaxScale)
vars(_core)["Tally"] = _core.StreamingMoments
vars(nonlinear)["Impute"] = Impute

# These stages have gained parameters, which their old pickles find on the class.
for _stage in (Impute, MinMaxScale, Normalize, Standardize, Whiten):
    for _name, _default in defaults(_stage).items():
        setattr(_stage, _name, _default)
