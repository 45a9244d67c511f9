"""Signatures that a user pastes in: a formula from a paper, two columns of a sheet, or a list of genes."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.features.prediction.signatures import log_counts
from cohortlens.analytics.features.prediction.signatures.cohorts import SearchData, standardised
from cohortlens.analytics.inputs.encoding import Encoder
from cohortlens.analytics.inputs.predictors import values_of
from cohortlens.analytics.methods.arrays import Floats
from cohortlens.analytics.methods.learners import Settings
from cohortlens.analytics.methods.learners.linear import fit_penalised
from cohortlens.data.errors import InputError
from cohortlens.data.variables import Variable

MOST_GENES = 2000
# A hyphen belongs to a symbol, as in NKX2-1, unless it starts a weight, as in A-0.2*B.
_TOKEN = re.compile(
    r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![\d._])"
    r"|(?P<name>\w+(?:\.\w+|-(?!\d*\.\d|\d+\s*[*×]\s*[A-Za-z])\w+)*)|(?P<minus>-)"
)
_FILLER = {
    "expression",
    "expr",
    "exp",
    "of",
    "level",
    "levels",
    "value",
    "risk",
    "score",
    "riskscore",
    "x",
    "and",
}
_FILLER |= {"gene", "genes", "symbol", "coef", "coefficient", "weight", "beta"}
_EXAMPLE = "Write it as 'NAME: 0.3*GENE1 - 0.2*GENE2', or list genes without weights."


@dataclass(frozen=True)
class Pasted:
    name: str
    # NaN throughout for a plain list, whose weights are then learnt.
    weights: dict[str, float]


@dataclass(frozen=True)
class Rival:
    name: str
    scores: Floats
    notes: tuple[str, ...]


def parse(text: str, default_name: str) -> Pasted:
    text = re.sub("[−–]", "-", text)
    # In "TP53: 0.3, KRAS: 0.2" the first word is a gene, as a weight follows it and ends there.
    titled = re.fullmatch(r"(?s)([^:=*×]*)[:=](?!\s*[-+]?[\d.eE-]+\s*(?:,\s*[^\d\s]|$|\S+\s*[:=]))(.*)", text)
    name, body = (titled[1].strip() or default_name, titled[2]) if titled else (default_name, text)
    if re.search(r"(?<![\w.])(?<!\w-)\d+,\d", body):
        raise InputError(
            f"The weights of {name} seem to have decimal commas. Write them with points, as 0.3."
        )
    tokens = _tokens(body)
    genes, weights = [t for t in tokens if isinstance(t, str)], [t for t in tokens if isinstance(t, float)]
    if not 0 < len(genes) <= MOST_GENES:
        raise InputError(f"{name} must name 1 to {MOST_GENES:,} genes. {_EXAMPLE}")
    alternates = all(type(a) is not type(b) for a, b in itertools.pairwise(tokens))
    if weights and not (alternates and len(weights) == len(genes) and np.isfinite(weights).all()):
        raise InputError(
            f"{name} has {wording.count(len(genes), 'gene')} and {wording.count(len(weights), 'weight')}, "
            f"which do not pair up. {_EXAMPLE}"
        )
    if twice := [gene for gene, count in Counter(map(str.upper, genes)).items() if count > 1]:
        raise InputError(f"{name} names {wording.listing(twice)} twice. Give each gene once.")
    return Pasted(name, dict(zip(genes, weights or [np.nan] * len(genes), strict=True)))


def _tokens(body: str) -> list[str | float]:
    """Genes and weights in their order. A minus sign goes to the next weight, wherever that is."""
    tokens: list[str | float] = []
    sign = 1.0
    for found in _TOKEN.finditer(body):
        if found["minus"]:
            sign = -sign
        elif found["number"]:
            tokens.append(sign * float(found["number"]))
            sign = 1.0
        elif found["name"].casefold() not in _FILLER:
            tokens.append(found["name"])
    if any(found["minus"] for found in _TOKEN.finditer(body)) and all(isinstance(t, str) for t in tokens):
        raise InputError(f"A signature with a minus sign needs a weight for each gene. {_EXAMPLE}")
    return tokens


def rival(study: SearchData, pasted: Pasted) -> Rival:
    """Its score for every patient, on the same standardised values. A lacking gene counts as average."""
    cohort = study.sample.cohort
    usable = {
        v.name.casefold(): v
        for v in cohort.variables.values()
        if v.role == "baseline" and v.block != "score" and (v.kind == "number" or len(v.levels) == 2)
    }
    found: dict[Variable, float] = {
        usable[g.casefold()]: w for g, w in pasted.weights.items() if g.casefold() in usable
    }
    values = values_of(cohort, list(found))
    encoder = Encoder.fit(list(found), values)
    if not len(encoder):
        raise InputError(
            f"These patients have no varying measurement of {wording.listing(pasted.weights, 4)}, so "
            f"{pasted.name} cannot be scored."
        )
    z = standardised(encoder, log_counts.logged(list(found), values, study.linear), study.sources)
    weights = np.array(list(found.values()))[encoder.owners]
    notes = []
    if absent := [gene for gene in pasted.weights if gene.casefold() not in usable]:
        notes.append(f"{pasted.name} was scored without {wording.listing(absent)}, which the data lack.")
    for name, rows in study.cohorts.items():
        if gone := [
            v.label for v, column in zip(found, values.T, strict=True) if np.isnan(column[rows]).all()
        ]:
            notes.append(f"In {name}, {pasted.name} was scored without {wording.listing(gone)}.")
    if np.isnan(weights).any():
        notes.append(
            f"{pasted.name} came without weights, so a ridge Cox model estimated them in the training "
            "patients."
        )
        return Rival(pasted.name, _learnt_scores(study, z), tuple(notes))
    return Rival(pasted.name, z @ weights, tuple(notes))


def _learnt_scores(study: SearchData, z: Floats) -> Floats:
    scores = np.full(len(z), np.nan)
    for part in study.judging:
        rows = study.rows_to_train_for(part)
        scores[part.rows] = fit_penalised(z[rows], study.target[rows], Settings(study.seed), 0.0).score(
            z[part.rows]
        )
    return scores
