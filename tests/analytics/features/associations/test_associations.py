import numpy as np
import polars as pl
import pytest
from scipy import stats

import cohortlens
from cohortlens import InputError, NotEstimable
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.heatmap import ABSENT
from cohortlens.analytics.inputs.variable_order import LUNG_GENES
from cohortlens.layouts.page import find_tab
from tests.analytics.features.associations.helpers import cohort_of, follow, pair_row, run, traces


@pytest.mark.parametrize(
    ("test", "first", "group", "key"),
    [
        ("auto", "btmb", "btmb_by_smoking", "anova_p"),
        ("welch", "btmb", "btmb_by_smoking", "welch_p"),
        ("rank", "btmb", "btmb_by_smoking", "kruskal_p"),
        ("auto", "HIST", "histology_by_smoking", "chisq_p"),
        ("fisher", "HIST", "histology_by_smoking", "fisher_p"),
    ],
)
def test_oak_agrees_with_r(oak, reference, test, first, group, key):
    result = run("associations", oak, variables=["btmb", "HIST", "TOBHX"], test=test)
    assert pair_row(result, first, "TOBHX")["p"] == pytest.approx(
        reference["oak"][group][key], rel=1e-6, abs=0
    )


def test_an_endpoint_gets_cox_for_a_number_and_log_rank_for_groups(gbsg2):
    # coxph(Surv(time, cens) ~ pnodes), survdiff(Surv(time, cens) ~ tgrade)
    result = run("associations", gbsg2, variables=["RFS", "pnodes", "tgrade"])
    nodes, grade = pair_row(result, "pnodes", "RFS"), pair_row(result, "tgrade", "RFS")
    assert (nodes["test"], nodes["p"]) == ("Cox", pytest.approx(3.48872058732e-18, rel=0.01, abs=0))
    assert (grade["test"], grade["p"]) == ("log-rank", pytest.approx(2.62664711388e-05))


def test_in_the_all_anova_matrix_the_later_variable_is_the_response(gbsg2):
    # anova(lm(as.integer(tgrade) ~ menostat)), anova(lm(I(menostat == "Post") ~ tgrade))
    for variables, p in ((["menostat", "tgrade"], 0.34132905243), (["tgrade", "menostat"], 0.555667112343)):
        row = run("associations", gbsg2, variables=variables, test="anova").tables["pairs"].row(0, named=True)
        assert (row["test"], row["p"]) == ("ANOVA", pytest.approx(p))


def test_an_unordered_variable_of_three_levels_is_never_the_response():
    rng = np.random.default_rng(0)
    site, race = rng.choice(["left", "right", "both"], 200), rng.choice(["asian", "black", "white"], 200)
    cohort = cohort_of(sex=rng.choice(["F", "M"], 200), site=site, race=race)
    forward, backward = (
        run("associations", cohort, variables=names, test="anova")
        for names in ("sex,site,race", "race,site,sex")
    )
    assert pair_row(forward, "sex", "site")["p"] == pytest.approx(pair_row(backward, "sex", "site")["p"])
    assert [pair_row(forward, name, "race")["test"] for name in ("sex", "site")] == ["ANOVA", "chi-square"]
    assert sum("†" in mark for mark in traces(forward.figures["matrix"], "marks")[0]["text"]) == 1


def test_a_constant_or_empty_column_breaks_nothing_and_costs_no_q():
    rng = np.random.default_rng(1)
    a = rng.normal(size=80)
    columns = {"a": a, "b": a + rng.normal(size=80), "sex": rng.choice(["F", "M"], 80)}
    cohort = cohort_of(
        rng.exponential(9, 80), a < 1, **columns, dose=[0.1] * 80, site=["lung"] * 80, none=[None] * 80
    )
    plain = run("associations", cohort, variables="a,b,sex,OS")
    result = run("associations", cohort, variables="dose,a,site,b,none,sex,OS")
    assert result.tables["pairs"].drop_nulls("p").equals(plain.tables["pairs"])
    assert pair_row(result, "dose", "a")["test"].startswith("not testable")
    assert traces(result.figures["matrix"], "cells")[0]["marker"]["color"].count(ABSENT) == 21 - 6
    assert any("dose, site and none" in note for note in result.notes)


def test_the_drawn_cells_carry_the_tables_numbers_in_each_panel(nsclc):
    result = run("associations", nsclc, variables="OS,KRAS,age,smoking,EGFR", by="sex")
    figure = result.figures["matrix"]
    names = ["age", "smoking", "KRAS", "EGFR", "OS"]
    assert traces(figure, "names")[0]["text"] == [
        "Age",
        "Smoking history",
        "KRAS",
        "EGFR",
        "Overall survival",
    ]
    for sex, cells in zip(("Female", "Male"), traces(figure, "cells"), strict=True):
        alone = run("associations", nsclc, variables=names, where=f"sex = {sex}")
        assert len(cells["x"]) == 10
        for index, (x, base) in enumerate(zip(cells["x"], cells["base"], strict=True)):
            row = pair_row(alone, names[x], names[round(base + 0.45)])
            shade = sum(row["p"] < limit for limit in (0.05, 0.01, 0.001, 0.0001))
            assert cells["marker"]["color"][index] == theme.SEQUENTIAL[shade]
            assert f"{row['test']}, n = {row['n']}" in cells["hovertext"][index]
    pairs = result.tables["pairs"]
    assert pairs["q"].to_numpy() == pytest.approx(stats.false_discovery_control(pairs["p"]))


@pytest.mark.parametrize("test", ["auto", "anova", "rank"])
def test_every_cell_opens_its_pair_with_the_same_p_and_says_that_it_was_picked(nsclc, test):
    result = run(
        "associations", nsclc, variables="tmb,ERBB2,stage,age,OS", by="histology", test=test, order="cluster"
    )
    cells = traces(result.figures["matrix"], "cells")[1]
    for index, (first, second, *_) in enumerate(cells["customdata"]):
        row = result.tables["pairs"].filter(panel="Squamous", first=first, second=second).row(0, named=True)
        opened = follow(cells, index, nsclc)
        assert (opened.summary["p"], opened.summary["test"], opened.n) == (
            pytest.approx(row["p"]),
            row["test"],
            row["n"],
        )
        assert "Picked from 20 tests (q " in opened.headline


def test_q_and_effect_size_change_what_is_written(gbsg2):
    def marks(measure):
        result = run("associations", gbsg2, variables="age,tsize,progrec", measure=measure)
        written = traces(result.figures["matrix"], "marks")[0]["text"][0]
        return float(written.replace("−", "-").rstrip("*")), pair_row(result, "age", "tsize")[measure]

    drawn = [marks(measure) for measure in ("p", "q", "effect")]
    assert [written for written, _ in drawn] == pytest.approx([exact for _, exact in drawn], abs=0.005)
    assert drawn[2][0] == pytest.approx(
        np.corrcoef(gbsg2.numbers("age"), gbsg2.numbers("tsize"))[0, 1], abs=0.005
    )


def test_clustering_brings_associated_variables_together():
    rng = np.random.default_rng(2)
    shared = rng.normal(size=(2, 200))
    cohort = cohort_of(**{f"{'ab'[i % 2]}{i}": shared[i % 2] + rng.normal(size=200) for i in range(6)})
    figure = run("associations", cohort, order="cluster").figures["matrix"]
    assert "".join(name[0] for name in traces(figure, "names")[0]["text"]) in ("aaabbb", "bbbaaa")


def test_a_later_measurement_is_not_set_against_survival_without_a_landmark(nsclc):
    variables = "response,age,OS,PFS,pfs_status"
    result = run("associations", nsclc, variables=variables)
    assert [pair_row(result, name, "OS")["p"] for name in ("response", "PFS", "pfs_status")] == [None] * 3
    assert pair_row(result, "response", "age")["p"] is not None
    later = run("associations", nsclc, variables=variables, landmark=3)
    expected = run("survival", nsclc, by="response", landmark=3).summary["logrank_p"]
    assert pair_row(later, "response", "OS")["p"] == pytest.approx(expected)
    assert pair_row(later, "pfs_status", "OS")["p"] is None
    by_response = run("associations", nsclc, variables="age,sex,OS", by="response").tables["pairs"]
    assert by_response.filter(second="OS")["p"].count() == 0


def test_patients_who_were_not_profiled_are_not_counted_as_wild_type(nsclc):
    profiled = len(nsclc) - nsclc.column("TP53").null_count()
    assert (
        pair_row(run("associations", nsclc, variables="TP53,sex"), "TP53", "sex")["n"]
        == profiled
        < len(nsclc)
    )


def test_a_large_matrix_draws_its_strongest_variables_and_tables_all():
    x = np.random.default_rng(3).normal(size=(70, 60))
    x[69] += 3 * x[68]
    result = run(
        "associations",
        cohort_of(**{f"v{i}": row for i, row in enumerate(x)}),
        variables=[f"v{i}" for i in range(70)],
    )
    names = traces(result.figures["matrix"], "names")[0]["text"]
    assert (len(names), names[-2:], result.tables["pairs"].height) == (60, ["v68", "v69"], 70 * 69 // 2)


def test_names_stay_text_in_the_figure():
    rng = np.random.default_rng(4)
    cohort = cohort_of(**{"<b>$x$": rng.normal(size=30), "%{y}": rng.normal(size=30)})
    figure = run("associations", cohort).figures["matrix"]
    drawn = " ".join([*traces(figure, "names")[0]["text"], *traces(figure, "cells")[0]["hovertext"]])
    assert "&lt;b&gt;&#36;x&#36;" in drawn
    assert "%{" not in drawn


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"variables": "age"}, InputError, "2 to 500 variables"),
        ({"variables": "age,agee"}, InputError, "Did you mean age"),
        ({"variables": "age,all-fusion"}, InputError, "no variables in the set"),
        ({"variables": "age,TP53 copy number"}, InputError, "no copy-number calls"),
        ({"variables": "OS,PFS"}, NotEstimable, "both are endpoints"),
    ],
)
def test_what_cannot_be_a_matrix_says_why(nsclc, options, error, words):
    with pytest.raises(error, match=words):
        run("associations", nsclc, **options)


def test_the_plots_of_pairs_draw_the_data(gbsg2):
    age, therapy = gbsg2.numbers("age"), gbsg2.codes("horTh")
    boxes = [
        t for t in run("pair", gbsg2, variables="age,horTh").figures["plot"].traces if t.get("type") == "box"
    ]
    # tapply(age, horTh, quantile)
    assert [(box["q1"], box["median"], box["q3"]) for box in boxes] == [
        ([45], [50], [59]),
        ([50], [58], [63]),
    ]
    line = run("pair", gbsg2, variables="age,tsize").figures["plot"].traces[1]
    assert line["y"] == pytest.approx(np.polyval(np.polyfit(age, gbsg2.numbers("tsize"), 1), [21, 80]))
    bars = run("pair", gbsg2, variables="horTh,tgrade").figures["plot"].traces
    assert bars[1]["y"] == pytest.approx(
        [100 * therapy[gbsg2.codes("tgrade") == grade].mean() for grade in range(3)]
    )


def test_a_pair_with_many_levels_is_tested_whole_and_drawn_in_twelve_groups():
    rng = np.random.default_rng(5)
    cohort = cohort_of(site=[f"site {k}" for k in rng.integers(20, size=600)], x=rng.normal(size=600))
    result = run("pair", cohort, variables="site,x")
    assert result.summary["p"] == pytest.approx(
        run("associations", cohort, variables="site,x").tables["pairs"]["p"][0]
    )
    assert (result.tables["groups"]["group"][-1], result.tables["groups"]["n"].sum()) == ("All others", 600)


def test_the_mskcc_preset_has_copy_number_of_all_fifteen_genes(mskcc):
    result = run("associations", mskcc, **find_tab("associations")[1].presets(mskcc)["Lung genes"])
    names = traces(result.figures["matrix"], "names")[0]["text"]
    assert [name for name in names if "copy number" in name] == [f"{gene} copy number" for gene in LUNG_GENES]
    same = run("associations", mskcc, variables="EGFR,EGFR amplification").tables["pairs"]["p"][0]
    assert pair_row(result, "EGFR", "EGFR copy number")["p"] == pytest.approx(same)
    assert run("pair", mskcc, variables="CDKN2A copy number,RFS").tables["groups"]["n"][1] == 22


def test_tcga_gives_two_panels_and_the_factors_table(real_data):
    tcga = cohortlens.load(*sorted((real_data / "tcga").glob("lu*")))
    preset = find_tab("associations")[1].presets(tcga)["Lung genes: LUAD and LUSC"]
    result = run("associations", tcga, **preset)
    names = traces(result.figures["matrix"], "names")[0]["text"]
    assert {
        "Stage group",
        "T stage",
        "N stage",
        "M stage",
        "Radiation Therapy",
        *LUNG_GENES,
        "Overall survival",
    } <= set(names)
    assert len(names) == 9 + 15 + 2
    assert result.tables["pairs"].filter(panel="LUAD", first="KRAS", second="EGFR")["effect"][0] < 0

    table = run("factors", tcga, outcomes="Disease Free Status,OS", variables="Sex", by=preset["by"]).tables[
        "factors"
    ]
    raw = pl.read_csv(next((real_data / "tcga").glob("luad_tcga*")), separator="\t", infer_schema=False)
    status = raw.filter(pl.col("Disease Free Status") != "NA", Sex="Female")["Disease Free Status"]
    assert table.select("panel", "n", "events").row(0) == (
        "LUAD",
        len(status),
        status.str.starts_with("1").sum(),
    )
    assert "TTN" not in run("oncoprint", tcga).tables["frequencies"]["gene"]
    assert table["outcome"][-1] == "Overall survival at 36 months"


def test_an_event_value_recodes_the_endpoint_that_is_listed(nsclc):
    flipped = {"event_value": "Censored"}
    expected = run("survival", nsclc, endpoint="PFS", by="sex", **flipped).summary
    matrix = run("associations", nsclc, variables="sex,PFS", **flipped)
    assert matrix.tables["pairs"]["p"].to_list() == [pytest.approx(expected["logrank_p"])]
    assert follow(traces(matrix.figures["matrix"], "cells")[0], 0, nsclc).summary["p"] == pytest.approx(
        expected["logrank_p"]
    )
    factors = run("factors", nsclc, outcomes="PFS", variables="sex", horizon=24, **flipped).tables["factors"]
    assert (
        factors["events"].sum()
        == ((nsclc.codes("pfs_status") == 0) & (nsclc.numbers("pfs_months") <= 24)).sum()
    )


@pytest.mark.parametrize("analysis", ["associations", "screen", "table-one", "oncoprint"])
def test_the_repeated_cell_lines_of_a_drug_screen_are_refused(analysis):
    with pytest.raises(NotEstimable, match="Filter to one drug"):
        run(analysis, cohortlens.load("simulated-screen"))
