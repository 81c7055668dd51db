"""Pictures of a fitted model, drawn with matplotlib.

Each function draws on `ax`, or on a new figure, and returns the axes. Components are picked by
their position among the kept ones, from 0, and are titled by their rank, from PC1.
"""

try:
    import matplotlib as _matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        "eigenpipe.plot needs matplotlib. Install it, or eigenpipe with its extra 'plot' "
        '(eigenpipe[plot]): pip install ".[plot]" in the source folder.',
        name="matplotlib",
    ) from error

from ._control import control_chart
from ._images import component_images
from ._influence import influence
from ._rows import biplot, scores
from ._spectrum import scree
from ._variables import correlation_circle, loadings

__all__ = [
    "biplot",
    "component_images",
    "control_chart",
    "correlation_circle",
    "influence",
    "loadings",
    "scores",
    "scree",
]
