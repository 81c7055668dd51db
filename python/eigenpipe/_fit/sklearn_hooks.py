"""The hooks that scikit-learn calls. It is imported only once it has called one."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

from .._model.apply import CONTAINERS
from .attributes import FittedAttributes
from .plan import plan


class SklearnHooks(FittedAttributes):
    """Tags, fitted checks, output containers and the routing of weights."""

    # scikit-learn reads attributes of these two names.
    _sklearn_output_config: ClassVar[dict[str, str]] = {}
    _metadata_request: Any

    def _container(self) -> str:
        if chosen := self._sklearn_output_config.get("transform"):
            return chosen
        get_config = getattr(sys.modules.get("sklearn"), "get_config", None)
        return "default" if get_config is None else str(get_config()["transform_output"])

    def set_output(self, *, transform: str | None = None) -> Self:
        """Chooses what `transform` returns: "default" for arrays, "pandas" or "polars"."""
        if transform is None:
            return self
        if transform not in CONTAINERS:
            raise ValueError(f"transform must be one of {CONTAINERS}, not {transform!r}.")
        self.__dict__["_sklearn_output_config"] = {"transform": transform}
        self.__dict__["_state"] = self._state.replace(direct=transform == "default")
        return self

    def __sklearn_clone__(self) -> Self:
        from sklearn import clone

        params = self.get_params(deep=False)  # type: ignore[attr-defined]
        twin = type(self)(**{name: clone(value, safe=False) for name, value in params.items()})
        # Through `__dict__`, as a frozen dataclass refuses `setattr`. Neither changes in place.
        settings = self.__dict__.keys() & {"_sklearn_output_config", "_metadata_request"}
        twin.__dict__.update({name: self.__dict__[name] for name in settings})
        return twin

    def __sklearn_is_fitted__(self) -> bool:
        return self._state.config is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        try:
            allow_nan = any(task.accepts_missing for task in plan(self))  # type: ignore[arg-type]
        except TypeError, ValueError:
            # Bad parameters are for `fit` to report.
            allow_nan = False
        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=["float64", "float32"]),
            input_tags=InputTags(sparse=True, allow_nan=allow_nan),
        )

    def onnx_shape_calculator(self) -> Callable[[Any], None]:
        """Tells skl2onnx the type and the width of this stage's output."""
        from .._model.skl2onnx import declare_output

        return partial(declare_output, self._fit)

    def onnx_converter(self) -> Callable[[Any, Any, Any], None]:
        """Lets skl2onnx export a scikit-learn pipeline that holds this stage."""
        from .._model.skl2onnx import add_nodes

        return partial(add_nodes, self._fit)

    def get_metadata_routing(self) -> Any:
        """What this stage asks scikit-learn's metadata routing for."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.partial_fit):
            method.add_request(param="sample_weight", alias=None)
        return request

    def _request(self, method: str, sample_weight: bool | str | None) -> Self:
        request = self.get_metadata_routing()
        getattr(request, method).add_request(param="sample_weight", alias=sample_weight)
        self.__dict__["_metadata_request"] = request
        return self

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Says whether scikit-learn's metadata routing should pass weights to `fit`."""
        return self._request("fit", sample_weight)

    def set_partial_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Says whether scikit-learn's metadata routing should pass weights to `partial_fit`."""
        return self._request("partial_fit", sample_weight)
