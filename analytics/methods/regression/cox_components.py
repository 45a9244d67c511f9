"""Cox models on a few components of many standardised columns."""

from collections.abc import Iterator, Sequence

import numpy as np

from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.compiled import kernel
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.cox import risks, score_and_information
from cohortlens.analytics.methods.survival.risk_sets import RiskSets

_COLUMNS_AT_ONCE = 256


def by_strength(sets: RiskSets, x: Floats) -> Ints:
    """The columns of a complete `x` from the largest Cox score statistic down, which takes no fit."""
    starts = range(0, x.shape[1], _COLUMNS_AT_ONCE)
    blocks = (cox.by_row(sets, x[:, first : first + _COLUMNS_AT_ONCE]) for first in starts)
    return ascending(-np.concatenate([_score_tests(sets, block) for block in blocks]))


@kernel
def _score_tests(sets: RiskSets, columns: Floats) -> Floats:
    risk, inverse = risks(sets, np.zeros(columns.shape[1]))
    tests = np.zeros(len(columns))
    for j in range(len(columns)):
        score, information, _, moments = score_and_information(
            sets, columns[j : j + 1], risk, inverse, sets.event_weight
        )
        if information[0, 0] > 1e-10 * moments[0]:
            tests[j] = score[0] ** 2 / information[0, 0]
    return tests


def partial_least_squares(sets: RiskSets, z: Floats) -> Iterator[Floats]:
    """Coefficients (p,) of `z`, (n, p), with one component, then two, and so on (Bastien and others, 2005).

    A component weights what the earlier ones left of each column by its Cox coefficient beside them.
    """
    left = np.asfortranarray(z - z[sets.patient].mean(axis=0))
    components, recipes, loadings = np.empty((len(z), 0)), *np.empty((2, z.shape[1], 0))
    beta = np.zeros(z.shape[1])
    while True:
        found = cox.screen(sets, z, components)
        # An infinite coefficient counts as its one-step estimate on a standardised column.
        one_step = np.nan_to_num(found.score_z, posinf=0, neginf=0) / np.sqrt(max(len(sets.event_row), 1))
        weights = np.where(np.isnan(found.beta), one_step, found.beta)
        if (left @ weights).std() > 1e-8:
            weights /= np.linalg.norm(weights)
            component = left @ weights
            own = component * np.bincount(sets.patient, minlength=len(z))
            loading = own @ left / (own @ own)
            left -= np.outer(component, loading)
            recipes = np.column_stack([recipes, weights - recipes @ (weights @ loadings)])
            components = np.column_stack([components, component])
            loadings = np.column_stack([loadings, loading])
            beta = recipes @ cox.fit(sets, components).coefficients
        yield beta


def supervised_components(sets: RiskSets, z: Floats, sizes: Sequence[int]) -> Iterator[Floats]:
    """For each size, the coefficients (p,) of a Cox model on the first principal component of that many
    columns of `z`, (n, p), those with the largest score statistics (Bair and Tibshirani, 2004)."""
    from scipy.linalg import eigh

    ranked = by_strength(sets, z)[: max(sizes)]
    columns = cox.by_row(sets, z[:, ranked])
    products = columns @ columns.T
    for size in sizes:
        axis = eigh(products[:size, :size], subset_by_index=[size - 1, size - 1], check_finite=False)[1][:, 0]
        beta = np.zeros(z.shape[1])
        beta[ranked[:size]] = axis * cox.fit(sets, z[:, ranked[:size]] @ axis).coefficients[0]
        yield beta
