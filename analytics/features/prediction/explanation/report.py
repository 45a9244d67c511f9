"""The figures and tables of an explanation, added one method at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import choices
from cohortlens.analytics.core.analysis import Context
from cohortlens.analytics.core.result import PATIENT
from cohortlens.analytics.features.prediction.explanation import shap_values
from cohortlens.analytics.features.prediction.explanation.held_out import HeldOut
from cohortlens.analytics.features.prediction.explanation.nomogram import nomogram
from cohortlens.analytics.features.prediction.explanation.options import ExplainOptions
from cohortlens.analytics.features.prediction.explanation.shap_values import Explainer
from cohortlens.analytics.features.prediction.figures import importance
from cohortlens.analytics.features.prediction.figures import nomogram as nomogram_figure
from cohortlens.analytics.features.prediction.predictions import can_be_judged
from cohortlens.analytics.features.prediction.training import Trained
from cohortlens.analytics.figures import shap_beeswarm, shap_waterfall
from cohortlens.analytics.figures.figure import Figure, link
from cohortlens.analytics.figures.shap_values import Explanation, value_text
from cohortlens.analytics.inputs.model_options import TrainingOptions
from cohortlens.analytics.methods.arrays import Floats, Ints
from cohortlens.analytics.methods.learners.random_forest import Forest

# The most patients of a cohort that each method works on. More are sampled from.
MOST_EXACT, MOST_SAMPLED, MOST_SHUFFLED, MOST_CURVES = 10_000, 400, 3000, 400
FEWEST = 200
# Wide data and large forests lower those limits, to this many values or visits to nodes.
_MOST_CELLS, _MOST_VISITS = 4_000_000, 100_000_000
_TABULATED = 20


@dataclass
class Report:
    context: Context
    options: ExplainOptions
    trained: Trained
    model: str
    cohort: str
    explainer: Explainer
    figures: dict[str, Figure] = field(default_factory=dict)
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def cached[Value](self, key: list[object], compute: Callable[[], Value]) -> Value:
        fit = self.options.model_dump(include=set(TrainingOptions.model_fields) - {"picked"})
        return self.context.cached([fit, *key], compute)

    def explanation(self, cohort: str) -> Explanation:
        problem = self.trained.problem
        context = self.context
        model = self.trained.final.pipeline(self.model).model
        most = MOST_EXACT if self.explainer.is_exact else MOST_SAMPLED
        patients = self._held_out(
            min(most, _MOST_VISITS // len(model.left)) if isinstance(model, Forest) else most, cohort
        )
        shares = self.cached(
            ["shap", self.model, cohort],
            lambda: patients.contributions(
                self.explainer,
                self.model,
                context.seed,
                lambda: context.progress(0.3, "Computing SHAP values"),
            ),
        )
        if len(patients.rows) < len(problem.cohorts[cohort]):
            self.notes.append(
                f"The SHAP plots show {len(patients.rows):,} held-out patients, drawn at random from the "
                f"{len(problem.cohorts[cohort]):,} of {cohort if len(problem.cohorts) > 1 else 'the cohort'}."
            )
        handles = [choices.patient_handle(row) for row in problem.sample.cohort.positions[patients.rows]]
        return self.explainer.explanation(shares, problem.values[patients.rows], handles)

    def add_shap(self, explanations: dict[str, Explanation], varied: int) -> None:
        """`varied` is the problem's variable whose dependence is drawn."""
        shown, to_patient = explanations[self.cohort], link(patient="$0", show="waterfall")
        ordered = {self.cohort: shown} | explanations
        for index, (name, explanation) in enumerate(ordered.items()):
            title = f"Beeswarm: {name}" if len(ordered) > 1 else "Beeswarm"
            key = f"beeswarm_{index + 1}" if index else "beeswarm"
            self.figures[key] = shap_beeswarm.beeswarm(
                explanation, meta=to_patient, table="shap", title=title
            )
        self.figures["bar"] = shap_beeswarm.bar(
            ordered, meta=link(variable="$0", show="dependence"), table="importance"
        )
        for column in np.flatnonzero(self.explainer.own == varied).tolist():
            self.figures["dependence"] = shap_beeswarm.dependence(shown, column, to_patient, "shap")
        self.tables["importance"] = pl.concat(
            explanation.importance_table().select(pl.lit(name).alias("cohort"), pl.all())
            for name, explanation in ordered.items()
        ).drop(["cohort"] * (len(ordered) == 1))
        self.tables["shap"] = pl.concat(
            self._by_patient(one, shown.ranking).insert_column(1, pl.lit(name).alias("cohort"))
            for name, one in ordered.items()
        ).drop(["cohort"] * (len(ordered) == 1))

    def add_patient(self, shown: Explanation) -> dict[str, float]:
        """Returns that patient's numbers."""
        trained, problem = self.trained, self.trained.problem
        handle = self.options.patient or shown.handles[int(shown.shares.prediction.argmax())]
        if (row := choices.find_if_analyzed(problem.sample.cohort, handle)) is None:
            self.notes.append("The chosen patient is not among those analyzed, and so has no waterfall.")
            return {}
        fold = trained.fold_without(row)
        pipeline, values = fold.pipeline(self.model), problem.values[[row]]
        shares = self.explainer.contributions(
            pipeline, values, fold.train, shap_values.REFERENCES, self.context.seed
        )
        one, predicted = self.explainer.explanation(shares, values), float(pipeline.predict(values)[0])
        who = "This patient" if self.options.patient else "The patient with the highest prediction"
        amount = wording.number(predicted) if problem.task == "number" else wording.percent(predicted)
        lead = f"{who} has a predicted {shap_values.outcome_scale(problem)} of {amount}."
        self.figures["waterfall"] = shap_waterfall.waterfall(one, 0, table="contributions", lead=lead)
        self.figures["force"] = shap_waterfall.force(one, 0, table="contributions", lead=lead)
        self.tables["contributions"] = one.row_table(0)
        return {"base": shares.base[0], "output": shares.prediction[0], "predicted": predicted}

    def add_permutation(self, variables: Ints) -> None:
        trained, context, patients = self.trained, self.context, self._held_out(MOST_SHUFFLED, self.cohort)
        if not can_be_judged(patients.target):
            self.notes.append(f"{self.cohort} has too few outcomes for permutation importance.")
            return

        def shuffle() -> pl.DataFrame:
            rows = []
            for model, label in trained.labels.items():
                falls = patients.permutation_importance(
                    model, variables, context.seed, lambda: context.progress(0.7, "Shuffling variables")
                )
                rows += [
                    (trained.problem.variables[index].label, label, fall.value, *fall.limits(-np.inf, np.inf))
                    for index, fall in zip(variables, falls, strict=True)
                ]
            return pl.DataFrame(rows, schema=["variable", "model", "fall", "low", "high"], orient="row")

        falls = self.cached(["permutation", self.cohort, variables.tolist()], shuffle)
        order = [-pl.col("fall").mean().over("variable"), "variable"]
        self.tables["permutation"] = falls = falls.sort(order, maintain_order=True)
        measure = trained.problem.outcome.measure.name
        self.figures["permutation"] = importance.permutation_importance(falls, measure, "permutation")

    def add_partial_dependence(self, index: int) -> None:
        problem = self.trained.problem
        variable = problem.variables[index]
        grid = _grid(problem.values[problem.training_rows, index], variable.kind == "category")
        if not grid.size:
            return
        curves = self._held_out(MOST_CURVES, self.cohort).curves(self.model, index, grid)
        values = grid if variable.kind == "number" else [value_text(variable, level) for level in grid]
        self.tables["partial_dependence"] = pl.DataFrame(
            {"value": values, "mean_prediction": curves.mean(axis=0)}
        )
        self.figures["partial_dependence"] = importance.partial_dependence(
            variable, grid, curves, shap_values.outcome_scale(problem), "partial_dependence"
        )

    def add_nomogram(self) -> None:
        """Of the explained model if it is linear, and otherwise of the first that is."""
        trained = self.trained
        for model in dict.fromkeys([self.model, *trained.labels]):
            if found := nomogram(trained.problem, trained.final.pipeline(model)):
                caption = (
                    f"{trained.labels[model]}, fitted to all training patients. Read each variable's points "
                    "from the top ruler, add them up, and read down from the total."
                )
                if found.hidden:
                    caption += (
                        f" It holds {wording.count(found.hidden, 'weaker variable')} at the average: "
                        "choose ten features or fewer for the whole model."
                    )
                self.tables["nomogram"] = found.table()
                self.figures["nomogram"] = nomogram_figure.nomogram(
                    found.variables, found.outcomes, found.most_points, "nomogram", caption
                )
                return
        self.notes.append(
            "For a nomogram, add a Cox, logistic or LASSO model that uses at least one variable."
        )

    def _held_out(self, most: int, cohort: str) -> HeldOut:
        most = max(FEWEST, min(most, _MOST_CELLS // len(self.trained.problem.variables)))
        return HeldOut.of(self.trained, cohort, most, self.context.seed)

    def _by_patient(self, explanation: Explanation, ranking: Ints) -> pl.DataFrame:
        """Each row adds up: the average and the SHAP values make the prediction."""
        ids, shares = self.trained.problem.sample.cohort.whole().ids, explanation.shares
        named = {f"SHAP {explanation.variables[c].name}": shares.values[:, c] for c in ranking[:_TABULATED]}
        if len(rest := ranking[_TABULATED:]):
            named["SHAP of the rest"] = shares.values[:, rest].sum(axis=1)
        patients = ids.gather([int(handle[1:]) - 1 for handle in explanation.handles])
        return pl.DataFrame(
            {PATIENT: patients, "average": shares.base, "prediction": shares.prediction, **named}
        )


def _grid(values: Floats, is_category: bool) -> Floats:
    """The training levels, or values from the 2.5th to the 97.5th percentile."""
    known = values[~np.isnan(values)]
    if is_category or len(np.unique(known)) <= 20:
        return np.unique(known)
    return np.unique(np.quantile(known, np.linspace(0.025, 0.975, 20)))
