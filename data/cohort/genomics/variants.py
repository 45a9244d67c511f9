"""Tables with a row for each variant, as calls: sample, gene, kind, effect and change."""

import re

import polars as pl

from cohortlens.data.errors import InputError
from cohortlens.data.meaning import names
from cohortlens.data.readers.maf import FIELDS, gene_column, holds_variants, key_column
from cohortlens.data.table import Table
from cohortlens.data.values import cells

__all__ = ["gene_column", "holds_variants", "key_column"]

CALLS = dict.fromkeys(("sample", "gene", "kind", "effect", "change"), pl.String)
# The first that matches decides. "none" is a row that reports a test without a finding.
_KINDS = {
    "none": r"^(wt|wild[ -]?type|negative|not detected|none|no (mutation|variant).*)$",
    "amplification": r"^amp(lification|lified)?$|copy number gain",
    "deletion": r"^(loss|homdel|(deep|homozygous) deletion|copy number loss)$",
    "fusion": r"fusion|rearrangement",
}
_EFFECTS = {
    "inframe": r"in ?frame (del|ins|indel)|^in ?frame$|non ?frameshift",
    "truncating": r"frame ?shift|nonsense|stop ?(gain|los)|nonstop|start ?(site|codon|los)|trunc",
    "missense": r"missense|non ?synonymous",
    "splice": r"^(?!ncrna).*splic",
    "silent": r"silent|synonymous|intron|utr|flank|igr|^rna$|^ncrna|intergenic|stream|non ?coding|"
    r"stop retained",
}
_THREE_LETTERS = re.findall("...", "AlaArgAsnAspCysGlnGluGlyHisIleLeuLysMetPheProSerThrTrpTyrValTer")
_ONE_LETTER = list("ARNDCQEGHILKMFPSTWYV*")
# cBioPortal loads no call with these, in Mutation_Status and in Validation_Status.
_NO_CALL, _INVALID = ("none", "loh"), ("invalid", "redacted")
# MC3's two tags mark the sample's DNA as amplified, and say nothing against the call.
_PASSED = {"pass", "passed", "keep", "ok", "", ".", "na", "wga", "native_wga_mix"}
_SITES = [(f"Site{site}_Hugo_Symbol", f"Site{site}_Entrez_Gene_Id") for site in (1, 2)]
_NOT_FOUND = ("0", "no", "false", "negative", "wt", "wildtype", "wild type", "wild-type", "not detected")


def mutation_calls(table: Table, samples: pl.Series) -> pl.DataFrame:
    """Every row is kept, as even a silent call shows that its sample was sequenced."""
    if not gene_column(table.frame.columns):
        raise InputError(f"{table.name} needs a gene column, such as Hugo_Symbol.")
    gene, written = cells.text(_field(table, "gene")), _field(table, "effect")
    meanings = {text: _effect(text) for text in written.drop_nulls().unique()}
    effect, change = pl.DataFrame({"effect": written, "change": _field(table, "change")}).select(
        pl.col("effect").replace_strict(meanings, default=None, return_dtype=pl.String),
        pl.col("change").str.strip_chars().str.strip_prefix("p.").str.strip_chars("()"),
    )
    if change.head(1000).str.contains(r"[A-Z][a-z]{2}\d").any():
        change = change.str.replace_many(_THREE_LETTERS, _ONE_LETTER)
    if effect.has_nulls():
        unclassed = effect.is_null().arg_true()
        effect = effect.scatter(unclassed, _effect_of(change.gather(unclassed)))
    # TERT's promoter mutations are the one non-coding change that is reported as a driver.
    is_promoter = (gene == "TERT") & written.is_in(["5'Flank", "upstream_gene_variant", "upstream"])
    effect = effect.set(is_promoter.fill_null(False), "other")
    is_negative = _is_one_of(_field(table, "result"), _NOT_FOUND) | (effect == "none")
    status = _field(table, "status")
    is_rejected = _is_one_of(status, _NO_CALL + _NOT_FOUND) | _is_one_of(
        _field(table, "validation"), _INVALID
    )
    is_structural = effect.is_in(list(_KINDS)[1:])
    return pl.select(
        sample=samples,
        gene=pl.when(~is_negative & ~is_rejected & (gene != "Unknown")).then(gene),
        kind=pl.when(is_structural).then(effect).otherwise(pl.lit("mutation")),
        effect=pl.when(~is_structural).then(effect),
        change=pl.when(~change.is_in(["", ".", "NA"])).then(change),
        # Outside a MAF, a status such as "wildtype" reports a test without a finding.
        is_negative=is_negative
        | (is_rejected & (not names.find(table.frame.columns, "Variant_Classification"))),
        is_rejected=is_rejected,
        is_filtered=_failed(_field(table, "filter")),
    )


def _is_one_of(written: pl.Series, meanings: tuple[str, ...]) -> pl.Series:
    found = [text for text in written.drop_nulls().unique() if text.strip().lower() in meanings]
    return written.is_in(found).fill_null(False)


def _failed(filters: pl.Series) -> pl.Series:
    """Where no call passes, the column is not a caller's."""
    written = filters.drop_nulls().unique().to_list()
    failed = [
        text for text in written if not _PASSED.issuperset(re.split(r"\s*[;,]\s*", text.strip().lower()))
    ]
    is_a_callers = len(failed) < len(written) or filters.has_nulls()
    return filters.is_in(failed).fill_null(False) & is_a_callers


def lacks_indels(table: Table, calls: pl.DataFrame) -> bool:
    """Whether a table large enough to hold insertions and deletions has single-base changes alone."""
    if calls.height < 200 or (calls["effect"] == "inframe").any():
        return False
    alleles = [_field(table, "reference"), _field(table, "alternate")]
    if all(allele.count() for allele in alleles):
        return all(allele.is_in([*"ACGT"]).all() for allele in alleles)
    return (
        calls["change"].count() > calls.height / 2
        and not calls["change"].str.contains("fs|del|ins|dup").any()
    )


def fusion_calls(table: Table, samples: pl.Series) -> pl.DataFrame:
    """A structural variant that joins two genes is a fusion of each. One inside a single gene is not."""
    first, second = _sites(table)
    if names.find(table.frame.columns, "Fusion") and not first.count():
        # cBioPortal's older layout has a row for each partner.
        gene, change = cells.text(_field(table, "gene")), names.column(table.frame, "Fusion")
        joins = ~change.str.contains("(?i)intragenic").fill_null(False)
        return _fusions(samples, pl.when(joins).then(gene), change)
    if not names.find(table.frame.columns, *_SITES[0], *_SITES[1]):
        raise InputError(f"{table.name} needs the column Site1_Hugo_Symbol or Site2_Hugo_Symbol.")
    is_named = names.column(table.frame, "Class").str.contains("(?i)fusion") & (
        first.is_null() | second.is_null()
    )
    joins = (first != second).fill_null(False) | is_named.fill_null(False)
    return pl.concat(
        _fusions(samples, pl.when(joins).then(partner), first + "::" + second) for partner in (first, second)
    )


def _sites(table: Table) -> list[pl.Series]:
    return [cells.text(names.column(table.frame, *spellings)) for spellings in _SITES]


def _fusions(samples: pl.Series, gene: pl.Expr, change: pl.Series) -> pl.DataFrame:
    effect = pl.lit(None, pl.String)
    calls = pl.select(sample=samples, gene=gene, kind=pl.lit("fusion"), effect=effect, change=change)
    return calls.with_columns(is_negative=False, is_rejected=False, is_filtered=False)


def lone_sites(table: Table, calls: pl.DataFrame) -> pl.Series:
    """The gene of each structural variant that names only one, and was not counted as a fusion."""
    first, second = _sites(table)
    counted = calls["gene"].head(len(first)).is_not_null() | calls["gene"].tail(len(first)).is_not_null()
    return first.fill_null(second).filter((first.is_null() != second.is_null()) & ~counted)


def _field(table: Table, field: str) -> pl.Series:
    return names.column(table.frame, *FIELDS[field])


def _effect(written: str) -> str | None:
    text = " ".join(re.findall(r"[a-z0-9]+", written.lower()))
    return next((effect for effect, pattern in (_KINDS | _EFFECTS).items() if re.search(pattern, text)), None)


def _effect_of(change: pl.Series) -> pl.Series:
    """For rows with no class, what the protein change shows."""
    lowered, is_substitution = change.str.to_lowercase(), change.str.contains(r"^[A-Z]\d+[A-Z]$")
    signs = {kind: lowered.str.contains(pattern) for kind, pattern in _KINDS.items()} | {
        "silent": change.str.ends_with("=") | (is_substitution & (change.str.head(1) == change.str.tail(1))),
        "truncating": change.str.contains(r"fs|\*"),
        "splice": lowered.str.contains("splice"),
        "inframe": change.str.contains("del|ins|dup"),
        "missense": is_substitution,
    }
    effects = (pl.when(sign).then(pl.lit(effect)) for effect, sign in signs.items())
    return pl.select(pl.coalesce(*effects, pl.lit("other"))).to_series()
