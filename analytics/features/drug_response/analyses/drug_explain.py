"""One line with one drug: the prediction, its interval, its reasons, and the line's drugs in order."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Control
from cohortlens.analytics.core.result import Result
from cohortlens.analytics.features.drug_response import options as offered
from cohortlens.analytics.features.drug_response.design_matrix import Scenario
from cohortlens.analytics.features.drug_response.drug_ranking import rank_drugs, ranking_figure
from cohortlens.analytics.features.drug_response.narrative import Narrative
from cohortlens.analytics.features.drug_response.options import ModelOptions
from cohortlens.analytics.features.drug_response.predictions import NEW_LINE, Forecaster
from cohortlens.analytics.features.drug_response.scores import Scores
from cohortlens.analytics.features.drug_response.typed_cell_line import typed_line
from cohortlens.analytics.features.drug_response.validation import PreparedScreen
from cohortlens.analytics.figures import shap_beeswarm, shap_waterfall
from cohortlens.analytics.figures.figure import Figure, link
from cohortlens.analytics.figures.shap_values import Explanation
from cohortlens.data.errors import InputError

MOST_EXPLAINED = 3000
TOP_FEATURES = 5


class DrugExplainOptions(ModelOptions):
    line: Annotated[str | None, Control("Cell line", "A line of the screen.", offered.lines, "automatic")] = (
        None
    )
    drug: Annotated[str | None, Control("Drug", "The drug to predict.", offered.drugs, "automatic")] = None
    has: Annotated[
        tuple[str, ...],
        Control(
            "With features",
            "Describe a new line, or change the chosen one: NAME=LEVEL, such as KRAS=mutated.",
            offered.feature_levels,
            "as screened",
            repeated=True,
        ),
    ] = ()
    values: Annotated[
        tuple[str, ...],
        Control(
            "Typed values", "The same for numbers: NAME=VALUE.", placeholder="EGFR=8.1; MET=5", repeated=True
        ),
    ] = ()
    new_line: Annotated[
        bool,
        Control(
            "Treat the line as never seen",
            "Predict from the line's features alone, without its responses to other drugs.",
        ),
    ] = False
    variable: Annotated[
        str | None,
        Control("Dependence on", "The feature of the dependence plot.", offered.features, "the top one"),
    ] = None
    resistant_above: Annotated[
        float | None,
        Control(
            "Resistant above",
            "A fixed cut-off, such as LN_IC50 4. It mostly separates weak drugs from potent ones.",
            placeholder="such as 4",
        ),
    ] = None


def compute(context: Context, options: DrugExplainOptions) -> Result:
    study = PreparedScreen.of(context, options)
    pairs, settings = study.pairs, (*options.has, *options.values)
    index = pairs.lines.find(options.line) if options.line else NEW_LINE
    line, typed = typed_line(study, index, settings)
    drug = pairs.drugs.find(options.drug) if options.drug else None
    question: Scenario = "line" if typed or options.new_line or study.obstacle("pair") else "pair"
    validation = study.validation(question, lambda share: context.progress(0.9 * share, "Fitting the model"))
    forecaster = Forecaster(study, validation)
    if not (options.line or typed):
        line, drug = forecaster.most_unusual_pair(drug)
    index, forecast = line.index, forecaster.forecast(line)
    ranked = rank_drugs(pairs, forecast, None if typed else index)
    drug = pairs.drugs.find(ranked["drug"][0]) if drug is None else drug
    one, many = forecaster.explain(line, drug), forecaster.explain_held_out(MOST_EXPLAINED)

    name = pairs.lines.labels[index] if index != NEW_LINE else "A new line"
    subject = f"{name} ({wording.listing(typed, 3)})" if typed else name
    rows = (
        [] if typed else np.flatnonzero((pairs.lines.index == index) & (pairs.drugs.index == drug)).tolist()
    )
    scores = Scores(study.problem, validation, validation.predictions)
    story = Narrative(
        pairs, subject, drug, forecast, one, scores, next(iter(rows), None), options.resistant_above
    )
    notes = [story.text, *study.features.notes(pairs.response)]
    if question == "pair" and study.features.of_lines:
        notes.append(
            "A line's responses to other drugs already reflect its genes, so features add little here. For "
            "a prediction from features alone, treat the line as never seen (--new-line)."
        )
    if index == NEW_LINE:
        notes.append("Features that were not given take the screen's most common or median value.")
    if typed and not any(fit.weight for fit in validation.fits):
        notes.append(
            "No cell-line feature predicted better than each drug's mean, so the features you gave do not "
            "change the prediction. The volcano under Explore tests single genes against single drugs."
        )

    figures = {
        "waterfall": shap_waterfall.waterfall(one, 0, table="contributions"),
        "force": shap_waterfall.force(one, 0, table="contributions"),
        "ranking": ranking_figure(ranked, pairs, "ranked_drugs"),
        **_over_pairs(many, study, options.variable, question),
    }
    top = one.row_table(0).head(TOP_FEATURES)
    return pairs.sample.result(
        headline=story.headline,
        libraries=("xgboost",),
        explanation=many,
        summary={
            "line": name,
            "drug": pairs.drugs.labels[drug],
            "question": question,
            "r2": scores.overall["model"]["r2"],
            "baseline_r2": scores.overall["baseline"]["r2"],
            "prediction": story.predicted,
            "low": story.interval[0],
            "high": story.interval[1],
            "z": story.unusual,
            "measured": pairs.y[rows[0]] if rows else None,
            "base": one.shares.base[0],
            "top_features": top["variable"].to_list(),
            "resistant": None
            if options.resistant_above is None
            else story.predicted > options.resistant_above,
            "text": story.text,
        },
        figures={key: figure for key, figure in figures.items() if figure},
        tables={
            "top_features": top,
            "ranked_drugs": ranked,
            "contributions": one.row_table(0),
            "importance": many.importance_table(),
        },
        notes=notes,
        methods=(
            "Each prediction and its SHAP values come from models that were trained without that "
            f"{question}. The interval is from other lines' held-out errors, scaled to the drug. The plots "
            f"over pairs show {wording.count(len(many.x), 'held-out pair')}."
        ),
    )


def _over_pairs(
    many: Explanation, study: PreparedScreen, variable: str | None, question: Scenario
) -> dict[str, Figure]:
    to_pair = link(line="$0", drug="$1", has=[], values=[], new_line=question == "line", show="waterfall")
    over_pairs = f"{study.pairs.response.label} of {wording.count(len(many.x), 'held-out pair')}"
    leading = wording.listing(many.variables[column].label for column in many.ranking[:3])
    finding = f"The predicted {over_pairs} depends most on {leading}."
    figures = {
        "beeswarm": replace(shap_beeswarm.beeswarm(many, meta=to_pair, table="importance"), finding=finding),
        "bar": replace(shap_beeswarm.bar({"": many}, table="importance"), finding=finding),
    }
    features = [
        c for c in many.ranking if many.variables[c] in (*study.features.of_lines, *study.features.of_drugs)
    ]
    if variable:
        wanted = study.pairs.sample.cohort.variable(variable)
        features = [column for column in features if many.variables[column] == wanted]
        if not features:
            raise InputError(
                f"The model does not use {wanted.label}. Choose another for the dependence plot."
            )
    if features:
        dependence = shap_beeswarm.dependence(many, int(features[0]), to_pair, "importance")
        figures["dependence"] = replace(
            dependence, finding=f"How {many.variables[features[0]].label} affects the predicted {over_pairs}."
        )
    return figures


ANALYSIS = Analysis(
    title="Drug prediction",
    purpose="Predict one line's response to one drug, with its reasons, and rank the line's drugs.",
    options=DrugExplainOptions,
    compute=compute,
    slow=True,
    example="simulated-screen",
    example_options={"folds": 2, "searches": 1},
)
