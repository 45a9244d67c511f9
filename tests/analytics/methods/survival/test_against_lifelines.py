"""Our curves, rank tests and Cox fits against lifelines, on random cohorts with and without tied times."""

import lifelines
import numpy as np
import pandas as pd
import pytest
from lifelines.statistics import multivariate_logrank_test
from lifelines.utils import concordance_index, restricted_mean_survival_time

from cohortlens.analytics.methods.survival import cox, kaplan_meier
from cohortlens.analytics.methods.survival.log_rank import log_rank
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.validation.concordance import concordance


@pytest.fixture(params=range(6))
def cohort(request):
    random = np.random.default_rng(request.param)
    size, step = random.integers(40, 150), (0.001, 1, 4)[request.param % 3]
    marker, group = random.normal(size=size).round(1), np.arange(size) % random.integers(2, 5)
    death, loss = random.exponential(12 / np.exp(marker / 2 + group / 4)), random.uniform(0, 40, size)
    time = np.ceil(np.minimum(death, loss) / step) * step
    entry = time * random.uniform(0, 0.9, size) * (random.random(size) < 0.4)
    return {"time": time, "event": death < loss, "marker": marker, "group": group, "entry": entry}


@pytest.mark.parametrize("is_late", [False, True])
def test_a_curve_and_its_band(cohort, is_late):
    time, event, entry = cohort["time"], cohort["event"], cohort["entry"] if is_late else None
    ours = kaplan_meier.fit(time, event, entry)
    theirs = lifelines.KaplanMeierFitter().fit(time, event, entry=entry)
    assert ours.survival == pytest.approx(theirs.predict(ours.time).to_numpy())
    times, horizon = ours.time[ours.survival > 0], np.median(time)
    assert np.transpose(ours.band_at(times)) == pytest.approx(theirs.confidence_interval_.loc[times].values)
    assert ours.restricted_mean(horizon)[0] == pytest.approx(restricted_mean_survival_time(theirs, horizon))


@pytest.mark.parametrize(
    ("weighting", "settings"),
    [
        ("log-rank", {}),
        ("gehan", {"weightings": "wilcoxon"}),
        ("tarone-ware", {"weightings": "tarone-ware"}),
        ("peto", {"weightings": "fleming-harrington", "p": 1, "q": 0}),
        ("late", {"weightings": "fleming-harrington", "p": 0, "q": 1}),
    ],
)
def test_a_rank_test(cohort, weighting, settings):
    time, event, group = cohort["time"], cohort["event"], cohort["group"]
    ours = log_rank(time, event, group, weighting=weighting).overall
    theirs = multivariate_logrank_test(time, group, event, **settings)
    assert [ours.statistic, ours.p] == pytest.approx([theirs.test_statistic, theirs.p_value])


@pytest.mark.parametrize("variant", ["plain", "strata", "entry"])
def test_a_cox_fit(cohort, variant):
    table = pd.DataFrame(cohort).assign(square=cohort["marker"] ** 2)
    own = {"strata": {"strata": cohort["group"]}, "entry": {"entry": cohort["entry"]}}.get(variant, {})
    settings = {"strata": {"strata": "group"}, "entry": {"entry_col": "entry"}}.get(variant, {})
    ours = cox.fit(risk_sets(cohort["time"], cohort["event"], **own), table[["marker", "square"]].values)
    theirs = lifelines.CoxPHFitter().fit(
        table,
        "time",
        "event",
        formula="marker + square",
        fit_options={"precision": 1e-13, "r_precision": 0},
        **settings,
    )
    assert ours.beta == pytest.approx(theirs.params_.values, abs=1e-5)
    assert ours.se == pytest.approx(theirs.standard_errors_.values, rel=1e-4)
    assert ours.log_likelihood == pytest.approx(theirs.log_likelihood_)


def test_concordance(cohort):
    time, event, marker = cohort["time"], cohort["event"], cohort["marker"]
    assert concordance(time, event, marker).c == pytest.approx(concordance_index(time, -marker, event))
