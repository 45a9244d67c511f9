"""Tables with a row for each variant, as calls: sample, gene, kind, effect and change."""

import re
from collections.abc import Sequence

import polars as pl

from cohortlens.data import cells, names
from cohortlens.data.errors import InputError
from cohortlens.data.table import Table

CALLS = dict.fromkeys(("sample", "gene", "kind", "effect", "change"), pl.String)
_FIELDS = {
    "gene": ("Hugo_Symbol", "gene", "gene_name", "gene_symbol", "symbol", "Gene.refGene"),
    "effect": ("Variant_Classification", "effect", "consequence", "mutation_type", "variant_class", "alteration_type", "variant_type"),
    "change": ("HGVSp_Short", "Protein_Change", "protein_syntax", "amino_acid_change", "aa_change", "HGVSp", "protein", "alteration", "variant", "mutation", "change"),
    "reference": ("Reference_Allele", "reference_sequence", "ref"),
    "alternate": ("Tumor_Seq_Allele2", "alternate_sequence", "alt"),
    "result": ("result", "Mutation_Status", "call", "mutated", "detected", "status"),
}  # fmt: skip
# The first that matches decides. "none" is a row that reports a test without a finding.
_EFFECTS = (
    ("none", r"^(wt|wild ?type|negative|not detected|none|no (mutation|variant).*)$"),
    ("amplification", r"^amp(lification|lified)?$|copy number gain"),
    ("deletion", r"^(loss|homdel|(deep|homozygous) deletion|copy number loss)$"),
    ("fusion", r"fusion|rearrangement"),
    (
        "truncating",
        r"frame ?shift(?<!non frameshift)(?<!nonframeshift)|nonsense|stop ?(gain|los)|nonstop|start (site|codon|lost)|trunc",
    ),
    ("inframe", r"in ?frame (del|ins|indel)|^in ?frame$|non ?frameshift"),
    ("missense", r"missense|non ?synonymous"),
    ("splice", r"splice"),
    ("silent", r"silent|synonymous|intron|utr|flank|igr|^rna$|intergenic|stream|non ?coding|stop retained"),
)
_AMINO_ACIDS = dict(
    zip(
        "Ala Arg Asn Asp Cys Gln Glu Gly His Ile Leu Lys Met Phe Pro Ser Thr Trp Tyr Val Ter".split(),  # noqa: SIM905
        "ARNDCQEGHILKMFPSTWYV*",
        strict=True,
    )
)
_NOT_FOUND = ("0", "no", "false", "negative", "wt", "wildtype", "wild type", "wild-type", "not detected")


def key_column(columns: Sequence[str]) -> str | None:
    return names.sample_column(columns) or names.patient_column(columns)


def gene_column(columns: Sequence[str]) -> str | None:
    return names.find(columns, *_FIELDS["gene"])


def holds_variants(columns: Sequence[str]) -> bool:
    if len(columns) > 500 or not (gene_column(columns) and key_column(columns)):
        return False
    if any(re.search(r"\b(os|pfs|survival|time)\b", names.words(column)) for column in columns):
        return bool(names.find(columns, "Variant_Classification"))
    return len(columns) == 2 or any(
        names.find(columns, *_FIELDS[field]) for field in ("effect", "change", "reference", "result")
    )


def columns_worth_reading(columns: Sequence[str]) -> list[str]:
    """Of a MAF's hundred columns, the few that are used. Nothing for any other table."""
    if "Tumor_Sample_Barcode" not in columns or not holds_variants(columns):
        return []
    used = {
        key_column(columns),
        names.patient_column(columns),
        *(names.find(columns, *known) for known in _FIELDS.values()),
    }
    return [column for column in columns if column in used]


def mutation_calls(table: Table) -> pl.DataFrame:
    """Every row is kept, as even a silent call shows that its sample was sequenced."""
    columns = table.frame.columns
    found = {field: names.find(columns, *known) for field, known in _FIELDS.items()} | {
        "sample": key_column(columns)
    }
    if not found["gene"] or not found["sample"]:
        raise InputError(
            f"{table.name} needs a gene column (Hugo_Symbol) and a sample column (Tumor_Sample_Barcode)."
        )
    absent = pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    rows = pl.DataFrame(
        {field: table.frame[name].cast(pl.String) if name else absent for field, name in found.items()}
    )
    change = pl.col("change").str.strip_chars().str.strip_prefix("p.").str.strip_chars("()")
    if rows["change"].head(1000).str.contains(r"[A-Z][a-z]{2}\d").any():
        change = change.str.replace_many(_AMINO_ACIDS)
    rows = rows.with_columns(
        cells.text(rows["sample"]), cells.text(rows["gene"]), change.replace(["", ".", "NA"], [None])
    )
    meanings = {written: _effect(written) for written in rows["effect"].drop_nulls().unique()}
    effect = rows["effect"].replace_strict(meanings, default=None, return_dtype=pl.String)
    if effect.has_nulls():
        effect = effect.fill_null(rows.select(_effect_of_change()).to_series())
    not_found = [
        result for result in rows["result"].drop_nulls().unique() if result.strip().lower() in _NOT_FOUND
    ]
    is_promoter = (pl.col("gene") == "TERT") & pl.col("effect").is_in(["5'Flank", "upstream_gene_variant"])
    effect = rows.select(pl.when(is_promoter).then(pl.lit("other")).otherwise(effect)).to_series()
    is_structural = effect.is_in(["amplification", "deletion", "fusion"])
    is_finding = (
        (effect != "none") & ~rows["result"].is_in(not_found).fill_null(False) & (rows["gene"] != "Unknown")
    )
    return rows.select(
        "sample",
        pl.when(is_finding).then("gene"),
        kind=pl.when(is_structural).then(effect).otherwise(pl.lit("mutation")),
        effect=pl.when(~is_structural).then(effect),
        change="change",
    )


def lacks_indels(table: Table, calls: pl.DataFrame) -> bool:
    """Whether a table large enough to hold insertions and deletions has single-base changes alone."""
    alleles = [names.find(table.frame.columns, *_FIELDS[field]) for field in ("reference", "alternate")]
    if calls.height < 200:
        return False
    if all(alleles):
        return bool(
            table.frame.select(
                pl.all_horizontal(pl.col(alleles).cast(pl.String).is_in([*"ACGT"]).all())
            ).item()
        )
    return (
        calls["change"].count() > calls.height / 2
        and not calls["change"].str.contains("fs|del|ins|dup").any()
    )


def fusion_calls(table: Table) -> pl.DataFrame:
    """A structural variant that joins two genes is a fusion of each. One inside a single gene is not."""
    key = key_column(table.frame.columns)
    sites = [names.find(table.frame.columns, f"Site{site}_Hugo_Symbol") for site in (1, 2)]
    if not (key and sites[0] and sites[1]):
        raise InputError(
            f"{table.name} needs the columns Sample_Id, Site1_Hugo_Symbol and Site2_Hugo_Symbol."
        )
    rows = pl.DataFrame(
        {
            "sample": cells.text(table.frame[key]),
            "a": cells.text(table.frame[sites[0]]),
            "b": cells.text(table.frame[sites[1]]),
        }
    )
    both = [
        rows.select(
            "sample",
            gene=pl.when(pl.col("a") != pl.col("b")).then(partner),
            kind=pl.lit("fusion"),
            effect=None,
            change=pl.format("{}::{}", "a", "b"),
        )
        for partner in ("a", "b")
    ]
    return pl.concat(both).cast(pl.Schema(CALLS))


def _effect(written: str) -> str | None:
    text = " ".join(re.findall(r"[a-z0-9]+", written.lower()))
    return next((effect for effect, pattern in _EFFECTS if re.search(pattern, text)), None)


def _effect_of_change() -> pl.Expr:
    """For rows with no class, what the protein change shows."""
    change = pl.col("change")
    effect = pl.when(change.str.to_lowercase().str.contains(_EFFECTS[0][1])).then(pl.lit("none"))
    for kind, pattern in _EFFECTS[1:4]:
        effect = effect.when(change.str.to_lowercase().str.contains(pattern)).then(pl.lit(kind))
    is_substitution = change.str.contains(r"^[A-Z]\d+[A-Z]$")
    is_silent = change.str.ends_with("=") | (is_substitution & (change.str.head(1) == change.str.tail(1)))
    return (
        effect.when(is_silent).then(pl.lit("silent"))
        .when(change.str.contains(r"fs|\*")).then(pl.lit("truncating"))
        .when(change.str.contains("splice")).then(pl.lit("splice"))
        .when(change.str.contains("del|ins|dup")).then(pl.lit("inframe"))
        .when(is_substitution).then(pl.lit("missense"))
        .otherwise(pl.lit("other"))
    )  # fmt: skip
