"""Counts that the cohorts' papers and portals report."""

import pytest

import cohortlens
from cohortlens.data.cohort import filters


def count(cohort, *where):
    return len(filters.apply(cohort, where))


@pytest.mark.parametrize(
    ("sources", "patients", "events"),
    [
        ("cbioportal/nsclc_pd1_msk_2018", 240, {"PFS": 198}),
        ("cbioportal/msk_impact_2017", 10_336, {}),
        ("formats/gdc_lusc_clinical.tsv", 504, {"OS": 220}),
        ("formats/adsl.xpt formats/adtte.xpt", 254, {"TTDE": 152}),
        ("formats/adtte.sas7bdat", 254, {"TTDE": 152}),
        ("formats/brcancer.dta", 686, {}),
        ("formats/whas500.sav", 500, {"survival": 215}),
        ("ovarian_expression/four_studies.csv", 912, {}),
        ("tcga/broad2016_discrete_cna_partial.tsv", 1144, {}),
        ("tcga/lusc_mc3_gene_level.tsv.gz", 480, {}),
        ("tcga/lusc_tcga_pan_can_atlas_2018_clinical_data.tsv", 487, {}),
    ],
)
def test_each_source_has_its_published_counts(real_data, sources, patients, events):
    cohort = cohortlens.load(*(real_data / source for source in sources.split()))
    summary = cohortlens.run("describe", cohort, cache=False).summary
    assert summary["patients"] == patients
    assert events.items() <= summary["events"].items()


def test_the_oak_workbook_stacks_two_trials_and_joins_their_variants(oak_workbook):
    cohort = cohortlens.load(oak_workbook)
    assert len(cohort) == 1137
    assert count(cohort, "study = OAK", "TP53 = not profiled") == 208
    assert count(cohort, "study = OAK", "TP53 in mutated, no variant detected") == 642
    assert count(cohort, "study = OAK", "TP53 = mutated") == 311
    notes = " ".join(cohortlens.run("describe", cohort).notes)
    for said in (
        "PRIORTXC and PRIORTX",
        "EML4MUT and EMLAMUT",
        "btmb_QC and QC_Status",
        "no insertions",
        "OAK: 27 of 57",
    ):
        assert said in notes
    assert cohort.variable("BCOR").role == "after_baseline"
    assert cohort.variable("BCOR gene").block == "mutation"


def test_a_resected_cohort_has_recurrence_by_kras_and_its_fusions(real_data):
    cohort = cohortlens.load(real_data / "cbioportal/luad_mskcc_2020")
    assert cohortlens.run("survival", cohort, endpoint="RFS", by="KRAS", cache=False).n == len(cohort) == 604
    assert all(count(cohort, f"{gene} fusion = fusion") for gene in ("ALK", "ROS1", "RET"))


def test_calls_under_a_genes_new_name_match_a_panel_with_its_old_one(real_data):
    cohort = cohortlens.load(real_data / "cbioportal/luad_mskimpact_2021")
    assert (len(cohort), count(cohort, "KMT2C = mutated"), count(cohort, "KMT2C = not profiled")) == (
        93,
        6,
        0,
    )


def test_a_tcga_maf_joins_the_study_view_by_barcode(real_data):
    tcga = real_data / "tcga"
    cohort = cohortlens.load(
        tcga / "luad_tcga_pan_can_atlas_2018_clinical_data.tsv", tcga / "luad_firehose.maf.gz"
    )
    assert (len(cohort), count(cohort, "KRAS = not profiled")) == (566, 38)
    assert cohort.variable("Radiation Therapy").role == "after_baseline"
