from .conversion import from_sklearn as from_sklearn
