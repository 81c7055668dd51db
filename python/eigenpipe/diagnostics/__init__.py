"""What the components of a fitted or loaded model mean, and how well it describes rows.

Every function concerns the model's last `PCA`, and the p columns as that stage sees them.
Results are float64. With `as_frame=True` they are pandas objects, which have the names of the
columns and the components, and the index of the rows.
"""

from ._limits import ControlLimits, control_limits
from ._rows import Distances, error_contributions, hotelling_t2, reconstruction_error, t2_and_q
from ._variables import contributions, correlations, cos2, eigenvalues, loadings

__all__ = [
    "ControlLimits",
    "Distances",
    "contributions",
    "control_limits",
    "correlations",
    "cos2",
    "eigenvalues",
    "error_contributions",
    "hotelling_t2",
    "loadings",
    "reconstruction_error",
    "t2_and_q",
]
