"""The oncoprint, with frequencies among the profiled and tests of co-occurrence."""

import itertools
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import Field

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control, Options
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.core.tables import frame
from cohortlens.analytics.features.associations import alterations, variable_selection
from cohortlens.analytics.features.associations.alterations import Alterations
from cohortlens.analytics.features.associations.figures.oncoprint import Layer, Track, oncoprint_figure
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, text
from cohortlens.analytics.figures.heatmap import Cells, ColorScale, matrix_figure
from cohortlens.analytics.inputs.genes import KINDS, gene_variables, most_altered
from cohortlens.analytics.inputs.sample import Sample
from cohortlens.analytics.methods.arrays import Ints, evenly_spaced
from cohortlens.analytics.methods.testing import contingency
from cohortlens.analytics.methods.testing.false_discovery import Q_LIMIT, q_values
from cohortlens.data.cohort import Cohort
from cohortlens.data.errors import InputError, NotEstimable
from cohortlens.data.variables import Variable

USUAL_GENES, MOST_GENES = 15, 50
MOST_COLUMNS = 1500
_SIGNS = {"co-occurrence": 1, "exclusivity": -1}
_EFFECT_COLOURS = (theme.INK, "#e69f00", "#8c510a", theme.GREEN, "#cc79a7")
_EFFECT_NAMES = ("Truncating", "Splice", "In-frame", "Missense", "Other mutation")
_TRACK_COLOURS = "#88ccee #cc6677 #ddcc77 #117733 #332288 #aa4499 #44aa99 #999933 #882255".split()  # noqa: SIM905


def _genes_offered(cohort: Cohort, _: Mapping[str, Any]) -> dict[str, str]:
    lung = {"lung-genes": "Lung genes"} if variable_selection.lung_sets(cohort) else {}
    return lung | {gene: gene for gene in gene_variables(cohort)}


class OncoprintOptions(Options):
    genes: Annotated[
        tuple[str, ...],
        Control(
            "Genes",
            "Gene symbols, or lung-genes for the lung preset.",
            _genes_offered,
            "most often altered cancer genes",
        ),
    ] = ()
    tracks: Annotated[
        tuple[str, ...],
        Control("Clinical tracks", "Variables drawn above the genes.", choices.variables(), "none"),
        Field(max_length=8),
    ] = ()
    by: Annotated[
        str | None,
        Control("Sort first by", "Keep each level's patients together.", choices.variables(), "alterations"),
    ] = None


def compute(context: Context, options: OncoprintOptions) -> Result:
    cohort = context.cohort
    if not gene_variables(cohort):
        raise NotEstimable(
            "An oncoprint needs mutations, copy number or fusions. Add a MAF or a matrix of calls."
        )
    genes, absent = alterations.named_genes(cohort, options.genes or most_altered(cohort, USUAL_GENES))
    if not 1 <= len(genes) <= MOST_GENES:
        raise InputError(f"Choose 1 to {MOST_GENES} genes that this cohort has calls of (--genes).")
    found = alterations.alterations_of(cohort, genes)
    if not found.profiled.any():
        raise NotEstimable("None of these patients was profiled for these genes. Widen the filters.")
    share = (found.altered & found.profiled).sum(axis=1) / np.maximum(found.profiled.sum(axis=1), 1)
    found = alterations.alterations_of(cohort, [genes[index] for index in np.argsort(-share, kind="stable")])
    names = dict.fromkeys(cohort.variable(name).name for name in (options.by, *options.tracks) if name)
    tracks = _tracks(*variable_selection.variables_only(cohort, names))
    tables = {"frequencies": _frequencies(found)}
    figures = {"oncoprint": _oncoprint(found, tables["frequencies"], tracks, bool(options.by))}
    if len(genes) > 1:
        tables["co_occurrence"] = _co_occurrence(cohort, found)
        figures["co-occurrence"] = _co_occurrence_figure(found.genes, tables["co_occurrence"])
    profiled = found.profiled.any(axis=0)
    summary = {"profiled": int(profiled.sum()), "altered": int((found.altered.any(axis=0) & profiled).sum())}
    tested = tables["co_occurrence"].drop_nulls("q") if len(genes) > 1 else None
    pairs = [] if tested is None else tested.filter(pl.col("q") < Q_LIMIT).to_dicts()
    return Sample(cohort).result(
        headline=_headline(tables["frequencies"], summary, pairs),
        claims_finding=None if tested is None else bool(pairs),
        methods="A gene's frequency counts any alteration among the patients sequenced for it (or, without "
        "mutation calls, assayed for it). Pairs were compared among the patients profiled for both, by an "
        "exact Mantel–Haenszel test within strata of the number of altered genes, with Benjamini and "
        "Hochberg's q.",
        summary=summary,
        tables=tables,
        figures=figures,
        notes=_notes(found, absent, len(cohort) - summary["profiled"]),
    )


def _tracks(cohort: Cohort, variables: list[Variable]) -> list[Track]:
    """Scales are in shades of blue. Other tracks take the next colours in turn, so that they differ."""
    tracks, palette = [], itertools.cycle(_TRACK_COLOURS)
    for variable in variables:
        codes, levels = variable_selection.levels_of(cohort, variable, ("quartiles",))
        if variable.kind == "number" or variable.ordered:
            places = np.arange(len(levels), dtype=float)
            colours = ColorScale("", -0.3 * len(levels), len(levels) - 1).colours_of(places)
        else:
            codes, levels = variable_selection.with_rare_merged((codes, levels), len(_TRACK_COLOURS))
            colours = list(itertools.islice(palette, len(levels)))
        tracks.append(Track(variable.label, codes, levels, colours))
    return tracks


def _frequencies(found: Alterations) -> pl.DataFrame:
    altered, profiled = (found.altered & found.profiled).sum(axis=1), found.profiled.sum(axis=1)
    columns: dict[str, Any] = {"gene": found.genes, "altered": altered, "profiled": profiled}
    columns |= {"percent": 100 * altered / np.where(profiled, profiled, np.nan)}
    columns |= {"not_profiled": found.profiled.shape[1] - profiled}
    kinds = {kind: (calls == 1).sum(axis=1) for kind, calls in zip(KINDS, found.calls, strict=True)}
    return frame(columns | {kind: counts for kind, counts in kinds.items() if counts.any()})


def _patient_order(found: Alterations, first: Ints | None) -> Ints:
    """By the first track if asked, then by who is altered in each gene, then by how."""
    ways = np.select(found.calls[[1, 2, 3]] == 1, [0, 1, 2], 3) * 8 + np.where(
        found.calls[0] == 1, found.effects, 7
    )
    keys = [*~found.altered, ~found.profiled.any(axis=0), *ways, *~found.profiled]
    order = np.lexsort([*keys[::-1], *([] if first is None else [first, first < 0])])
    return order[evenly_spaced(len(order), MOST_COLUMNS)]


def _oncoprint(
    found: Alterations, frequencies: pl.DataFrame, tracks: list[Track], sorted_by_track: bool
) -> Figure:
    order = _patient_order(found, tracks[0].codes if sorted_by_track else None)
    (mutated, amplified, deleted, fused), effects = found.calls[:, :, order] == 1, found.effects[:, order]
    layers = [
        Layer("Not altered", "#e3e6eb", found.profiled[:, order]),
        Layer("Not profiled", "white", ~found.profiled[:, order], outlined=True),
        Layer("Amplification", "#d6301d", amplified),
        Layer("Deep deletion", theme.BLUE, deleted),
        Layer("Fusion", "#7b3294", fused, 0.66),
        *(
            Layer(name, colour, mutated & (effects == index), 0.42)
            for index, (name, colour) in enumerate(zip(_EFFECT_NAMES, _EFFECT_COLOURS, strict=True))
        ),
    ]
    shares = [
        f"{percent:.{int(0 < percent < 1)}f}% ({altered:,}/{profiled:,})" if profiled else "not profiled"
        for percent, altered, profiled in frequencies.select("percent", "altered", "profiled").rows()
    ]
    caption = "Each column is a patient, and frequencies are among profiled patients."
    if len(order) < found.profiled.shape[1]:
        caption += f" {len(order):,} evenly spaced patients are drawn; the numbers count all."
    drawn = [Track(track.label, track.codes[order], track.levels, track.colours) for track in tracks]
    return oncoprint_figure(found.genes, shares, layers, drawn, table="frequencies", caption=caption)


def _co_occurrence(cohort: Cohort, found: Alterations) -> pl.DataFrame:
    first, second = np.triu_indices(len(found.genes), 1)
    pairs = alterations.pairs_given_burden(cohort, found.altered, found.profiled)
    tables, p = pairs.tables, pairs.p
    names = pl.Series(found.genes)
    cells = {"both": (1, 1), "first_only": (1, 0), "second_only": (0, 1), "neither": (0, 0)}
    tendency = np.select(
        [np.isnan(p), pairs.sign > 0, pairs.sign < 0], ["not testable", *_SIGNS], default="none"
    )
    table = frame(
        {"first": names.gather(first), "second": names.gather(second)}
        | {name: tables[:, row, column] for name, (row, column) in cells.items()}
        | {"expected_both": pairs.expected, "odds_ratio": contingency.odds_ratio(tables)}
        | {"p": p, "q": q_values(p), "tendency": tendency}
    )
    return table.sort("p", nulls_last=True, maintain_order=True)


def _co_occurrence_figure(genes: list[str], table: pl.DataFrame) -> Figure:
    values = np.full((len(genes), len(genes)), np.nan)
    marks, hover = (np.full(values.shape, "", object) for _ in range(2))
    for row in table.to_dicts():
        at = genes.index(row["second"]), genes.index(row["first"])
        hover[at] = f"<b>{text(row['first'])} × {text(row['second'])}</b><br>{row['tendency']}"
        if row["p"] is not None:
            values[at] = -np.log10(row["p"]) * _SIGNS.get(row["tendency"], 0)
            marks[at] = "•" * (row["q"] < Q_LIMIT)
            evidence = f"{wording.p_phrase(row['p'])}, {wording.p_phrase(row['q'], 'q')}"
            hover[at] += (
                f"<br>{row['both']:,} with both; expected from mutation burden: "
                f"{wording.number(row['expected_both'])}<br>{text(evidence)}"
            )
    ticks = {-4.0: "Exclusive", -2.0: "0.01", 0.0: "1", 2.0: "0.01", 4.0: "Together"}
    return matrix_figure(
        [Cells(values, marks=marks, hover=hover)],
        genes,
        None,
        ColorScale("p-value", -4, 4, theme.DIVERGING, ticks, absent="not testable"),
        title="Co-occurrence",
        table="co_occurrence",
        caption=(
            "Red pairs occur together more often than expected from mutation burden, and blue pairs less "
            "often. A dot marks q < 0.05."
        ),
    )


def _headline(frequencies: pl.DataFrame, summary: dict[str, int], pairs: list[dict[str, Any]]) -> str:
    leading = frequencies.drop_nulls("percent").head(3).select("gene", "percent").rows()
    commonest = wording.listing(f"{gene} ({percent:.0f}%)" for gene, percent in leading)
    words = (
        f"{summary['altered']:,} of {wording.count(summary['profiled'], 'profiled patient')} had an "
        f"alteration, most often in {commonest}."
    )
    if not pairs:
        return words
    best = pairs[0]
    tendency = "occur together" if _SIGNS[best["tendency"]] > 0 else "exclude each other"
    return (
        f"{words} Allowing for each tumor's burden, {best['first']} and {best['second']} tend to {tendency} "
        f"({wording.p_phrase(best['q'], 'q')})."
    )


def _notes(found: Alterations, absent: list[str], unprofiled: int) -> list[str]:
    notes = [f"Not profiled for any of these genes: {wording.count(unprofiled, 'patient')}."] * bool(
        unprofiled
    )
    if absent:
        notes.append(f"The files have no variant calls in {wording.listing(absent, most=15)}.")
    held = (found.calls >= 0).any(axis=2, keepdims=True)
    if partly := int((held & (found.calls < 0) & found.profiled).any(axis=(0, 1)).sum()):
        notes.append(
            f"Copy number or fusions were not assayed in {wording.count(partly, 'profiled patient')}, "
            "so the frequencies can miss those alterations."
        )
    return notes


ANALYSIS = Analysis(
    title="Oncoprint",
    purpose="Mutations, copy number and fusions by patient, with frequencies, co-occurrence and exclusivity.",
    options=OncoprintOptions,
    compute=compute,
    example_options={"tracks": ["histology", "smoking"]},
)
