"""Predictions for chosen lines and drugs, each from fits that never saw the answer, and their SHAP values."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cohortlens.analytics.features.drug_response.model import DRUG, LIKE_DRUGS, LINE, OWN_TERMS, ResponseModel
from cohortlens.analytics.features.drug_response.validation import PreparedScreen, Validation
from cohortlens.analytics.figures.shap_values import Explanation
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.compiled import in_threads
from cohortlens.analytics.methods.learners.shapley import Contributions
from cohortlens.analytics.methods.regression import two_way
from cohortlens.data.cohort.drug_screens.screen import ROW_NOUN
from cohortlens.data.variables import Variable

COVERAGE = 0.95
# Stands for a line that is not in the screen.
NEW_LINE = -1


@dataclass(frozen=True)
class CellLine:
    """`index` is its place among the screen's lines, whose other results a fit may use, or NEW_LINE."""

    index: int
    # By the problem's line variables.
    values: Floats


@dataclass(frozen=True)
class DrugForecast:
    """For one line, with an item for each drug."""

    predicted: Floats
    # What the same fits expect of an average line.
    usual: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Forecaster:
    study: PreparedScreen
    validation: Validation

    def most_unusual_pair(self, drug: int | None) -> tuple[CellLine, int]:
        """The pair whose prediction lies furthest below its drug's mean, among those of one drug or of all.

        Extrapolations come last. A pair picked for its measurement would be one that the model misses.
        """
        pairs, problem, predicted = self.study.pairs, self.study.problem, self.validation.predictions["model"]
        z = (predicted - pairs.drug_means[problem.drug]) / pairs.drug_sds[problem.drug]
        row = np.lexsort((np.nan_to_num(z), predicted > pairs.top_dose, problem.drug != drug))[0]
        return CellLine(int(problem.line[row]), problem.line_values[problem.line[row]]), int(
            problem.drug[row]
        )

    def forecast(self, line: CellLine) -> DrugForecast:
        drugs = np.arange(self.study.problem.shape[1])
        weights, fits = self._weights(line, drugs), self._fits(line)
        lines = np.full(len(drugs), self._row(line))
        predicted = (weights * [fit.predictions(lines, drugs)["model"] for fit in fits]).sum(axis=0)
        usual = (weights * [fit.design.mean + fit.design.drug_effects for fit in fits]).sum(axis=0)
        below, above = self._reach(line)
        return DrugForecast(predicted, usual, predicted + below, predicted + above)

    def explain(self, line: CellLine, drug: int) -> Explanation:
        """SHAP values are linear in the model, so those of an average of fits are the average of theirs."""
        drugs, lines = np.array([drug]), np.array([self._row(line)])
        weighted = zip(self._weights(line, drugs)[:, 0], self._fits(line), strict=True)
        parts = [(weight, self._shares(fit, lines, drugs)) for weight, fit in weighted if weight]
        base, values = (sum(w * getattr(part, name) for w, part in parts) for name in ("base", "values"))
        return self._explanation(
            Contributions(np.asarray(base), np.asarray(values)), line.values[None], drugs
        )

    def explain_held_out(self, most: int) -> Explanation:
        """Measured pairs, or a random `most` of them."""
        problem, pairs, fold = self.study.problem, self.study.pairs, self.validation.fold
        rows = np.random.default_rng(self.study.context.seed).permutation(len(fold))[:most]
        rows = rows[np.argsort(fold[rows], kind="stable")]

        def explain(index: int) -> Contributions:
            own = rows[fold[rows] == index]
            return self._shares(self.validation.fits[index], problem.line[own], problem.drug[own])

        shares = self.study.cached(
            self.validation.question,
            "shap",
            most,
            compute=lambda: Contributions.stacked(in_threads(explain, np.unique(fold[rows]))),
        )
        line, drug = problem.line[rows], problem.drug[rows]
        names = [(pairs.lines.labels[a], pairs.drugs.labels[b]) for a, b in zip(line, drug, strict=True)]
        return self._explanation(shares, problem.line_values, drug, line, names)

    @cached_property
    def _used(self) -> Ints:
        """Those of the terms, line variables and drug variables that some fit rests on."""
        terms = [DRUG] if self.validation.question == "line" else [DRUG, LINE, LIKE_DRUGS]
        return np.unique(np.concatenate([terms, *(fit.owners for fit in self.validation.fits if fit.weight)]))

    def _shares(self, fit: ResponseModel, lines: Ints, drugs: Ints) -> Contributions:
        return fit.contributions(lines, drugs, self._used)

    def _explanation(
        self,
        shares: Contributions,
        line_values: Floats,
        drugs: Ints,
        lines: Ints | None = None,
        names: list[tuple[str, str]] | None = None,
    ) -> Explanation:
        problem, pairs = self.study.problem, self.study.pairs
        terms = [
            Variable("drug", "Drug", "category", levels=tuple(pairs.drugs.labels)),
            Variable("line_overall", "Line overall", "category", levels=pairs.directions),
            Variable("like_drugs", "Similar drugs", "category", levels=pairs.directions),
        ]
        variables = [*terms, *problem.line_variables, *problem.drug_variables]
        first_drug, x = OWN_TERMS + len(problem.line_variables), np.empty(shares.values.shape)
        for column, index in enumerate(self._used):
            if index < OWN_TERMS:
                x[:, column] = drugs if index == DRUG else shares.values[:, column] > 0
            elif index < first_drug:
                x[:, column] = line_values[0 if lines is None else lines, index - OWN_TERMS]
            else:
                x[:, column] = problem.drug_values[drugs, index - first_drug]
        response = pairs.response.label
        return Explanation(
            shares, [variables[i] for i in self._used], x, response, response, names or (), ROW_NOUN
        )

    def _row(self, line: CellLine) -> int:
        return line.index if self.validation.question == "pair" else 0

    def _fits(self, line: CellLine) -> list[ResponseModel]:
        fits = self.validation.fits
        return fits if self.validation.question == "pair" else [fit.for_new_line(line.values) for fit in fits]

    def _weights(self, line: CellLine, drugs: Ints) -> Floats:
        """Fits by drugs. Where a fold held the answer out, that fit alone; otherwise all, equally."""
        problem, count = self.study.problem, len(self.validation.fits)
        rows = np.flatnonzero(problem.line == line.index)
        held_out_by = np.full(problem.compounds.max() + 1, -1)
        if self.validation.question == "pair":
            held_out_by[problem.compounds[problem.drug[rows]]] = self.validation.fold[rows]
        elif rows.size:
            held_out_by[:] = self.validation.fold[rows[0]]
        fold = held_out_by[problem.compounds[drugs]]
        return np.where(fold < 0, 1 / count, np.arange(count)[:, None] == fold)

    def _reach(self, line: CellLine) -> tuple[Floats, Floats]:
        """Quantiles of other lines' held-out errors, scaled by each drug's own error."""
        problem = self.study.problem
        others = problem.line != line.index
        errors, drug = (problem.y - self.validation.predictions["model"])[others], problem.drug[others]
        spreads = two_way.group_spreads(errors, drug, problem.shape[1])
        # An error is scaled without itself, as a new one will be.
        scaled = errors / two_way.spreads_of_others(errors, drug)
        low, high = np.quantile(scaled, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="weibull")
        return low * spreads, high * spreads
