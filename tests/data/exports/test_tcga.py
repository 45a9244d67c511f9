"""TCGA's patients as Biotab, the GDC and Xena hand them out."""

import gzip

import pytest

import cohortlens
from tests.data.datahub import tarred
from tests.data.exports.tables import altered, questions, survival, tsv

A, B, C = (f"TCGA-QQ-000{number}" for number in (1, 2, 3))
CLINICAL = tsv(f"""
    cases.case_id|cases.submitter_id|demographic.vital_status|demographic.days_to_death|diagnoses.days_to_last_follow_up|diagnoses.diagnosis_is_primary_disease|diagnoses.ajcc_pathologic_stage
    u1|{A}|Dead |400|'--|false|Stage IV
    u1|{A}|Dead |400|120|true |Stage II
    u2|{B}|Alive|'--|200|true |Stage I
    u3|{C}|Alive|'--|'--|true |Stage III""")
FOLLOW_UP = tsv(f"""
    cases.case_id|cases.submitter_id|follow_ups.days_to_follow_up|follow_ups.ecog_performance_status
    u1|{A}|380|3
    u2|{B}|900|'--
    u2|{B}|150|'--
    u3|{C}|610|1""")
SURVIVAL = {A: (400, True), B: (900, False), C: (610, False)}


def uuid(number):
    return f"{number:08}-aaaa-bbbb-cccc-{number:012}"


def biotab(text):
    names, *rows = tsv(text).splitlines()
    return "\n".join([names, names, "\t".join(["CDE_ID:"] * len(names.split("\t"))), *rows])


def test_biotab_takes_the_latest_word_of_any_follow_up_file(write):
    head = "bcr_patient_barcode|vital_status|last_contact_days_to|death_days_to"
    patients = f"""{head}|gender|tumor_status|patient_id
        {A}|Alive|120|[Not Applicable]|MALE|WITH TUMOR|0001
        {B}|Alive|200|[Not Applicable]|FEMALE|TUMOR FREE|0002
        {C}|Alive|610|[Not Applicable]|FEMALE|[Unknown]|0003"""
    visits = (
        f"{head}\n{A}|Dead|[Not Available]|400\n{B}|Alive|900|[Not Applicable]\n{B}|Alive|300|[Completed]"
    )
    write("biotab/clinical_follow_up_v4.0.txt", biotab(visits))
    write("biotab/clinical_drug.txt", biotab(f"bcr_patient_barcode|drug\n{A}|Cisplatin\n{A}|Pemetrexed"))
    cohort = cohortlens.load(write("biotab/clinical_patient.txt", biotab(patients)).parent)
    assert survival(cohort) == SURVIVAL
    assert [v.name for v in cohort.variables.values() if v.role == "baseline"] == ["gender"]
    assert not questions(cohort)


def test_biotabs_first_new_tumor_may_be_in_any_file_and_the_dead_without_one_are_censored(write):
    head = "bcr_patient_barcode|vital_status|last_contact_days_to|death_days_to|new_tumor_event_dx_indicator"
    patients = f"{head}|gender\n{A}|Dead||400|NO|MALE\n{B}|Alive|200||NO|MALE\n{C}|Alive|610||NO|MALE"
    visits = f"{head}|new_tumor_event_dx_days_to\n{B}|Alive|900||YES|850\n{B}|Alive|500||YES|450"
    cohort = cohortlens.load(write("patient.txt", biotab(patients)), write("visits.txt", biotab(visits)))
    (new_tumor,) = set(cohort.endpoints) - {"OS"}
    assert survival(cohort, new_tumor) == {A: (400, False), B: (450, True), C: (610, False)}


def test_the_clinical_archive_gives_the_primary_diagnosis_and_the_latest_contact(write):
    empty = tsv("cases.case_id|cases.submitter_id|exposures.alcohol_history")
    files = {"clinical.tsv": CLINICAL, "follow_up.tsv": FOLLOW_UP, "exposure.tsv": empty}
    cohort = cohortlens.load(write("clinical.cart.tar.gz", tarred(files)))
    assert survival(cohort) == SURVIVAL
    assert cohort.column("ajcc_pathologic_stage").to_list() == ["Stage II", "Stage I", "Stage III"]
    assert cohort.variable("ecog_performance_status").role == "after_baseline"
    assert not questions(cohort)


def test_the_oldest_clinical_archive_names_cases_by_submitter_id(write):
    rows = f"""case_id|submitter_id|project_id|vital_status|days_to_death|days_to_last_follow_up
        u1|{A}|TCGA-QQ|dead|400|120
        u2|{B}|TCGA-QQ|alive|--|900
        u3|{C}|TCGA-QQ|alive|--|610"""
    assert survival(cohortlens.load(write("clinical.tsv", tsv(rows)))) == SURVIVAL


def test_survival_of_the_dead_alone_is_not_offered(write):
    cohort = cohortlens.load(write("clinical.tsv", CLINICAL.replace("\t200\t", "\t'--\t")))
    assert "OS_days" not in cohort.variables
    assert any("Add the follow-up file" in finding.text for finding in cohort.findings)


@pytest.fixture
def cart(write):
    """Calls of A and, with none found, of B. Counts of A's normal tissue and tumor, and of C."""
    sheet = ["File Name|Case ID|Sample ID|Tissue Type|Tumor Descriptor"]
    head = "#version gdc-1.0.0\nHugo_Symbol|Variant_Classification|Tumor_Sample_Barcode|case_id"
    for number, (case, calls) in enumerate([(A, f"\nKRAS|Missense_Mutation|{A}-01A-11D|u1"), (B, "")]):
        name = f"{uuid(number)}.wxs.aliquot_ensemble_masked.maf.gz"
        write(f"all/gdc_download_1/{uuid(number + 50)}/{name}", gzip.compress(tsv(head + calls).encode()))
        sheet.append(f"{name}|{case}, {case}|{case}-10A, {case}-01A|Normal, Tumor|Not Applicable, Primary")
    for tpm, sample, kind in [
        (2, f"{A}-11A", "Normal|Not Applicable"),
        (7, f"{A}-01A", "Tumor|Primary"),
        (9, f"{C}-01A", "Tumor|Primary"),
    ]:
        name = f"{uuid(tpm)}.rna_seq.augmented_star_gene_counts.tsv"
        counts = f"""# gene-model: GENCODE v36
            gene_id|gene_name|gene_type|unstranded|tpm_unstranded
            N_unmapped|||5000|
            ENSG01.1|CD274|protein_coding|80|{tpm}.5
            ENSG02.1|CD99|protein_coding|30|4.25
            ENSG02.1_PAR_Y|CD99|protein_coding|0|0"""
        write(f"all/gdc_download_1/{uuid(tpm + 50)}/{name}", tsv(counts))
        sheet.append(f"{name}|{sample[:12]}|{sample}|{kind}")
    write("all/clinical.cart.2025-01-01/clinical.tsv", CLINICAL)
    write("all/clinical.cart.2025-01-01/follow_up.tsv", FOLLOW_UP)
    return write("all/gdc_sample_sheet.tsv", tsv("\n".join(sheet)))


def test_a_cart_is_placed_by_its_sample_sheet(cart):
    cohort = cohortlens.load(cart.parent)
    assert survival(cohort) == SURVIVAL
    assert altered(cohort, "KRAS") == [1, 0, None]
    assert cohort.column("CD274").to_list() == [7.5, None, 9.5]
    assert cohort.column("CD99").to_list() == [4.25, None, 4.25]
    assert not questions(cohort)


def test_counts_without_their_sample_sheet_ask_for_it(cart):
    cart.unlink()
    with pytest.raises(cohortlens.InputError, match="sample sheet"):
        cohortlens.load(cart.parent)


def test_an_archive_in_a_folder_is_named_as_unread(write):
    write("downloads/clinical.tar.gz", tarred({"clinical.tsv": CLINICAL}))
    cohort = cohortlens.load(write("downloads/patients.csv", "patient_id,age\nA,50\nB,60").parent)
    assert any("clinical.tar.gz" in note for note in cohort.notes)


MATRIX = f"""sampleID|_PATIENT|_INTEGRATION|patient_id|vital_status|days_to_death|days_to_last_followup|\
sample_type|person_neoplasm_cancer_status|longest_dimension
    {A}-11|{A}|{A}-11|0001|DECEASED|400||Solid Tissue Normal|WITH TUMOR|0.5
    {A}-01|{A}|{A}-01|0001|DECEASED|400||Primary Tumor|WITH TUMOR|1.5
    {B}-01|{B}|{B}-01|0002|LIVING||900|Primary Tumor|TUMOR FREE|2.5
    {C}-01|{C}|{C}-01|0003|LIVING||610|Primary Tumor|TUMOR FREE|3.5"""


def test_xenas_files_without_extensions_give_each_patients_tumor(write):
    write("xena/HiSeqV2", tsv(f"sample|{A}-11|{B}-01|{A}-01\nTP53|1.5|2.5|3.5\nEGFR|4.5|5.5|6.5"))
    cohort = cohortlens.load(write("xena/QQ_clinicalMatrix", tsv(MATRIX)).parent)
    assert survival(cohort) == SURVIVAL
    assert cohort.column("TP53").to_list() == [3.5, 2.5, None]
    assert cohort.column("longest_dimension").to_list() == [1.5, 2.5, 3.5]
    assert not questions(cohort)


@pytest.mark.parametrize("is_oldest", [False, True])
def test_xenas_survival_table_overrules_the_phenotypes(write, is_oldest):
    curated = f"sample|_PATIENT|OS|OS.time\n{A}-01|{A}|1|400\n{B}-01|{B}|1|950\n{C}-01|{C}|0|610"
    own = ["|_OS|_OS_IND|_OS_UNIT", "|400|1|days", "|400|1|days", "|900|0|days", "|610|0|days"]
    rows = [row + more * is_oldest for row, more in zip(MATRIX.splitlines(), own, strict=True)]
    matrix = write("QQ_clinicalMatrix", tsv("\n".join(rows)))
    cohort = cohortlens.load(matrix, write("survival.txt", tsv(curated)))
    assert survival(cohort) == SURVIVAL | {B: (950, True)}
    assert (list(cohort.endpoints), cohort.endpoint("OS").unit) == (["OS"], "days")
    assert cohort.variable("person_neoplasm_cancer_status").role == "after_baseline"
    assert survival(cohortlens.load(matrix)) == SURVIVAL
