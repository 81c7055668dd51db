"""The passes of `Impute("em")`."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from .. import _core
from ..steps import RegressionFill, decompile
from ..summary import Summary
from . import iterative


def learn_by_em(stage: Any, summary: Summary) -> RegressionFill:
    most, tolerance = iterative.limits(stage)
    mean = np.nan_to_num(summary.observed_mean)
    unit = summary.reduce(attrgetter("weight_unit"), max)
    em = _core.Em(mean, summary.reduce(partial(_core.em_survey, mean, unit), np.add), tolerance)
    passes, converged = 0, False
    while passes < most and not converged:
        # The step that is kept is that of the last pass, which the lost covariance belongs to.
        current, passes = em.step(), passes + 1
        converged = em.update(summary.reduce(partial(_core.em_expect, current, unit), np.add))
    if not converged:
        advice = " Columns that are seldom observed together slow it down."
        iterative.warn_unconverged(stage, advice)
    step = decompile(current)
    assert isinstance(step, RegressionFill)
    step.lost_covariance, step.information = em.lost_covariance(), em.information
    step.attributes = {"n_iter": passes, "converged": converged}
    return step
