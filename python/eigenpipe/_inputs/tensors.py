"""Tensors of torch, JAX and other libraries, read in place through DLPack."""

from typing import Any

import numpy as np

from .. import _core
from .._types import AnyArray

#: DLPack's devices whose memory the processor reads: its own, and that pinned for CUDA or ROCm.
_HOST_DEVICES = (1, 3, 11)


def is_tensor(X: object) -> bool:
    kind = type(X)
    # Arrow's arrays have the method whatever they hold, and are better read as what they are.
    is_other = isinstance(X, np.ndarray) or kind.__module__.startswith("pyarrow")
    return hasattr(kind, "__dlpack__") and not is_other


def _check_device(X: Any, name: str) -> None:
    try:
        is_here = X.__dlpack_device__()[0] in _HOST_DEVICES
    except ValueError, RuntimeError, BufferError:
        is_here = False
    if not is_here:
        device = getattr(X, "device", None) or "another device"
        raise ValueError(
            f"{name} is a tensor on {device}, but eigenpipe works on the CPU. Move it there, as "
            f"with {name}.cpu(), or apply the model's to_affine() on that device."
        )


def open_tensor(X: Any, name: str) -> AnyArray | tuple[_core.Source, int]:
    """A view of `X` as an array or, if it is of bfloat16, as a source with its dimensions."""
    _check_device(X, name)
    X = X.detach() if getattr(X, "requires_grad", False) else X
    try:
        return np.from_dlpack(X)
    except (RuntimeError, BufferError, TypeError) as error:
        refusal = error
    try:
        return _core.bfloat16_tensor(X.__dlpack__()) or np.asarray(X.__array__())
    except RuntimeError, BufferError, TypeError, AttributeError:
        raise ValueError(
            f"{name} is a tensor that cannot be read ({refusal}). Make it a dense one of float32."
        ) from None


def tensor_values(X: Any, name: str) -> AnyArray:
    """`X` as an array, for which bfloat16 is widened."""
    opened = open_tensor(X, name)
    if isinstance(opened, np.ndarray):
        return opened
    source, dimensions = opened
    values = _core.Rows(source, None).batch(0, source.shape[0])[0].astype(np.float32)
    return values if dimensions == 2 else values.reshape(-1)
