"""What was read and how: variables, endpoints, missing values, impossible values and identifiers."""

from collections import Counter

import polars as pl

from cohortlens.analytics import wording
from cohortlens.analytics.core.analysis import Analysis, Context
from cohortlens.analytics.core.options import Options
from cohortlens.analytics.core.result import PATIENT, Result
from cohortlens.analytics.figures import theme
from cohortlens.analytics.figures.figure import Figure, text
from cohortlens.data.checks import quality
from cohortlens.data.cohort import Cohort, profile
from cohortlens.data.cohort.endpoints import event_counts, follow_up
from cohortlens.data.errors import InputError
from cohortlens.data.findings import Question
from cohortlens.data.values import cells
from cohortlens.data.variables import CLINICAL_BLOCKS, GENOMIC_BLOCKS, Endpoint, Variable

_MOST_BARS = 20
_METHODS = (
    "Column types, roles and endpoints were inferred from names and values, checked against the other "
    "columns, and corrected by any recipe. Times were checked for negative values and for exceeding overall "
    "survival, and ages and performance scores against their possible ranges."
)


def compute(context: Context, _: Options) -> Result:
    cohort = context.cohort
    variables = list(cohort.variables.values())
    clinical = [v for v in variables if v.block in CLINICAL_BLOCKS]
    blocks = Counter(v.block for v in variables if v.block not in CLINICAL_BLOCKS)
    identifiers = [v.name for v in clinical if v.role == "identifier"]
    tables = {
        "variables": _variables(cohort, clinical),
        "endpoints": pl.DataFrame([_endpoint(cohort, e) for e in cohort.endpoints.values()]),
        "genes": _genes(cohort, [v for v in variables if v.block in GENOMIC_BLOCKS]),
        "problems": _problems(cohort),
    }
    notes = [
        *(str(Question(question)) for question in cohort.questions),
        *cohort.notes,
        *(finding.text for finding in cohort.findings if not finding.is_open),
        *(f"{v.name}: {v.note}" for v in clinical if v.note),
    ]
    if identifiers:
        notes.append(
            f"These look like names, record numbers or birth dates, and stay out of models and exports "
            f"unless chosen: {wording.listing(identifiers, 12)}."
        )
    missing = _missing_figure(tables["variables"], len(cohort))
    return Result(
        headline=_headline(cohort, tables["problems"]),
        n=len(cohort),
        methods=_METHODS,
        summary={
            "patients": len(cohort),
            "patient_id": cohort.id_column,
            "variables": len(variables),
            "molecular_variables": dict(blocks),
            "treatment": cohort.treatment.name if cohort.treatment else None,
            "events": {row["endpoint"]: row["events"] for row in tables["endpoints"].to_dicts()},
            "identifiers": identifiers,
            "concepts": {v.concept: v.name for v in clinical if v.concept},
            "questions": [question.text for question in cohort.questions],
            "problems": tables["problems"].height,
        },
        tables={name: table for name, table in tables.items() if table.height or name == "variables"},
        figures={"missing": missing} if missing else {},
        notes=tuple(notes),
    )


def contents(cohort: Cohort) -> str:
    """Such as "850 patients with 28 clinical variables and 404 genes."."""
    blocks = Counter[str](v.block for v in cohort.variables.values())
    clinical = sum(blocks[block] for block in CLINICAL_BLOCKS)
    noun = "clinical variable" if cohort.row_noun == "patient" else "variable"
    parts = [wording.count(clinical, noun)] if clinical or not blocks else []
    parts += [
        wording.count(blocks[block], noun) for block, noun in profile.BLOCK_NOUNS.items() if blocks[block]
    ]
    return f"{wording.count(len(cohort), cohort.row_noun)} with {wording.listing(parts)}."


def _headline(cohort: Cohort, problems: pl.DataFrame) -> str:
    sentences = [contents(cohort)]
    for endpoint in cohort.endpoints.values():
        try:
            sentences.append(f"{endpoint.name}: {event_counts(cohort, endpoint)}.")
        except InputError as error:
            sentences.append(
                f"{endpoint.name}: {error.finding.text if isinstance(error, Question) else error}"
            )
    if cohort.questions:
        sentences.append(f"{wording.count(len(cohort.questions), 'question')} to answer.")
    if problems.height:
        sentences.append(
            f"Values need checking for {wording.count(problems[PATIENT].n_unique(), cohort.row_noun)}."
        )
    return " ".join(sentences)


def _variables(cohort: Cohort, variables: list[Variable]) -> pl.DataFrame:
    rows = [
        (
            v.name,
            v.axis_title,
            v.kind,
            profile.ROLES[v.role],
            cohort.column(v.name).null_count(),
            profile.values(cohort, v),
        )
        for v in variables
    ]
    schema = dict.fromkeys(("variable", "label", "type", "role", "missing", "values"), pl.String)
    return pl.DataFrame(rows, schema | {"missing": pl.Int64}, orient="row")


def _endpoint(cohort: Cohort, endpoint: Endpoint) -> dict[str, object]:
    try:
        _, event = follow_up(cohort, endpoint)
        counts = {"events": int((event == 1).sum()), "censored": int((event == 0).sum())}
    except InputError:
        counts = {}
    return {
        "endpoint": endpoint.name,
        "label": endpoint.label,
        "time": endpoint.time,
        "rule": endpoint.rule,
        "unit": endpoint.unit or "not stated",
        "status": endpoint.event,
        "event_is": " or ".join(endpoint.event_values) or "not settled",
        "events": counts.get("events"),
        "censored": counts.get("censored"),
    }


def _genes(cohort: Cohort, variables: list[Variable]) -> pl.DataFrame:
    """The most often altered of each kind. The oncoprint has the rest."""
    leading = [v for block in GENOMIC_BLOCKS for v in [v for v in variables if v.block == block][:15]]
    codes = [(v.name, cohort.codes(v.name)) for v in leading]
    rows = [(name, int((c == 1).sum()), int((c >= 0).sum()), int((c < 0).sum())) for name, c in codes]
    return pl.DataFrame(rows, schema=["gene", "altered", "profiled", "not_profiled"], orient="row")


def _problems(cohort: Cohort) -> pl.DataFrame:
    found = [pl.DataFrame(schema=dict.fromkeys((PATIENT, "problem", "value"), pl.String))]
    found += [
        pl.select(
            problem.patients.alias(PATIENT), problem=pl.lit(problem.what), value=cells.text(problem.values)
        )
        for problem in quality.problems(cohort)
    ]
    if "conflicts" in cohort.records:
        conflicts = cohort.records["conflicts"].filter(pl.col(PATIENT).is_in(cohort.ids.implode()))
        # This table goes onto slides, where a case label must not stand beside a name.
        named = pl.col("column").is_in([v.name for v in cohort.variables.values() if v.role == "identifier"])
        value = pl.when(named).then(pl.lit("withheld")).otherwise("values")
        found.append(conflicts.select(PATIENT, problem="Rows disagree on " + pl.col("column"), value=value))
    return pl.concat(found)


def _missing_figure(variables: pl.DataFrame, patients: int) -> Figure | None:
    gaps = variables.filter(pl.col("missing").is_between(1, patients - 1))
    gaps = gaps.sort("missing", descending=True, maintain_order=True).head(_MOST_BARS)
    if gaps.is_empty():
        return None
    places = list(range(gaps.height))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": (100 * gaps["missing"] / patients).to_list(),
        "y": places,
        "text": [f"{count:,}" for count in gaps["missing"]],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": theme.BLUE},
        "hovertemplate": "%{x:.1f}% missing<extra></extra>",
    }
    layout = {
        "xaxis": {"title": {"text": "Missing (%)"}, "range": [0, 105], "showgrid": True},
        "yaxis": {
            "tickvals": places,
            "ticktext": [text(label, 40, 1) for label in gaps["label"]],
            "autorange": "reversed",
        },
    }
    caption = (
        "The number of patients with a missing value, by variable. Most analyses leave those patients out."
    )
    return Figure("Missing values", [bars], layout, max(200, 90 + 20 * gaps.height), "variables", caption)


ANALYSIS = Analysis(
    title="Data quality",
    purpose="What was read and how, with missing values, impossible values and likely identifiers.",
    options=Options,
    compute=compute,
    describes_reading=True,
)
