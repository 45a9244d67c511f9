import numpy as np
import polars as pl

import cohortlens


def test_rare_levels_of_noise_are_not_taken_for_later_measurements():
    random = np.random.default_rng(0)
    death, lost = random.exponential(10, 400), random.exponential(20, 400)
    columns = {f"x{k}": np.where(random.random(400) < 0.02, "rare", "usual") for k in range(1500)}
    followed = {"os_months": np.minimum(death, lost), "os_status": np.where(death < lost, "dead", "alive")}
    cohort = cohortlens.from_frame(pl.DataFrame(followed | columns))
    assert [finding.text for finding in cohort.findings if finding.kind == "timing"] == []
