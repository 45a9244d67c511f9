"""Which calls count, and who was tested for them."""

import pytest

import cohortlens
from cohortlens.data.findings import Question
from tests.data.exports.tables import altered, questions, tsv

HEAD = "Hugo_Symbol|Tumor_Sample_Barcode|Variant_Classification"


@pytest.fixture
def patients(write):
    return write("patients.csv", "patient_id,age\nA,50\nB,60\nC,70\nD,80\n")


@pytest.fixture
def study(write):
    """The cohort of a cBioPortal study of four patients that has these further files."""

    def cohort(files):
        for name, text in files.items():
            write(f"study/{name}", tsv(text))
        samples = "PATIENT_ID|SAMPLE_ID\nA|A1\nB|B1\nC|C1\nD|D1"
        return cohortlens.load(write("study/data_clinical_sample.txt", tsv(samples)).parent)

    return cohort


def case_list(ending, samples):
    return f"cancer_study_identifier: s\nstable_id: s_{ending}\ncase_list_ids: {samples}"


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("Mutation_Status", "Somatic Germline LOH None"),
        ("Validation_Status", "Valid Untested Redacted Invalid"),
        ("FILTER", "PASS wga weak_evidence wga,oxog"),
        ("judgement", "KEEP KEEP REJECT REJECT"),
    ],
)
def test_a_rejected_call_shows_only_that_its_sample_was_sequenced(write, patients, column, values):
    rows = [f"TP53|{p}|Missense_Mutation|{value}" for p, value in zip("ABCD", values.split(), strict=True)]
    calls = write("calls.maf", tsv("\n".join([f"{HEAD}|{column}", *rows])))
    cohort = cohortlens.load(patients, calls)
    assert altered(cohort, "TP53") == [1, 1, 0, 0]
    for choice in (choice for finding in cohort.findings for choice in finding.choices):
        assert altered(cohortlens.load(patients, calls, recipe=choice.recipe), "TP53") == [1, 1, 1, 1]


def test_positive_calls_in_a_few_genes_ask_whether_the_others_were_tested(write, patients):
    calls = write("drivers.csv", "patient_id,gene,variant\nA,EGFR,L858R\nB,KRAS,G12C\n")
    (question,) = questions(cohortlens.load(patients, calls))
    assert (question.kind, set(question.columns)) == ("sequenced", {"EGFR", "KRAS"})
    answers = [cohortlens.load(patients, calls, recipe=choice.recipe) for choice in question.choices]
    assert [altered(cohort, "EGFR") for cohort in answers] == [[1, 0, 0, 0], [1, 0, None, None]]
    assert not any(map(questions, answers))
    counted = cohortlens.load(patients, calls, recipe={"derived": [{"make": "mutation_count", "name": "n"}]})
    for variable in ("EGFR", "n"):
        with pytest.raises(Question):
            counted.require([variable])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("patient_id|gene|result\nA|EGFR|positive\nB|EGFR|negative", [1, 0, None, None]),
        (f"#version 2.4\n#Sequenced_Samples: A B C\n{HEAD}\nEGFR|A|Missense_Mutation", [1, 0, 0, None]),
        (
            "\n".join([HEAD, "EGFR|A|In_Frame_Del", *(f"ZNF{n}|{'AB'[n % 2]}|Silent" for n in range(30))]),
            [1, 0, None, None],
        ),
    ],
    ids=["negatives are listed", "samples are listed", "exomes"],
)
def test_calls_that_show_who_was_tested_ask_nothing(write, patients, text, expected):
    cohort = cohortlens.load(patients, write("calls.txt", tsv(text)))
    assert (altered(cohort, "EGFR"), questions(cohort)) == (expected, [])


def test_annovars_files_of_one_sample_each(write, patients):
    head = "Chr|Start|End|Ref|Alt|Func.refGene|Gene.refGene|ExonicFunc.refGene|AAChange.refGene|Otherinfo"
    changes = "BRAF:NM_001374258:exon16:c.T1919A:p.V640E,BRAF:NM_004333:exon15:c.T1799A:p.V600E"
    v600e = f"exonic|BRAF|nonsynonymous SNV|{changes}"
    found = {
        "A": [(v600e, "PASS"), ("intergenic|BRAF;MET|.|.", "PASS")],
        "B": [("splicing|MET\\x3bMET|.|.", "PASS"), (v600e, "germline")],
        "C": [("exonic|BRAF|synonymous SNV|.", "PASS"), ("ncRNA_splicing|MET|.|.", "PASS")],
        "D": [("intronic|MET|.|.", "PASS")],
    }
    for sample, calls in found.items():
        rows = [f"7|1|1|T|A|{call}|0.5|.|30|7|1|.|T|A|.|{verdict}|DP=30" for call, verdict in calls]
        folder = write(f"calls/{sample}.hg38_multianno.txt", tsv("\n".join([head, *rows]))).parent
    cohort = cohortlens.load(patients, folder)
    assert (altered(cohort, "BRAF"), altered(cohort, "MET")) == ([1, 0, 0, 0], [0, 1, 0, 0])
    assert cohort.records["alterations"]["change"].drop_nulls().to_list() == ["V600E"]


def test_annovars_columns_in_another_spelling(write, patients):
    rows = (
        "sample,func_ref_gene,gene_ref_gene,exonic_func_ref_gene\nA,exonic,TP53,stopgain\nB,intronic,TP53,."
    )
    cohort = cohortlens.load(patients, write("calls.csv", rows), recipe={"all_profiled": True})
    assert altered(cohort, "TP53") == [1, 0, 0, 0]


def test_a_case_list_is_known_by_its_stable_id(study):
    files = {
        "data_mutations.txt": f"{HEAD}\nTP53|A1|Missense_Mutation",
        "case_lists/cases_sequenced.txt": case_list("women_sequenced", "A1|D1"),
        "case_lists/second.txt": case_list("sequenced", "A1|B1|C1"),
    }
    assert altered(study(files), "TP53") == [1, 0, 0, None]


def test_files_and_panels_are_those_that_meta_files_name(study):
    files = {
        "meta_a.txt": "datatype: MAF\nstable_id: mutations\ndata_filename: calls.maf\ngene_panel: SMALL",
        "calls.maf": f"#sequenced_samples: A1 B1 C1\n{HEAD}\nTP53|A1|Splice_Site\nTTN|C1|Splice_Site",
        "meta_b.txt": "datatype: DISCRETE\nstable_id: gistic\ndata_filename: copies.txt",
        "copies.txt": "Hugo_Symbol|A1|B1|C1\nMYC|2|0|0\nTP53|0|-2|0",
        "data_gene_panel_matrix.txt": "SAMPLE_ID|mutations|gistic\nA1|NA|LARGE\nC1|WXS|SMALL",
        "data_gene_panel_small.txt": "stable_id: SMALL\ngene_list: TP53|KRAS",
        "data_gene_panel_large.txt": "stable_id: LARGE\ngene_list: TP53|KRAS|MYC|TTN",
    }
    cohort = study(files)
    assert (altered(cohort, "TP53"), altered(cohort, "TTN")) == ([1, 0, 0, None], [None, None, 1, None])
    assert altered(cohort, "MYC amplification") == [1, 0, None, None]


def test_long_copy_number_lists_only_what_is_altered(study):
    files = {
        "data_cna.txt": "Hugo_Symbol|Entrez_Gene_Id|Sample_Id|Value\nMYC|4609|A1|2\nPTEN|5728|B1|-2",
        "case_lists/a.txt": case_list("cna", "A1|B1|C1"),
    }
    assert altered(study(files), "MYC amplification") == [1, 0, 0, None]


@pytest.mark.parametrize(("listed", "expected"), [("A1|B1|C1", [1, 0, 0, None]), ("A1|B1", [1, 0, 0, 0])])
def test_a_list_of_only_those_with_a_structural_variant_is_no_list_of_the_tested(study, listed, expected):
    files = {
        "data_sv.txt": "Sample_Id|Site1_Hugo_Symbol|Site2_Hugo_Symbol\nA1|EML4|ALK\nB1|ALK|",
        "case_lists/a.txt": case_list("sv", listed),
        "case_lists/b.txt": case_list("sequenced", "A1|B1|C1|D1"),
    }
    assert altered(study(files), "ALK fusion") == expected
