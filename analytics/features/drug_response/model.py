"""The drug-response model: the baseline, low-rank structure, then XGBoost on what they leave."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cohortlens.analytics.features.drug_response import design_matrix
from cohortlens.analytics.features.drug_response.design_matrix import Scenario, ScreenArrays, ScreenDesign
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.learners import shapley
from cohortlens.analytics.methods.learners.shapley import Contributions
from cohortlens.analytics.methods.trees import xgboost_tuning
from cohortlens.analytics.methods.trees.xgboost_tuning import Tuned
from cohortlens.analytics.methods.validation import folds

INNER_FOLDS = 3
# Inner folds tune on at most this many pairs.
TUNING_PAIRS = 20_000
# XGBoost counts only if its inner predictions follow the residuals by this many standard errors.
EVIDENCE = 2.5
_PENALTIES = (1.2, 0.8, 0.5, 0.3, 0.18)
_RIDGES = np.logspace(-3, 3, 13)
# The explanation's first variables, before the features of lines and of drugs.
OWN_TERMS = 3
DRUG, LINE, LIKE_DRUGS = range(OWN_TERMS)


@dataclass(frozen=True)
class ResponseModel:
    design: ScreenDesign
    tuned: Tuned
    booster: Any
    # How much of XGBoost's correction is used: 0 unless it helped in the inner folds.
    weight: float
    # Ridge regression's coefficients for the same columns, with the intercept last.
    linear: Floats

    def predictions(self, line: Ints, drug: Ints) -> dict[str, Floats]:
        start, x = self.design.start(line, drug), self.design.x(line, drug)
        correction = xgboost_tuning.predict(self.booster, x)
        return {
            "model": start + self.weight * correction,
            "baseline": self.design.baseline(line, drug),
            **({"similar": start} if self.design.low_ranks else {}),
            "xgboost": start + correction,
            "linear": start + x @ self.linear[:-1] + self.linear[-1],
        }

    @property
    def owners(self) -> Ints:
        """Each column's place among the model's own terms, the line variables and the drug variables."""
        known = self.design
        first_drug = OWN_TERMS + len(known.line_encoder.variables)
        of_drugs = np.where(known.drug_owners < 0, DRUG, first_drug + known.drug_owners)
        return np.append(OWN_TERMS + known.line_encoder.owners, of_drugs)

    def contributions(self, line: Ints, drug: Ints, wanted: Ints) -> Contributions:
        """For the sorted places `wanted`. The terms that the model adds are their own SHAP values."""
        known = self.design
        terms = [known.drug_effects[drug], known.line_effects[line], known.low_rank(line, drug)]
        values, base = np.zeros((len(line), len(wanted))), np.full(len(line), known.mean)
        values[:, wanted < OWN_TERMS] = np.column_stack(terms)[:, wanted[wanted < OWN_TERMS]]
        if not self.weight:
            return Contributions(base, values)
        trees = shapley.boosted(self.booster, xgboost_tuning.matrix(known.x(line, drug)))
        trees = trees.folded(np.searchsorted(wanted, self.owners), len(wanted))
        return Contributions(base + self.weight * trees.base, values + self.weight * trees.values)

    def for_new_line(self, values: Floats) -> ResponseModel:
        """The same model, with a line of these features as line 0."""
        columns = self.design.line_encoder(values[None]).astype(np.float32)
        return replace(self, design=replace(self.design, line_columns=columns))


@dataclass(frozen=True)
class _Inner:
    """An inner fold's columns and residuals, for training and for checking."""

    training: tuple[Floats, Floats]
    checking: tuple[Floats, Floats]
    clusters: Ints


def fit(
    problem: ScreenArrays,
    question: Scenario,
    rows: Ints,
    searches: int,
    seed: int,
    between: Callable[[], None],
) -> ResponseModel:
    """Every choice is made on inner folds of `rows` that pose the same question."""
    rng = np.random.default_rng(seed)
    parts = [
        (rows[a], rows[b])
        for a, b in folds.splits(folds.grouped_folds(problem.keys(question)[rows], INNER_FOLDS, seed))
    ]
    penalties = (
        _chosen_penalties(problem, *parts[0]) if question == "pair" else (design_matrix.USUAL_PENALTY,)
    )
    inner = [_inner(problem, question, penalties, *part, rng) for part in parts]
    tuned = xgboost_tuning.search(inner[0].training, inner[0].checking, searches, rng, between)
    between()
    learnt = design_matrix.learn(problem, question, rows, penalties)
    x, residuals = _columns_and_residuals(problem, learnt, rows)
    # More pairs bear more rounds than those that were tuned on.
    rounds = round(tuned.rounds * max(1, len(rows) / (1.5 * TUNING_PAIRS)) ** 0.4)
    booster = xgboost_tuning.train(tuned.parameters, x, residuals, rounds)
    weight = _earned_weight(tuned, inner[1:]) if tuned.rounds else 0.0
    return ResponseModel(learnt, tuned, booster, weight, _ridge(inner, x, residuals))


def _columns_and_residuals(problem: ScreenArrays, learnt: ScreenDesign, rows: Ints) -> tuple[Floats, Floats]:
    line, drug = problem.line[rows], problem.drug[rows]
    return learnt.x(line, drug), problem.y[rows] - learnt.start(line, drug)


def _chosen_penalties(problem: ScreenArrays, training: Ints, checking: Ints) -> tuple[float, ...]:
    learnt = design_matrix.learn(problem, "pair", training, _PENALTIES)
    line, drug = problem.line[checking], problem.drug[checking]
    residuals = problem.y[checking] - learnt.baseline(line, drug)
    errors = [np.mean((residuals - low_rank.at(line, drug)) ** 2) for low_rank in learnt.low_ranks]
    return (_PENALTIES[int(np.argmin(errors))],)


def _inner(
    problem: ScreenArrays,
    question: Scenario,
    penalties: tuple[float, ...],
    training: Ints,
    checking: Ints,
    rng: np.random.Generator,
) -> _Inner:
    learnt = design_matrix.learn(problem, question, training, penalties)
    training, checking = (np.sort(rng.permutation(rows)[:TUNING_PAIRS]) for rows in (training, checking))
    clusters = problem.groups("drug" if question == "drug" else "line")[checking]
    learning, judging = (_columns_and_residuals(problem, learnt, rows) for rows in (training, checking))
    return _Inner(learning, judging, clusters)


def _earned_weight(tuned: Tuned, untouched: list[_Inner]) -> float:
    """The slope of held-out residuals on XGBoost's predictions, in folds that took no part in the search."""
    boosters = (xgboost_tuning.train(tuned.parameters, *part.training, tuned.rounds) for part in untouched)
    predicted = np.concatenate(
        [
            xgboost_tuning.predict(booster, part.checking[0])
            for booster, part in zip(boosters, untouched, strict=True)
        ]
    )
    residuals = np.concatenate([part.checking[1] for part in untouched])
    _, cluster = np.unique(np.concatenate([part.clusters for part in untouched]), return_inverse=True)
    agreement = np.bincount(cluster, predicted * residuals)
    if agreement.sum() <= EVIDENCE * np.sqrt(agreement @ agreement):
        return 0.0
    return min(1.0, float(agreement.sum() / (predicted @ predicted)))


def _ridge(inner: list[_Inner], x: Floats, residuals: Floats) -> Floats:
    errors = np.zeros(len(_RIDGES))
    for part in inner:
        path, (held_out, wanted) = _ridge_path(*part.training), part.checking
        errors += ((held_out @ path[:-1] + path[-1] - wanted[:, None]) ** 2).sum(axis=0)
    return _ridge_path(x, residuals)[:, errors.argmin()]


def _ridge_path(x: Floats, y: Floats) -> Floats:
    """Coefficients and intercept, by penalty."""
    centre = x.mean(axis=0, dtype=float)
    centred = x - centre.astype(x.dtype)
    covariance = (centred.T @ centred).astype(float) / len(x)
    scale = np.sqrt(np.maximum(covariance.diagonal(), 1e-8))
    sizes, axes = np.linalg.eigh(covariance / np.outer(scale, scale))
    pull = axes.T @ (centred.T @ y.astype(x.dtype) / len(x) / scale)
    coefficients = axes @ (pull[:, None] / (sizes[:, None] + _RIDGES)) / scale[:, None]
    return np.vstack([coefficients, y.mean() - centre @ coefficients])
