"""How often each analysis's headline claims a finding in pure noise: `noise [DRAWS] [ANALYSIS…]`."""

import sys

from scipy import stats

import cohortlens
from tests import noise

if __name__ == "__main__":
    draws, *names = sys.argv[1:] or ["400"]
    for name in names or cohortlens.analyses():
        if found := noise.claims(name, int(draws)):
            low, high = stats.binomtest(sum(found), len(found)).proportion_ci()
            print(f"{name}: {sum(found) / len(found):.1%} (95% CI {low:.1%} to {high:.1%})", flush=True)
