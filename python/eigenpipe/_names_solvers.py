from .stages.ica import ICA
from .stages.iterative import ConvergenceWarning
from .stages.kernel_pca import KernelPCA
from .stages.sparse_pca import SparsePCA

__all__ = ["ICA", "ConvergenceWarning", "KernelPCA", "SparsePCA"]
