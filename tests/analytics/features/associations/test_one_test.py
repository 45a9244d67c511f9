"""A comparison has one p-value, wherever it shows."""

import numpy as np
import pytest
from scipy import stats

import cohortlens
from tests.analytics.features.associations.helpers import cohort_of, follow, run


def clicks(figure):
    return [(trace, index) for trace in figure.traces for index in range(len(trace.get("customdata", ())))]


@pytest.mark.parametrize("adjust", [(), ("sex",)])
def test_each_point_of_a_screen_opens_its_own_test(nsclc, adjust):
    result = run("screen", nsclc, variables="age,stage,STK11", adjust=adjust)
    opened = [follow(trace, index, nsclc) for trace, index in clicks(result.figures["volcano"])]
    if adjust:
        found = [one.tables["terms"]["p"][0] for one in opened]
    else:
        found = [one.summary["p"] for one in opened]
    assert sorted(found) == pytest.approx(result.tables["screen"]["p"].to_list(), rel=2e-3)


def test_each_bar_of_the_factors_opens_its_own_test(nsclc):
    result = run("factors", nsclc, outcomes="OS,response", variables="age,stage", by="sex", horizon=12)
    for outcome, figure in zip(
        result.tables["factors"]["outcome"].unique(maintain_order=True), result.figures.values(), strict=True
    ):
        opened = [follow(trace, index, nsclc) for trace, index in clicks(figure)]
        own = result.tables["factors"].filter(outcome=outcome)
        assert sorted(one.summary["p"] for one in opened) == pytest.approx(sorted(own["p"]))
        assert all(outcome in one.headline for one in opened)


def one_comparison(cohort, name):
    return [
        run("screen", cohort, variables=name).tables["screen"]["p"][0],
        run("survival", cohort, by=name).summary["p"],
        run("pair", cohort, variables=[name, "OS"]).summary["p"],
        run("cox", cohort, covariates=name).tables["adjusted"]["p"][-1],
    ]


def test_a_few_carriers_with_early_deaths_have_one_p_in_every_analysis():
    time = np.arange(1.0, 301)
    carrier = np.isin(time, [2, 5, 8, 11, 20, 29, 41, 62, 101, 150])
    cohort = cohort_of(time, time % 3 == 2, variant=np.where(carrier, "yes", "no"))
    first, *others = one_comparison(cohort, "variant")
    assert others == pytest.approx([first] * 3)
    assert first > 100 * run("survival", cohort, by="variant").summary["logrank_p"]


def test_s1pr1_in_tcga_keeps_the_screen_s_p(real_data):
    names = ("luad_tcga_pan_can_atlas_2018_clinical_data.tsv", "luad_firehose.maf.gz")
    cohort = cohortlens.load(*(real_data / "tcga" / name for name in names))
    assert one_comparison(cohort, "S1PR1") == pytest.approx([0.000657] * 4, rel=1e-3)


def test_two_genes_have_the_oncoprint_s_test_in_the_matrix_and_the_pair(nsclc):
    [p] = run("oncoprint", nsclc, genes="KRAS,EGFR").tables["co_occurrence"]["p"]
    assert run("associations", nsclc, variables="KRAS,EGFR").tables["pairs"]["p"][0] == pytest.approx(
        p, abs=0, rel=1e-6
    )
    assert run("pair", nsclc, variables="KRAS,EGFR").summary["p"] == pytest.approx(p, abs=0, rel=1e-6)


def test_an_interval_agrees_with_the_test_for_few_events():
    time = np.arange(1.0, 301)
    carrier = np.where(np.isin(time, [14, 110, 250]), "yes", "no")
    cohort = cohort_of(time, time % 6 == 2, variant=carrier)
    model = run("cox", cohort, covariates="variant")
    assert model.tables["terms"]["low"][0] > 1
    rows = [
        model.tables["adjusted"][-1],
        run("survival", cohort, by="variant").tables["comparisons"],
        run("screen", cohort, variables="variant", min_patients=3).tables["screen"],
    ]
    hr, low, high, p = rows[0].select("hr", "low", "high", "p").row(0)
    assert np.log(high / hr) == pytest.approx(1.96 * np.log(hr) / stats.norm.isf(p / 2), rel=1e-4)
    assert low < 1
    assert p > 0.05
    for row in rows:
        assert row.select("low", "high", "p").row(0) == pytest.approx((low, high, p), rel=1e-3)
    assert f"{low:.2f}–" in run("pair", cohort, variables="variant,OS").headline


def test_tx_in_tcga_has_an_interval_that_holds_one(real_data):
    cohort = cohortlens.load(real_data / "tcga" / "luad_tcga_pan_can_atlas_2018_clinical_data.tsv")
    for table in (
        run("cox", cohort, covariates="T stage", endpoint="OS").tables["adjusted"].filter(level="TX"),
        run("survival", cohort, by="T stage", endpoint="OS").tables["comparisons"][-1],
    ):
        assert table["low"][0] < 1 < table["hr"][0]
        assert table["p"][0] > 0.05
