"""Models kept in the workspace under a name. In Python this is `cohortlens.models`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from cohortlens.analytics import engine, wording
from cohortlens.analytics.analysis import Context, Progress
from cohortlens.analytics.result import Request
from cohortlens.data.cohort import Cohort, filters
from cohortlens.data.errors import InputError
from cohortlens.data.store import workspace
from cohortlens.data.variables import CLINICAL_BLOCKS

KIND = "model"
LONGEST_NAME = 60


def keep(
    name: str, cohort: Cohort, /, *, where: str | Sequence[str] = (), seed: int = 0, **options: Any
) -> str:
    """Keep the final model of `predict` with these options, and give its held-out result in words."""
    rules = (where,) if isinstance(where, str) else tuple(where)
    return keep_request(name, cohort, Request(analysis="predict", filters=rules, options=options, seed=seed))


def keep_request(name: str, cohort: Cohort, request: Request, progress: Progress | None = None) -> str:
    """A request that has just been answered is not fitted again."""
    from cohortlens.analytics.analyses.predict import PredictOptions
    from cohortlens.analytics.modelling import portable
    from cohortlens.analytics.modelling.kept import KeptModel
    from cohortlens.analytics.modelling.training import train

    name = name.strip()
    if not 0 < len(name) <= LONGEST_NAME or "/" in name or not name.isprintable():
        raise InputError(f"Give the model a name of 1 to {LONGEST_NAME} characters, without a slash.")
    if name in by_name():
        raise InputError(f"A model named {name} exists. Choose another name, or delete that one first.")
    result = engine.run(cohort, request, progress=progress)
    context = Context(
        filters.apply(cohort, request.filters), request.filters, request.seed, cohort.rows is None
    )
    trained = train(context, PredictOptions.parse(request.options))
    kept, cohorts = KeptModel.of(trained), list(trained.problem.cohorts)
    patients = wording.count(len(trained.problem.training_rows), "patient")
    source = [*result.footer.split(" · ")[:-1], *cohorts[: len(cohorts) > 1], patients]
    body = {
        "model": kept.label,
        "predicts": kept.outcome.title,
        "trained_on": " · ".join(source),
        "validation": result.headline,
        "methods": result.methods,
        "needs": [v.name for v in kept.model.needs if v.block in CLINICAL_BLOCKS],
    }
    workspace.create(KIND, name, body, files=partial(portable.write, kept))
    return result.headline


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
