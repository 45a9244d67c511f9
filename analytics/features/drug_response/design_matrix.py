"""What a model knows of each line and drug, learnt from training pairs alone."""

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from cohortlens.analytics.core.patient_keys import text_keys
from cohortlens.analytics.features.drug_response.feature_roles import Features
from cohortlens.analytics.features.drug_response.pairs import MeasuredPairs
from cohortlens.analytics.inputs.encoding import NUMBER, Encoder
from cohortlens.analytics.methods.arrays import Floats, Ints, ascending
from cohortlens.analytics.methods.regression import two_way
from cohortlens.analytics.methods.regression.two_way import LowRank
from cohortlens.analytics.methods.testing.false_discovery import q_values
from cohortlens.analytics.methods.validation.folds import scrambled
from cohortlens.data.variables import Variable

# What is new in a held-out pair: its line, its drug, or only their meeting.
Scenario = Literal["line", "pair", "drug"]
MOST_LINE_COLUMNS = 40
MOST_DRUG_COLUMNS = 40
_LIKENESSES = 6
USUAL_PENALTY = 0.3
# The false discovery rate at which features of lines are let in.
_FALSE_SHARE = 0.25
_DRUG_PENALTIES = (32, 16, 8, 4, 2, 1, 0.5)
# A regression must cut the left-out error to this share of the plain mean's.
_CLEAR_GAIN = 0.95


@dataclass(frozen=True)
class ScreenArrays:
    """A screen as arrays. `line`, `drug` and `y` have an item for each pair, and the rest for each unit."""

    line: Ints
    drug: Ints
    y: Floats
    compounds: Ints
    line_keys: Ints
    compound_keys: Ints
    line_variables: list[Variable]
    line_values: Floats
    drug_variables: list[Variable]
    drug_values: Floats
    # Drugs by named targets, 1 where the drug has that target.
    targets: Floats

    @classmethod
    def of(cls, pairs: MeasuredPairs, features: Features) -> ScreenArrays:
        is_used = pairs.screen.variable("target") in features.of_drugs
        named = pairs.of_drugs("target") if is_used else [None] * len(pairs.drugs)
        listed = [{word.strip().casefold() for word in re.split("[,;]", text or "")} - {""} for text in named]
        every = sorted(set().union(*listed))
        compounds = pairs.screen.compounds[pairs.drugs.first]
        names = pairs.screen.cohort.variable(pairs.screen.columns["drug"]).levels
        return cls(
            pairs.lines.index,
            pairs.drugs.index,
            pairs.y,
            compounds,
            text_keys(pl.Series(pairs.lines.labels)),
            text_keys(pl.Series([*names, ""]))[compounds],
            features.of_lines,
            pairs.by_unit(features.of_lines, pairs.lines),
            features.of_drugs,
            pairs.by_unit(features.of_drugs, pairs.drugs),
            np.array([[name in own for name in every] for own in listed], float),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.line_values), len(self.drug_values)

    def groups(self, question: Scenario) -> Ints:
        """What must stay in one fold. A drug's second ID or release goes with its first."""
        compound = self.compounds[self.drug]
        return {"line": self.line, "drug": compound, "pair": compound * self.shape[0] + self.line}[question]

    def keys(self, question: Scenario) -> Ints:
        """The same groups by keys of their names, which other lines and drugs do not shift."""
        line, compound = self.line_keys[self.line], self.compound_keys[self.drug]
        return {"line": line, "drug": compound, "pair": line ^ scrambled(compound)}[question]


@dataclass(frozen=True)
class ScreenDesign:
    """The baseline is `mean` plus the effects that the question lets a model know; the others are 0."""

    mean: float
    line_effects: Floats
    drug_effects: Floats
    # What similar drugs add: for a pair, one fit for each penalty tried; for a new drug, its likely potency.
    low_ranks: list[LowRank]
    line_encoder: Encoder
    line_columns: Floats
    drug_columns: Floats
    # For each drug column, its index in the problem's drug variables, or −1 for the drug itself.
    drug_owners: Ints

    def baseline(self, line: Ints, drug: Ints) -> Floats:
        return self.mean + self.line_effects[line] + self.drug_effects[drug]

    def low_rank(self, line: Ints, drug: Ints) -> Floats:
        return self.low_ranks[-1].at(line, drug) if self.low_ranks else np.zeros(len(line))

    def start(self, line: Ints, drug: Ints) -> Floats:
        """What the learners correct."""
        return self.baseline(line, drug) + self.low_rank(line, drug)

    def x(self, line: Ints, drug: Ints) -> Floats:
        return np.hstack([self.line_columns[line], self.drug_columns[drug]])


def learn(
    problem: ScreenArrays, question: Scenario, rows: Ints, penalties: tuple[float, ...]
) -> ScreenDesign:
    line, drug, shape = problem.line[rows], problem.drug[rows], problem.shape
    mean = float(problem.y[rows].mean())
    centred = problem.y[rows] - mean
    by_line, by_drug = two_way.effects(centred, line, drug, shape)
    interaction = centred - by_line[line] - by_drug[drug]
    drug_means = two_way.group_means(centred, drug, shape[1])
    line_encoder = _telling_columns(problem, question, line, drug, centred - drug_means[drug])
    drug_encoder = _common_columns(problem, np.unique(drug))
    drug_columns = drug_encoder(problem.drug_values)
    if question == "drug":
        own = _potency_of_like_drugs(problem, drug_columns, by_drug, np.unique(drug))[:, None]
        low_ranks = [LowRank(np.ones((shape[0], 1)), own)]
    else:
        low_ranks = two_way.soft_impute(interaction, line, drug, shape, penalties)
        spreads = two_way.group_spreads(centred - drug_means[drug], drug, shape[1])
        own = np.column_stack([mean + drug_means, spreads, low_ranks[-1].columns[:, :_LIKENESSES]])
    return ScreenDesign(
        mean,
        np.zeros(shape[0]) if question == "line" else by_line,
        {"line": drug_means, "pair": by_drug, "drug": np.zeros(shape[1])}[question],
        [] if question == "line" else low_ranks,
        line_encoder,
        line_encoder(problem.line_values).astype(np.float32),
        np.hstack([drug_columns, own]).astype(np.float32),
        np.append(drug_encoder.owners, np.full(own.shape[1], -1)),
    )


def _telling_columns(
    problem: ScreenArrays, question: Scenario, line: Ints, drug: Ints, residuals: Floats
) -> Encoder:
    """The line features that go most strongly with the response, without any twin column.

    A new line's model gets only those that beat shuffled lines. Lines are few, so it would learn the
    others by heart. For an untested pair that is no harm, as the line is the same.
    """
    seen, row = np.unique(line, return_inverse=True)
    encoder = Encoder.fit(problem.line_variables, problem.line_values[seen])
    if not len(encoder):
        return encoder
    # Trees would read a level's share, which is above 0, as having that level.
    encoder = replace(encoder, fills=np.where(encoder.levels == NUMBER, encoder.fills, encoder.fills.round()))
    x = encoder(problem.line_values[seen])
    distinct = np.sort(np.unique(x, axis=1, return_index=True)[1])
    p = two_way.shuffled_p(x[:, distinct], residuals, row, drug, problem.shape[1])
    passed = np.flatnonzero((q_values(p) < _FALSE_SHARE).any(axis=0) | (question == "pair"))
    best = passed[ascending(p.min(axis=0)[passed])[:MOST_LINE_COLUMNS]]
    return encoder.keeping(distinct[np.sort(best)])


def _common_columns(problem: ScreenArrays, seen: Ints) -> Encoder:
    encoder = Encoder.fit(problem.drug_variables, problem.drug_values[seen])
    x = encoder(problem.drug_values[seen])
    holders = ((x != 0) & (x != encoder.fills)).sum(axis=0)
    commonest = np.argsort(-holders, kind="stable")[:MOST_DRUG_COLUMNS]
    x = x[:, (kept := np.sort(commonest[holders[commonest] >= 2]))]
    return encoder.keeping(kept[np.sort(np.unique(x, axis=1, return_index=True)[1])] if kept.size else kept)


def _potency_of_like_drugs(problem: ScreenArrays, columns: Floats, effects: Floats, seen: Ints) -> Floats:
    """Each drug's effect, as ridge regression tells it from its targets and other features.

    A compound is one row however many IDs it has, so that leaving it out leaves all of it out.
    """
    spread = np.where(np.isin(columns, (0, 1)).all(axis=0), 1, columns[seen].std(axis=0) + 1e-12)
    x = np.hstack([problem.targets, columns / spread])
    _, first, compound = np.unique(problem.compounds[seen], return_index=True, return_inverse=True)
    y = two_way.group_means(effects[seen], compound, len(first))
    x, y = x - x[seen[first]].mean(axis=0), y - y.mean()
    sizes, axes = np.linalg.eigh(x[seen[first]] @ x[seen[first]].T)
    least, potency = float(y @ y) / (1 - 1 / max(len(y), 2)) ** 2 * _CLEAR_GAIN, np.zeros(len(x))
    for penalty in _DRUG_PENALTIES:
        kept = sizes / (sizes + penalty)
        left_out = (y - axes @ (kept * (axes.T @ y))) / np.maximum(1 - axes**2 @ kept - 1 / len(y), 1e-9)
        if left_out @ left_out < least:
            dual = axes @ (axes.T @ y / (sizes + penalty))
            least, potency = float(left_out @ left_out), x @ (x[seen[first]].T @ dual)
    return potency
