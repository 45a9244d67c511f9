import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import cohortlens
from cohortlens.analytics import wording
from cohortlens.analytics.core.result import plain
from cohortlens.analytics.export import exhibit
from cohortlens.analytics.methods.testing.feature_anova import feature_anova
from cohortlens.data.examples.simulated_screen import PATHWAYS
from tests.analytics.features.drug_response.screens import QUICK, frames, load


@pytest.fixture(scope="module")
def explored():
    return cohortlens.run("drug-screen", cohortlens.load("simulated-screen"))


@pytest.fixture(scope="module")
def source():
    return frames(lines=80, drugs=30)[0]


def test_the_anova_agrees_with_r_with_missing_values_on_both_sides():
    # summary(lm(y ~ factor(strata) + gene))
    y = np.array([1.2, -0.4, 2.2, 0.3, -1.5, 0.9, 3.1, 2.4, 0.2, 1.8, np.nan, 2.9])
    gene = np.array([0, 1, 0, 1, 1, 0, 0, 0, 1, 1, 1, np.nan])
    tests = feature_anova(gene[:, None], y[:, None], np.repeat([0, 1], 6))
    assert [value.item() for value in tests] == pytest.approx([-1.88, 0.00611933786749, 10, 5])


def test_kras_and_trametinib_agree_with_r_in_gdsc(real_data):
    # lm(LN_IC50 ~ interaction(TCGA_DESC, addNA(MSI)) + KRAS_mut) on the merged rows of Trametinib
    files = ("luad_lusc_older_release.csv", "genomic_features_v17.csv.gz")
    cohort = cohortlens.load(*(real_data / "gdsc" / name for name in files))
    row = cohortlens.run("drug-screen", cohort, drugs="trametinib").tables["genes"].filter(gene="KRAS")
    assert row.select("lines", "difference", "p").row(0) == pytest.approx(
        (66, -1.122235356531, 0.056339197154)
    )


def test_genes_that_only_mark_a_tissue_give_uniform_p_values():
    rng, tissue = np.random.default_rng(1), np.repeat([0, 1], 40)
    genes = (rng.random((80, 40)) < 0.2 + 0.5 * tissue[:, None]).astype(float)
    p = feature_anova(genes, rng.normal(3 * tissue[:, None], 1, (80, 40)), tissue).p
    assert stats.kstest(p.ravel(), "uniform").pvalue > 0.01


def test_the_volcano_finds_the_planted_genes_in_their_direction(explored):
    found = explored.tables["genes"].filter(pl.col("q") < 0.01).join(explored.tables["drugs"], on="drug")
    planted = [
        (gene, np.sign(difference)) == (PATHWAYS[pathway][1], np.sign(PATHWAYS[pathway][2]))
        for gene, pathway, difference in found.select("gene", "pathway", "difference").rows()
    ]
    assert sum(planted) >= max(15, 0.8 * len(planted))
    tests = explored.tables["genes"]
    assert tests["q"].to_numpy() == pytest.approx(stats.false_discovery_control(tests["p"]))


def test_values_above_the_top_dose_are_counted_and_drawn_apart(explored, source):
    beyond = (source["LN_IC50"] > source["MAX_CONC"].log()).sum()
    assert [sum(trace["y"]) for trace in explored.figures["distribution"].traces] == [
        len(source) - beyond,
        beyond,
    ]
    assert "choose it as the response" in explored.notes[0]
    by_area = cohortlens.run("drug-screen", cohortlens.load("simulated-screen"), response="AUC")
    assert by_area.summary["median"] == pytest.approx(source["AUC"].median())
    assert by_area.summary["extrapolated"] is None


def test_the_waterfall_and_the_heatmap_draw_each_lines_own_value(explored, source):
    drug = explored.tables["genes"]["drug"][0]
    own = source.filter(DRUG_NAME=drug).with_columns(less=pl.col("LN_IC50") - pl.col("LN_IC50").mean())
    bars = explored.figures["waterfall"].traces
    drawn = {line: y for bar in bars for (line, _), y in zip(bar["customdata"], bar["y"], strict=True)}
    assert drawn == pytest.approx(dict(own.select("CELL_LINE_NAME", "less").rows()))
    cells = explored.figures["heatmap"].traces[0]
    colours = dict(zip(map(tuple, cells["customdata"]), cells["marker"]["color"], strict=True))
    for line, z in own.filter(pl.col("Z_SCORE").abs() > 0.5).select("CELL_LINE_NAME", "Z_SCORE").rows():
        red, _, blue = bytes.fromhex(colours[line, drug][1:])
        assert (red > blue) == (z > 0)


def test_filters_narrow_the_boxes(source):
    cohort, kept = (
        cohortlens.load("simulated-screen"),
        source.filter(TCGA_DESC="LUSC", TARGET_PATHWAY="Mitosis"),
    )
    result = cohortlens.run("drug-screen", cohort, tissue="lusc", pathway="Mitosis")
    (box,) = (trace for trace in result.figures["histology"].traces if trace.get("type") == "box")
    assert (result.n, box["median"]) == (len(kept), [pytest.approx(kept["LN_IC50"].median())])
    with pytest.raises(cohortlens.InputError, match="It has LUAD and LUSC"):
        cohortlens.run("drug-screen", cohort, tissue="SCLC")


@pytest.mark.parametrize(("analysis", "options"), [("drug-screen", {}), ("drug-explain", QUICK)])
def test_markup_in_names_stays_text_in_every_figure(tmp_path, analysis, options):
    pairs = frames()[0].with_columns(
        pl.col("CELL_LINE_NAME", "DRUG_NAME", "TARGET_PATHWAY").str.replace("^", "<i>")
    )
    for figure in cohortlens.run(analysis, load(tmp_path, pairs), **options).figures.values():
        drawn = [
            {k: v for k, v in trace.items() if k not in ("customdata", "meta")} for trace in figure.traces
        ]
        assert "<i>" not in json.dumps(plain([drawn, figure.layout]))


def test_a_slide_carries_the_finding_about_its_own_drug_and_no_other(explored, source):
    strongest, other = explored.tables["genes"]["drug"][0], "Compound 20"
    result = cohortlens.run("drug-screen", cohortlens.load("simulated-screen"), drug=other, gene="TP53")
    median = source.filter(DRUG_NAME=other)["LN_IC50"].median()
    q = result.tables["genes"].filter(drug=other, gene="TP53")["q"].item()
    waterfall = exhibit.of_figure(result, "waterfall").headline
    assert waterfall.startswith(f"{other} has a median LN_IC50 of {wording.number(median)} in ")
    assert "TP53 does not stand out" in waterfall
    assert wording.p_phrase(q, "q") in waterfall
    assert result.headline.endswith(waterfall)
    assert exhibit.of_table(result, "lines").headline == waterfall
    naming = [key for key in result.figures if strongest in exhibit.of_figure(result, key).headline]
    assert naming == ["volcano"]
    assert f"are more sensitive to {strongest} (q" in exhibit.of_figure(explored, "waterfall").headline


def test_the_footer_names_the_chosen_tissue_and_pathway():
    chosen = {"tissue": "LUAD", "pathway": "EGFR signaling"}
    result = cohortlens.run("drug-screen", cohortlens.load("simulated-screen"), **chosen)
    assert " · Tissue: LUAD · Pathway: EGFR signaling · " in result.footer
