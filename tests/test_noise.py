"""No headline claims a finding in more than one of twenty data sets that hold none."""

import pytest
from scipy import stats

import cohortlens
from cohortlens.analytics.core import analysis
from tests import noise

QUICK = (
    "compare survival cox competing-risks cutpoint subgroups table-one oncoprint associations pair "
    "screen factors roc"
)
SLOW = "predict explain signature signature-search rank-features treatment-effect drug-screen drug-response"
CLAIMING = f"{QUICK} {SLOW}".split()


@pytest.mark.parametrize("name", cohortlens.analyses())
def test_noise_gives_few_findings(name):
    """A rate of 5% passes 99 times in 100. `benchmarks.noise` measures it closely."""
    found = noise.claims(name, 15 if name in QUICK.split() else 2)
    assert bool(found) == (name in CLAIMING)
    assert set(map(type, found)) <= {bool}
    assert sum(found) <= stats.binom.ppf(0.99, len(found), 0.05)


@pytest.mark.parametrize("name", CLAIMING)
def test_what_the_examples_hold_is_claimed(name):
    chosen = analysis.find(name)
    options = chosen.example_options | {"table-one": {"by": "smoking"}, "drug-response": {"folds": 5}}.get(
        name, {}
    )
    assert cohortlens.run(name, cohortlens.load(chosen.example), **options).claims_finding is True
