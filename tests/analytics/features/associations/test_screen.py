import numpy as np
import pytest
from scipy import stats

from cohortlens import InputError, NotEstimable
from cohortlens.analytics.figures.volcano import volcano_figure
from cohortlens.analytics.methods.survival import cox
from cohortlens.analytics.methods.survival.risk_sets import risk_sets
from cohortlens.analytics.methods.testing.false_discovery import q_values
from tests.analytics.features.associations.helpers import cohort_of, follow, run, traces


def test_the_gene_screen_of_oak_agrees_with_r(oak, reference):
    expected = {row["gene"]: row for row in reference["oak"]["atezolizumab_pfs_gene_screen"]["rows"]}
    result = run("screen", oak, endpoint="PFS", variables="all-mutation", where="TRT01P = MPDL3280A")
    table = result.tables["screen"]
    assert set(table["variable"]) == set(expected)
    for ours, theirs in (("carriers", "mutated"), ("hr", "hr"), ("p", "p"), ("q", "q")):
        assert table[ours].to_list() == pytest.approx(
            [expected[g][theirs] for g in table["variable"]], rel=2e-3
        )


def test_adjusted_stratified_and_many_levelled_screens_agree_with_r(gbsg2):
    # coxph(Surv(time, cens) ~ progrec + age + tgrade + strata(menostat))
    table = run("screen", gbsg2, adjust="age,tgrade", strata="menostat").tables["screen"]
    row = table.filter(variable="progrec").row(0, named=True)
    assert (row["hr"], row["p"]) == (
        pytest.approx(0.997781742197),
        pytest.approx(6.71564013256e-05, rel=2e-3),
    )
    assert row["hr_per_sd"] == pytest.approx(row["hr"] ** gbsg2.numbers("progrec").std(ddof=1))
    assert not {"age", "tgrade", "menostat", "time", "cens"} & set(table["variable"])
    # coxph(Surv(time, cens) ~ I(tgrade == "III"), subset = tgrade != "II")
    grade = run("screen", gbsg2).tables["screen"].filter(contrast="III against I").row(0, named=True)
    assert (grade["hr"], grade["p"], grade["n"]) == (
        pytest.approx(3.0340318),
        pytest.approx(2.281474e-05, rel=2e-3),
        242,
    )


def test_the_volcano_draws_the_table_and_a_click_opens_curves_with_their_q(nsclc):
    result = run("screen", nsclc, endpoint="PFS", variables="all-mutation")
    table, higher = result.tables["screen"], traces(result.figures["volcano"], "higher")[0]
    found = table.filter((table["q"] < 0.05) & (table["hr"] > 1))
    assert higher["x"] == pytest.approx(found["hr"].to_numpy())
    assert higher["y"] == pytest.approx(-np.log10(found["p"].to_numpy()))
    curves = follow(higher, 0, nsclc)
    assert curves.summary["hr"] == pytest.approx(found["hr"][0], rel=1e-5)
    assert f"Picked from {table.height} tests (q " in curves.headline


def test_two_groups_are_compared_by_the_test_that_fits_each_variable(nsclc):
    result = run("screen", nsclc, by="histology")
    table, squamous = result.tables["screen"], nsclc.codes("histology") == 1
    age, kras = nsclc.numbers("age"), nsclc.codes("KRAS")
    assert table.filter(variable="age")["p"][0] == pytest.approx(
        stats.ttest_ind(age[squamous], age[~squamous]).pvalue
    )
    (a, b), (c, d) = stats.contingency.crosstab(kras[kras >= 0], squamous[kras >= 0]).count
    assert table.filter(variable="KRAS")["odds_ratio"][0] == pytest.approx(a * d / (b * c))
    opened = follow(traces(result.figures["categories"], "lower")[0], 0, nsclc)
    assert opened.summary["p"] == pytest.approx(table["p"][0])


def test_a_subgroup_is_compared_with_the_rest_and_its_own_variable_is_left_out(nsclc):
    result = run("screen", nsclc, subgroups=["Old: age >= 70"])
    assert "age" not in result.tables["screen"]["variable"]
    opened = follow(traces(result.figures["numbers"], "others")[0], 0, nsclc)
    assert opened.summary["p"] == pytest.approx(result.tables["screen"].drop_nulls("smd")["p"][0])
    assert opened.tables["groups"]["group"].to_list() == ["Not Old", "Old"]


def test_another_name_for_the_groups_is_not_a_finding():
    rng = np.random.default_rng(0)
    arm = rng.choice(["x", "y"], 100)
    result = run(
        "screen", cohort_of(site=arm, site_name=np.char.add(arm, "z"), size=rng.normal(size=100)), by="site"
    )
    assert result.tables["screen"]["variable"].to_list() == ["size"]


def test_rare_genes_with_few_events_give_no_more_small_p_values_than_chance():
    rng, genes = np.random.default_rng(1), 1500
    carriers = rng.permuted(np.tile(np.arange(400) < 10, (genes, 1)), axis=1)
    columns = {f"g{i}": row for i, row in enumerate(np.where(carriers, "yes", "no"))}
    time, event = rng.exponential(9, 400), rng.random(400) < 0.1
    table = run("screen", cohort_of(time, event, **columns)).tables["screen"]
    wald = cox.screen(risk_sets(time, event), carriers.T * 1.0).p
    assert table.height == genes
    assert (table["p"] < 0.01).sum() <= 0.01 * genes < (wald < 0.01).sum()


def test_a_level_without_events_is_tested_and_drawn_at_the_edge():
    safe = np.arange(200) < 60
    cohort = cohort_of(
        np.random.default_rng(2).exponential(9, 200),
        ~safe & (np.arange(200) % 3 > 0),
        marker=np.where(safe, "yes", "no"),
        flat=[2.5] * 200,
    )
    result = run("screen", cohort)
    row = result.tables["screen"].row(0, named=True)
    assert (row["hr"], row["p"] < 1e-6, result.tables["screen"].height) == (None, True, 1)
    assert traces(result.figures["volcano"], "lower")[0]["marker"]["symbol"] == ["triangle-left"]


def test_later_measurements_stay_out_of_a_screen_unless_named_with_a_landmark(nsclc):
    assert "response" not in run("screen", nsclc).tables["screen"]["variable"]
    with pytest.raises(NotEstimable, match="landmark"):
        run("screen", nsclc, variables="response")
    with pytest.raises(InputError, match="part of an endpoint"):
        run("screen", nsclc, variables="pfs_months", landmark=3)


def test_a_crowded_volcano_keeps_every_strong_point_and_thins_the_rest():
    z = np.random.default_rng(3).normal(size=20_000) + np.repeat([6, 0], [100, 19_900])
    p = 2 * stats.norm.sf(np.abs(z))
    settings = {"sides": ("low", "high"), "link": {}, "click": lambda i: [i], "table": "", "caption": ""}
    figure = volcano_figure([f"g{i}" for i in range(len(z))], z, p, q_values(p), measure="z", **settings)
    drawn = np.concatenate([trace["x"] for trace in figure.traces])
    assert set(z[q_values(p) < 0.05]) <= set(drawn)
    assert len(drawn) < 1000
