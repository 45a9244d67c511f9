"""The columns of a MAF, and of other tables with a row for each variant."""

import re
from collections.abc import Sequence

from cohortlens.data.meaning import names

# The names that each field goes by, the most telling first.
FIELDS = {
    field: spellings.split()
    for field, spellings in {
        "gene": "Hugo_Symbol gene gene_name gene_symbol symbol Gene.refGene",
        "effect": "Variant_Classification effect consequence mutation_type variant_class "
        "alteration_type variant_type",
        "change": "HGVSp_Short Protein_Change protein_syntax amino_acid_change aa_change HGVSp "
        "protein alteration variant mutation change",
        "reference": "Reference_Allele reference_sequence ref",
        "alternate": "Tumor_Seq_Allele2 alternate_sequence alt",
        "result": "result call mutated detected status",
        "status": "Mutation_Status",
        "validation": "Validation_Status",
        "filter": "FILTER judgement",
    }.items()
}


def key_column(columns: Sequence[str]) -> str | None:
    return names.sample_column(columns) or names.patient_column(columns)


def gene_column(columns: Sequence[str]) -> str | None:
    return names.find(columns, *FIELDS["gene"])


def holds_variants(columns: Sequence[str]) -> bool:
    if len(columns) > 500 or not (gene_column(columns) and key_column(columns)):
        return False
    if any(re.search(r"\b(os|pfs|survival|time)\b", names.words(column)) for column in columns):
        return bool(names.find(columns, "Variant_Classification"))
    return len(columns) == 2 or any(
        names.find(columns, *FIELDS[field]) for field in FIELDS if field not in ("gene", "filter")
    )


def sequenced_samples(content: bytes) -> str:
    """The samples that a comment above a MAF lists, with or without calls."""
    found = re.match(rb"(?i)(?:\xef\xbb\xbf)?(?:#.*\n)*?#\s*sequenced_samples:(.*)", content)
    return " ".join(found[1].decode(errors="replace").split()) if found else ""


def with_whole_header(content: bytes) -> bytes:
    """Older ANNOVAR puts all of a VCF's columns under one last name. They are numbered, as it does now."""
    if not (found := re.match(rb"(Chr\t.*\t)Otherinfo\n(.*)", content)):
        return content
    count = found[2].count(b"\t") - found[1].count(b"\t") + 1
    numbered = b"\t".join(b"Otherinfo%d" % place for place in range(1, max(count, 1) + 1))
    return found[1] + numbered + b"\n" + content[found.start(2) :]


def annovar_model(columns: Sequence[str]) -> str | None:
    """The gene model, such as refGene, of a table that ANNOVAR wrote and nobody has made a MAF of."""
    if len(columns) > 1000 or "Variant_Classification" in columns:
        return None
    found = (re.fullmatch(r"(?i)exonic.?func[._ ]([\w ]+)", column) for column in columns)
    return min(
        (match[1] for match in found if match), key=lambda model: "ref" not in model.lower(), default=None
    )


def columns_worth_reading(columns: Sequence[str]) -> list[str]:
    """Of a MAF's hundred columns, the few that are used. Nothing for any other table."""
    if "Tumor_Sample_Barcode" not in columns or not holds_variants(columns) or annovar_model(columns):
        return []
    used = {names.find(columns, *spellings) for spellings in FIELDS.values()}
    used |= {key_column(columns), names.patient_column(columns)}
    return [column for column in columns if column in used]
