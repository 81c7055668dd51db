"""The stage that marks missing values."""

from ..steps import IsMissing
from ..summary import Summary
from .scaling import Columnwise


class MissingIndicator(Columnwise):
    """Gives 1 where a value is missing and 0 elsewhere, for each of its columns.

    The output for `income` is named `income_missing`. Give it a group of its own in `Columns` to
    keep the values as well. It cannot restore them, so its inverse passes its input through.

    Examples
    --------
    >>> import eigenpipe as ep
    >>> ep.MissingIndicator().fit_transform([[1.0], [float("nan")]]).ravel()
    array([0., 1.])
    """

    needs = "nothing"
    affine = False
    fills_missing = True
    claims_columns = False

    def learn(self, summary: Summary) -> IsMissing:
        return IsMissing()
