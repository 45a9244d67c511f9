"""Models kept in the workspace under a name. In Python this is `cohortlens.models`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core import engine
from cohortlens.analytics.core.analysis import Context, Progress
from cohortlens.analytics.core.result import PATIENT, Request
from cohortlens.analytics.export.savable import SavableResult
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import InputError
from cohortlens.data.store import audit, workspace
from cohortlens.data.variables import CLINICAL_BLOCKS

# Modeling is imported on first use, since every command imports this file.
if TYPE_CHECKING:
    from cohortlens.analytics.features.prediction.kept.model import KeptModel
    from cohortlens.analytics.inputs.prediction_problem import PredictionProblem

KIND = "model"
LONGEST_NAME = 60


def keep(
    name: str, cohort: Cohort, /, *, where: str | Sequence[str] = (), seed: int = 0, **options: Any
) -> str:
    """Keep the final model of `predict` with these options, and give its held-out result in words."""
    return keep_request(name, cohort, _request("predict", where, seed, options))


def keep_signature(
    name: str, cohort: Cohort, /, *, where: str | Sequence[str] = (), seed: int = 0, **options: Any
) -> str:
    """The same for the signature that `signature` chooses."""
    return keep_request(name, cohort, _request("signature", where, seed, options))


def score(name: str, values: Mapping[str, object], /, **options: Any) -> SavableResult:
    """One patient by a kept model, from values such as `{"age": 64}`. The options are `kept-patient`'s."""
    typed = [f"{variable}={'' if value is None else value}" for variable, value in values.items()]
    return score_request(_request("kept-patient", (), 0, options | {"model": name, "values": typed}))


def score_request(request: Request) -> SavableResult:
    """A typed-in patient needs no cohort."""
    if not request.options.get("values"):
        raise InputError("Give the patient's values, such as age=64, or a SOURCE that has the patient.")
    nobody = Cohort("Typed-in values", "", pl.DataFrame({PATIENT: [""]}), PATIENT, {})
    return SavableResult(**vars(engine.run(nobody, request)))


def keep_request(name: str, cohort: Cohort, request: Request, progress: Progress | None = None) -> str:
    """A request that has just been answered is not fitted again."""
    from cohortlens.analytics.features.prediction.kept import serialization

    name = name.strip()
    if not 0 < len(name) <= LONGEST_NAME or "/" in name or not name.isprintable():
        raise InputError(f"Give the model a name of 1 to {LONGEST_NAME} characters, without a slash.")
    if name in by_name():
        raise InputError(f"A model named {name} exists. Choose another name, or delete that one first.")
    result = engine.run(cohort, request, progress=progress)
    context = Context(
        filters.apply(cohort, request.filters), request.filters, request.seed, cohort.rows is None
    )
    kept, problem = (_signature if request.analysis == "signature" else _model)(context, request)
    cohorts, patients = list(problem.cohorts), wording.count(len(problem.training_rows), "patient")
    assert result.provenance
    source = [*result.provenance.patients_in_words, *cohorts[: len(cohorts) > 1], patients]
    body = {
        "model": kept.label,
        "predicts": kept.outcome.title,
        "trained_on": " · ".join(source),
        "validation": result.headline,
        "methods": result.methods,
        "needs": [v.name for v in kept.model.needs if v.block in CLINICAL_BLOCKS],
    }
    workspace.create(KIND, name, body, files=partial(serialization.write, kept))
    return result.headline


def opened(name: str) -> tuple[KeptModel, workspace.Body]:
    """The model, and the words that describe it."""
    from cohortlens.analytics.features.prediction.kept import serialization

    item = find(name)
    assert item.folder
    audit.record_opening(item.id)
    return serialization.read(item.folder), item.body


def _request(analysis: str, where: str | Sequence[str], seed: int, options: dict[str, Any]) -> Request:
    rules = (where,) if isinstance(where, str) else tuple(where)
    return Request(analysis=analysis, filters=rules, options=options, seed=seed)


def _model(context: Context, request: Request) -> tuple[KeptModel, PredictionProblem]:
    from cohortlens.analytics.features.prediction.analyses.predict import PredictOptions
    from cohortlens.analytics.features.prediction.kept.model import KeptModel
    from cohortlens.analytics.features.prediction.training import train

    options = PredictOptions.parse(request.options)
    trained = train(context, options)
    problem, final = trained.problem, trained.final
    baseline = final.baseline if problem.baseline_variables else None
    kept = KeptModel.of(trained.labels[final.chosen], problem, final.pipeline(), baseline)
    return replace(kept, threshold=options.threshold, risk_groups=options.risk_groups), problem


def _signature(context: Context, request: Request) -> tuple[KeptModel, PredictionProblem]:
    from cohortlens.analytics.features.prediction.kept.model import KeptModel
    from cohortlens.analytics.features.prediction.signatures.chosen import choose
    from cohortlens.analytics.features.prediction.signatures.cohorts import prepare
    from cohortlens.analytics.features.prediction.signatures.options import SignatureOptions
    from cohortlens.analytics.features.prediction.signatures.pipeline import as_pipeline

    options = SignatureOptions.parse(request.options)
    chosen = choose(context, prepare(context, options), options)
    problem = chosen.study.problem
    return KeptModel.of(f"{chosen.name} signature", problem, as_pipeline(chosen)), problem


def by_name() -> dict[str, workspace.Item]:
    """The user's models, and those that others shared as `owner/name`. The latest is first."""
    user = workspace.current_user.get()
    return {
        item.name if item.owner == user else f"{item.owner}/{item.name}": item
        for item in workspace.items(KIND)
    }


def names() -> list[str]:
    return list(by_name())


def find(name: str) -> workspace.Item:
    known = by_name()
    if name not in known:
        others = f"The kept models are {wording.listing(known)}." if known else "None has been kept yet."
        raise InputError(f"No model is kept as '{name}'. {others}")
    return known[name]


def share(name: str, shared: bool = True) -> None:
    """Let everyone on the server apply a model, or take that back."""
    workspace.share(KIND, find(name).id, shared)


def delete(name: str) -> None:
    workspace.delete(KIND, find(name).id)
