import numpy as np
import pytest
from scipy import special, stats

from cohortlens import InputError, NotEstimable
from cohortlens.analytics.features.associations.analyses import oncoprint
from cohortlens.analytics.inputs.variable_order import LUNG_GENES
from cohortlens.analytics.methods.testing.co_occurrence import given_burden
from cohortlens.analytics.methods.testing.false_discovery import q_values
from tests.analytics.features.associations.helpers import run, traces

MUTATIONS = ("Truncating", "Splice", "In-frame", "Missense", "Other mutation")


def drawn(figure, names, row):
    """The columns that these layers cover in a gene's row."""
    own = [trace for name in names for trace in traces(figure, name)]
    runs = [run for trace in own for run in zip(trace["y"], trace["base"], trace["x"], strict=True)]
    return {column for y, start, length in runs if y == row for column in range(start, start + length)}


def test_frequencies_in_oak_are_among_the_profiled_as_in_r(oak, reference):
    expected = reference["oak"]["genes"]
    table = run("oncoprint", oak, genes=list(expected["mutated"])).tables["frequencies"]
    assert dict(table.select("gene", "altered").rows()) == expected["mutated"]
    assert set(table.select("profiled", "not_profiled").rows()) == {
        (expected["profiled"], expected["not_profiled"])
    }


def test_the_drawn_columns_are_the_patients(nsclc):
    result = run("oncoprint", nsclc, genes="KRAS,TP53", tracks="sex")
    figure, tp53, kras = result.figures["oncoprint"], nsclc.codes("TP53"), nsclc.codes("KRAS")
    first, second = (drawn(figure, MUTATIONS, row) for row in (0, 1))
    assert first == set(range((tp53 == 1).sum()))
    assert (len(second), len(first & second)) == ((kras == 1).sum(), ((tp53 == 1) & (kras == 1)).sum())
    assert drawn(figure, ["Not profiled"], 0) == set(range((tp53 >= 0).sum(), len(nsclc)))
    men = drawn(figure, ["Sex: Male"], -1.35)
    assert len(men & second) == ((nsclc.codes("sex") == 1) & (kras == 1)).sum()
    assert figure.layout["annotations"][0]["text"] == f"48% ({(tp53 == 1).sum()}/{(tp53 >= 0).sum()})"


def test_sorting_by_a_track_keeps_its_levels_together(nsclc):
    figure = run("oncoprint", nsclc, genes="TP53", by="histology").figures["oncoprint"]
    assert drawn(figure, ["Histology: Non-squamous"], -1.35) == set(
        range((nsclc.codes("histology") == 0).sum())
    )


def test_exclusivity_is_tested_among_those_profiled_for_both(nsclc):
    result = run("oncoprint", nsclc, genes="KRAS,EGFR,TP53")
    kras, egfr = nsclc.codes("KRAS"), nsclc.codes("EGFR")
    counts = stats.contingency.crosstab(kras[kras >= 0], egfr[kras >= 0]).count
    row = result.tables["co_occurrence"].row(0, named=True)
    assert [row[name] for name in ("neither", "second_only", "first_only", "both")] == counts.ravel().tolist()
    assert (row["tendency"], row["q"] < 1e-9) == ("exclusivity", True)
    assert traces(result.figures["co-occurrence"], "cells")[0]["marker"]["color"][2] == "#2166ac"


def tumors(seed, size=500, genes=60):
    """Genes that are independent once a tumor's burden is known, though not all follow it equally."""
    random = np.random.default_rng(seed)
    log_odds = (
        random.normal(0, 1.2, size) * random.normal(1, 0.3, (genes, 1)) + np.linspace(-1, -4, genes)[:, None]
    )
    return random.random(log_odds.shape) < special.expit(log_odds)


def among(altered, drawn):
    return given_burden(altered[:drawn], np.ones_like(altered[:drawn]), altered.sum(axis=0), 0 * altered[0])


@pytest.mark.parametrize("genes", [8, 60])
def test_burden_alone_makes_no_pairs_where_fishers_test_finds_many(genes):
    found = [among(tumors(seed, genes=genes), 8) for seed in range(20)]
    assert sum((q_values(pairs.p) < 0.05).any() for pairs in found) <= 2
    assert np.mean([stats.fisher_exact(table).pvalue < 0.05 for table in found[0].tables]) > 0.3


@pytest.mark.parametrize("size", [500, 20_000])
def test_planted_pairs_are_found_beside_the_burden(size):
    altered = tumors(0, size)
    altered[1] |= altered[0] & (np.arange(size) % 2 == 0)
    altered[2] &= ~altered[0]
    pairs = among(altered, 3)
    assert pairs.sign[:2].tolist() == [1, -1]
    assert (pairs.p[:2] < 1e-4).all()


def test_the_tail_areas_within_one_burden_are_hypergeometric():
    # Six tumors with both genes, two with each alone, and ten with neither.
    altered = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [6, 2, 2, 10], axis=1) == 1
    everyone, one_study = np.ones_like(altered), np.zeros(20, int)
    together = given_burden(altered, everyone, np.full(20, 4), one_study)
    null = stats.nchypergeom_fisher(20, 8, 8, 3 / 4)
    assert (together.p[0], together.expected[0]) == pytest.approx((2 * null.sf(5), null.mean()))
    altered[1] = ~altered[1]
    apart = given_burden(altered, everyone, 3 + altered.sum(axis=0), one_study)
    assert apart.p[0] == pytest.approx(2 * stats.fisher_exact([[2, 6], [10, 2]], "less").pvalue)


def test_oak_s_genes_do_not_occur_together_beyond_their_burden(oak):
    assert run("oncoprint", oak).claims_finding is False


def test_a_large_cohort_is_thinned_in_the_drawing_alone(nsclc, monkeypatch):
    whole = run("oncoprint", nsclc, genes="TP53")
    monkeypatch.setattr(oncoprint, "MOST_COLUMNS", 100)
    thinned = run("oncoprint", nsclc, genes="TP53")
    assert thinned.tables["frequencies"].equals(whole.tables["frequencies"])
    share = np.mean(nsclc.codes("TP53") == 1)
    assert len(drawn(thinned.figures["oncoprint"], MUTATIONS, 0)) == pytest.approx(100 * share, abs=1)


def test_the_lung_preset_shows_copy_number_and_fusions(mskcc):
    result = run("oncoprint", mskcc, genes="lung-genes,ALK")
    genes, figure = result.tables["frequencies"]["gene"].to_list(), result.figures["oncoprint"]
    assert set(genes) == {*LUNG_GENES, "ALK"}
    for layer, gene, kind in (
        ("Deep deletion", "CDKN2A", "deletion"),
        ("Amplification", "EGFR", "amplification"),
        ("Fusion", "ALK", "fusion"),
    ):
        assert (
            len(drawn(figure, [layer], genes.index(gene))) == (mskcc.codes(f"{gene} {kind}") == 1).sum() > 0
        )


def test_what_is_not_a_gene_is_refused(nsclc, gbsg2):
    with pytest.raises(InputError, match="not a gene"):
        run("oncoprint", nsclc, genes="age")
    with pytest.raises(NotEstimable, match="needs mutations"):
        run("oncoprint", gbsg2)
