from .stages.noise_rules import GavishDonoho, ParallelAnalysis
from .stages.varimax import Varimax

__all__ = ["GavishDonoho", "ParallelAnalysis", "Varimax"]
